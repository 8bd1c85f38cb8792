//! Tests on public files that other tools wrote, in the folder that `LARMOR_CORPUS` names. They are reported as ignored
//! if it is not set, and fail if it is set wrongly.

mod support;

use std::path::{Path, PathBuf};

use larmor::ndarray::Axis;
use larmor::{Complex64, io};
use libtest_mimic::{Arguments, Trial};
use support::program::{Folder, succeeded};
use support::reference::{dft, rss};
use support::{assert_close, wide};

fn main() {
    let corpus = std::env::var_os("LARMOR_CORPUS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let tests = [("arrays_have_their_checksums", checksums as fn(&Path)), ("real_scans_reconstruct", scans)];
    let trials = tests.map(|(name, test)| {
        let (is_ignored, corpus) = (corpus.is_none(), corpus.clone());
        let trial = Trial::test(name, move || {
            let corpus = corpus.ok_or("LARMOR_CORPUS is not set")?;
            if !corpus.join("EXPECTED.tsv").is_file() {
                return Err(format!("LARMOR_CORPUS names {}, which has no EXPECTED.tsv", corpus.display()).into());
            }
            test(&corpus.canonicalize()?);
            Ok(())
        });
        trial.with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}

/// Whether `path` is of a kind that larmor reads, by the bytes that mark it.
fn is_readable_kind(path: &Path) -> bool {
    let bytes = std::fs::read(path).unwrap();
    bytes.starts_with(b"\x93NUMPY") || matches!(bytes.get(124..128), Some(b"\x00\x01IM" | b"\x01\x00MI"))
}

fn checksums(corpus: &Path) {
    let table = std::fs::read_to_string(corpus.join("EXPECTED.tsv")).unwrap();
    let mut checked = 0;
    for row in table.lines().skip(1) {
        let [file, name, dtype, shape, re, im, scale] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let path = corpus.join(file);
        if !is_readable_kind(&path) {
            assert!(io::open(&path).is_err(), "{file} opens, so its rows must be checked");
            continue;
        }
        let opened = io::open(&path).unwrap();
        let array = opened.read_cast::<Complex64>(name).unwrap();
        assert_eq!(array.shape().iter().map(usize::to_string).collect::<Vec<_>>().join("x"), shape, "{row}");
        let own_name = dtype
            .replace("complex64", "c32")
            .replace("complex128", "c64")
            .replace("float", "f")
            .replace("uint", "u")
            .replace("int", "i");
        assert_eq!(opened.dtype(name).unwrap().to_string(), own_name, "{row}");
        let weighted = array.to_vec().unwrap().into_iter().enumerate().filter(|(_, x)| x.is_finite());
        let checksum: Complex64 = weighted.map(|(i, x)| x * (i % 97 + 1) as f64).sum();
        let [re, im, scale] = [re, im, scale].map(|number| number.parse::<f64>().unwrap());
        assert!((checksum - Complex64::new(re, im)).norm() <= 1e-6 * scale, "{row}: {checksum}");
        checked += 1;
    }
    assert!(checked > 200, "only {checked} rows were checked");
}

fn scans(corpus: &Path) {
    let folder = Folder::new();
    for (file, axes) in [("mri/sigpy/cartesian_ksp.npy", " --axes coil,y,x"), ("mri/larson/se_t1_sag_data.mat", "")] {
        let mut kspace = wide(&io::load::<Complex64>(corpus.join(file)).unwrap());
        if kspace.ndim() == 2 {
            kspace.insert_axis_inplace(Axis(0));
        }
        let kspace_len = kspace.len();
        let expected = rss(&dft(kspace, &[1, 2], true, true), 0);
        for device in ["cpu", "gpu"] {
            let options = format!("image.npy --method rss --stats stats.json --device {device}{axes}");
            succeeded(folder.command("recon").arg(corpus.join(file)).args(options.split(' ')));
            assert_close(&folder.load::<f32>("image.npy"), &expected, 2e-6, format!("{file} on {device}"));
        }
        let stats = folder.json("stats.json");
        let counts = ["uploads", "bytes_uploaded", "downloads", "bytes_downloaded"]
            .map(|name| stats[name].as_u64().unwrap() as usize);
        assert_eq!(counts, [1, 8 * kspace_len, 1, 4 * expected.len()], "{file}");
    }
}
