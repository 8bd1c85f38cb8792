//! Tests on public files that other tools wrote, in the folder that `LARMOR_CORPUS` names. They are reported as ignored
//! if it is not set, and fail if it is set wrongly.

mod support;

use std::path::{Path, PathBuf};

use larmor::ndarray::Axis;
use larmor::{Complex32, Complex64, io};
use libtest_mimic::{Arguments, Trial};
use support::program::{Folder, succeeded};
use support::reference::{dft, rss};
use support::{assert_close, assert_refused, wide};

fn main() {
    let corpus = std::env::var_os("LARMOR_CORPUS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let tests = [
        ("arrays_have_their_checksums", checksums as fn(&Path)),
        ("every_file_is_listed_or_refused", listings),
        ("mat_versions_agree", mat_versions),
        ("raw_parts_match_their_mat_file", raw_parts),
        ("real_scans_reconstruct", scans),
        ("the_real_brain_is_the_same_on_both_back_ends", brain),
        ("the_real_spiral_phantom_has_no_hole", spiral),
        ("simulated_spiral_and_epi_heads_reconstruct", heads),
        ("opencliper_containers_are_written_back", containers),
    ];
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

/// Every file is listed and all its arrays are read, but for those that are refused with these causes.
fn listings(corpus: &Path) {
    let refusals = [
        ("npyz_structured.npy", "named fields"),
        ("stable-loc-scale-sample-data.npy", "named fields"),
        ("test_byteshuffle_compressed_datasets_latest.hdf5", "open for write"),
        ("phfit_im.raw", "no known format"),
        ("phfit_re.raw", "no known format"),
    ];
    let sources = std::fs::read_to_string(corpus.join("SOURCES.tsv")).unwrap();
    for name in sources.lines().skip(1).map(|row| row.split('\t').next().unwrap()) {
        let opened = io::open(corpus.join(name));
        if let Some((_, cause)) = refusals.iter().find(|(refused, _)| name.ends_with(refused)) {
            assert_refused(opened, &[cause]);
            continue;
        }
        let file = opened.unwrap();
        for entry in file.entries().iter().filter(|entry| matches!(entry.content, io::Content::Numeric(_))) {
            assert_eq!(file.read_any(&entry.name).unwrap().shape(), entry.shape, "{name}");
            file.attributes(&entry.name).unwrap();
        }
    }
}

/// MATLAB saved the same variables in each version.
fn mat_versions(corpus: &Path) {
    let numeric = |name: &str| {
        let file = io::open(corpus.join("mat").join(name)).unwrap();
        let entries = file.entries().iter().filter(|entry| matches!(entry.content, io::Content::Numeric(_)));
        entries
            .map(|entry| {
                (entry.name.clone(), (entry.content, wide(&file.read_cast::<Complex64>(&entry.name).unwrap())))
            })
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    for name in ["array.mat", "cell.mat", "empty_cells.mat"] {
        let expected = numeric(&format!("matjl/v6/{name}"));
        assert!(!expected.is_empty(), "{name}");
        assert_eq!(numeric(&format!("matjl/v7.3/{name}")), expected, "{name}");
    }
    assert_eq!(numeric("matio/test_file_hdf5.mat"), numeric("matio/test.mat"));
}

fn raw_parts(corpus: &Path) {
    let raw = io::Raw::new(larmor::DType::F32, ([64, 64], larmor::Order::ColumnMajor)).big_endian(true);
    let [re, im] = ["re", "im"]
        .map(|part| raw.open(corpus.join(format!("raw/phfit_{part}.raw"))).unwrap().read::<f32>("").unwrap());
    let expected = wide(&io::open(corpus.join("raw/phfit.mat")).unwrap().read::<Complex64>("m1").unwrap());
    assert_close(&re.with_imag(&im).eval().unwrap(), &expected, 1e-4, "phfit");
}

fn checksums(corpus: &Path) {
    let table = std::fs::read_to_string(corpus.join("EXPECTED.tsv")).unwrap();
    let mut checked = 0;
    for row in table.lines().skip(1) {
        let [file, name, dtype, shape, re, im, scale] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let opened = io::open(corpus.join(file)).unwrap();
        let array = opened.read_cast::<Complex64>(name).unwrap();
        assert_eq!(array.shape().iter().map(usize::to_string).collect::<Vec<_>>().join("x"), shape, "{row}");
        assert_eq!(
            opened.variable(name).unwrap().dtype(),
            dtype.replace("float16", "float32").parse().unwrap(),
            "{row}"
        );
        let weighted = array.to_vec().unwrap().into_iter().enumerate().filter(|(_, x)| x.is_finite());
        let checksum: Complex64 = weighted.map(|(i, x)| x * (i % 97 + 1) as f64).sum();
        let [re, im, scale] = [re, im, scale].map(|number| number.parse::<f64>().unwrap());
        assert!((checksum - Complex64::new(re, im)).norm() <= 1e-6 * scale, "{row}: {checksum}");
        checked += 1;
    }
    assert!(checked > 490, "only {checked} rows were checked");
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

/// It is undersampled, so the defaults estimate maps and iterate.
fn brain(corpus: &Path) {
    let folder = Folder::new();
    for method in ["", " --reg l2", " --reg tv"] {
        for device in ["cpu", "gpu"] {
            let options = format!("{device}.npy --axes coil,y,x --device {device}{method}");
            succeeded(folder.command("recon").arg(corpus.join("mri/sigpy/cartesian_ksp.npy")).args(options.split(' ')));
        }
        let on_cpu = wide(&folder.load::<Complex32>("cpu.npy"));
        assert_close(&folder.load::<Complex32>("gpu.npy"), &on_cpu, 1e-3, format!("recon{method}"));
    }
}

/// Off-resonance moves the echo of a part of it out of the calibration region, where ESPIRiT's eigenvalue then falls.
fn spiral(corpus: &Path) {
    let folder = Folder::new();
    let per_metre = io::load::<Complex64>(corpus.join("mri/octopus/ktraj.npy")).unwrap();
    folder.save("traj.npy", &(&per_metre * 0.384).eval().unwrap());
    let [gridded, combined] = ["rss", "combine"].map(|method| {
        let options =
            format!("image.npy --axes sample,shot,coil --traj traj.npy --size 192,192 --method {method} --magnitude");
        succeeded(folder.command("recon").arg(corpus.join("mri/octopus/rawdata_spiral.mat")).args(options.split(' ')));
        folder.load::<f32>("image.npy").pad_or_crop(&[64, 64]).unwrap().to_vec().unwrap()
    });
    let darkened = gridded.iter().zip(&combined).filter(|&(&gridded, &combined)| combined < 0.1 * gridded).count();
    assert!(darkened < gridded.len() / 100, "{darkened} pixels are black");
}

/// No true image comes with these. A head is bright in the middle and dark at the sides, and gridding agrees with least squares.
fn heads(corpus: &Path) {
    use larmor::mri::{Acquisition, Reconstruction, Regulariser};
    for (name, side) in [("signals_spiralout_clean_slc30.h5", 220), ("Koma_signal.mrd", 102)] {
        let scan = || Acquisition::load(corpus.join("mri/ismrmrd").join(name)).unwrap();
        let [gridded, fitted] =
            [Reconstruction::default(), Reconstruction::default().regulariser(Regulariser::L2(0.03)).iterations(10)]
                .map(|way| way.run(scan()).unwrap().values.squeeze().abs().eval().unwrap());
        assert_eq!(gridded.shape(), [side, side]);
        let middle = |image: &larmor::NDArray<f32>| image.pad_or_crop(&[side / 2; 2]).unwrap();
        assert_close(&middle(&gridded), &wide(&middle(&fitted)), 0.1, name);
        let edge = gridded.view().index_axis(0, 3).unwrap().slice(0, side / 3..2 * side / 3).unwrap();
        assert!(edge.mean(..).item().unwrap() < 0.2 * middle(&gridded).mean(..).item().unwrap(), "{name}");
    }
}

fn containers(corpus: &Path) {
    let folder = Folder::new();
    for name in ["recon_fullySampled.mat", "recon_halfScan.mat"] {
        let path = corpus.join("mri/opencliper").join(name);
        succeeded(folder.command("convert").arg(&path).arg("back.mat"));
        let [before, after] = [path, folder.path("back.mat")].map(|path| io::open(path).unwrap());
        assert_eq!(before.entries(), after.entries());
        for variable in ["Dims", "XData"] {
            assert_eq!(
                wide(&before.read::<Complex64>(variable).unwrap()),
                wide(&after.read::<Complex64>(variable).unwrap())
            );
        }
    }
}
