//! Tests on public files that other tools wrote, in the folder that `LARMOR_CORPUS` names. They are reported as ignored
//! if it is not set, and fail if it is set wrongly.

mod support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larmor::mri::{Acquisition, Reconstruction, Regulariser};
use larmor::ndarray::{ArrayD, Axis};
use larmor::{Complex64, DType, NDArray, Order, io};
use libtest_mimic::{Arguments, Failed, Trial};
use support::program::{Folder, succeeded};
use support::reference::{centered_inverse_dft, rss};
use support::{assert_close, assert_refused, wide};

/// A test, which is given the corpus's folder.
type Test = fn(&Path);

const TESTS: [(&str, Test); 10] = [
    ("arrays_have_their_checksums", checksums),
    ("every_file_is_listed_or_refused", listings),
    ("mat_versions_agree", mat_versions),
    ("raw_parts_match_their_mat_file", raw_parts),
    ("real_scans_reconstruct", scans),
    ("the_real_brain_is_the_same_on_both_back_ends", brain),
    ("the_real_spiral_phantom_has_no_hole", spiral),
    ("delays_clear_the_real_radial_scan", radial),
    ("simulated_spiral_and_epi_heads_reconstruct", heads),
    ("opencliper_containers_are_written_back", containers),
];

fn main() {
    let is_ignored = corpus_folder().is_none();
    let trials = TESTS.map(|(name, test)| Trial::test(name, move || run(test)).with_ignored_flag(is_ignored));
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}

fn corpus_folder() -> Option<PathBuf> {
    std::env::var_os("LARMOR_CORPUS").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

fn run(test: Test) -> Result<(), Failed> {
    let corpus = corpus_folder().ok_or("LARMOR_CORPUS is not set")?;
    if !corpus.join("EXPECTED.tsv").is_file() {
        return Err(format!("LARMOR_CORPUS names {}, which has no EXPECTED.tsv", corpus.display()).into());
    }
    test(&corpus.canonicalize()?);
    Ok(())
}

/// Runs `larmor recon` on `input`, whose path may have spaces, with further `arguments`.
fn recon(folder: &Folder, input: &Path, arguments: &str) {
    succeeded(folder.command("recon").arg(input).args(arguments.split(' ')));
}

fn is_numeric(entry: &io::Entry) -> bool {
    matches!(entry.content, io::Content::Numeric(_))
}

/// Every file is listed and all its arrays and texts are read, but for a few that are refused with their causes.
fn listings(corpus: &Path) {
    let refusals = [
        ("npyz_structured.npy", "named fields"),
        ("stable-loc-scale-sample-data.npy", "named fields"),
        ("test_byteshuffle_compressed_datasets_latest.hdf5", "open for write"),
        ("phfit_im.raw", "no known format"),
        ("phfit_re.raw", "no known format"),
    ];
    let sources = std::fs::read_to_string(corpus.join("SOURCES.tsv")).unwrap();
    for row in sources.lines().skip(1) {
        let name = row.split('\t').next().unwrap();
        let opened = io::open(corpus.join(name));
        if let Some((_, cause)) = refusals.iter().find(|(refused, _)| name.ends_with(refused)) {
            assert_refused(opened, &[cause]);
            continue;
        }

        let file = opened.unwrap();
        for entry in file.entries().iter().filter(|entry| is_numeric(entry)) {
            assert_eq!(file.read_any(&entry.name).unwrap().shape(), entry.shape, "{name}");
            file.attributes(&entry.name).unwrap();
        }
        for entry in file.entries().iter().filter(|entry| entry.is_text()) {
            file.read_text(&entry.name).unwrap();
        }
    }
}

/// The type and the values of each numeric array in a file, by its name.
fn numeric_arrays(path: &Path) -> BTreeMap<String, (io::Content, ArrayD<Complex64>)> {
    let file = io::open(path).unwrap();
    let mut arrays = BTreeMap::new();
    for entry in file.entries().iter().filter(|entry| is_numeric(entry)) {
        let values = wide(&file.read_cast::<Complex64>(&entry.name).unwrap());
        arrays.insert(entry.name.clone(), (entry.content, values));
    }
    arrays
}

/// Variables that MATLAB saved both in an old version and in 7.3 are read alike.
fn mat_versions(corpus: &Path) {
    let arrays_in = |name: &str| numeric_arrays(&corpus.join("mat").join(name));
    for name in ["array.mat", "cell.mat", "empty_cells.mat"] {
        let expected = arrays_in(&format!("matjl/v6/{name}"));
        assert!(!expected.is_empty(), "{name}");
        assert_eq!(arrays_in(&format!("matjl/v7.3/{name}")), expected, "{name}");
    }
    assert_eq!(arrays_in("matio/test_file_hdf5.mat"), arrays_in("matio/test.mat"));
}

/// Two raw files hold the real and the imaginary part of an array that a MAT file also has.
fn raw_parts(corpus: &Path) {
    let raw = io::Raw::new(DType::F32, ([64, 64], Order::ColumnMajor)).big_endian(true);
    let real = raw.open(corpus.join("raw/phfit_re.raw")).unwrap().read::<f32>("").unwrap();
    let imaginary = raw.open(corpus.join("raw/phfit_im.raw")).unwrap().read::<f32>("").unwrap();
    let expected = io::open(corpus.join("raw/phfit.mat")).unwrap().read::<Complex64>("m1").unwrap();
    assert_close(&real.with_imag(&imaginary).eval().unwrap(), &wide(&expected), 1e-4, "phfit");
}

/// The sum of an array's finite elements, each weighted by its place, as `EXPECTED.tsv` has it.
fn checksum(array: &NDArray<Complex64>) -> Complex64 {
    let finite = array.to_vec().unwrap().into_iter().enumerate().filter(|(_, value)| value.is_finite());
    finite.map(|(place, value)| value * (place % 97 + 1) as f64).sum()
}

/// Each array in `EXPECTED.tsv` has the type, shape and checksum that another tool found.
fn checksums(corpus: &Path) {
    let table = std::fs::read_to_string(corpus.join("EXPECTED.tsv")).unwrap();
    let rows: Vec<&str> = table.lines().skip(1).collect();
    assert!(rows.len() > 490, "the table has only {} rows", rows.len());

    let number = |text: &str| text.parse::<f64>().unwrap();
    for row in rows {
        let columns: Vec<&str> = row.split('\t').collect();
        let [file, name, dtype, shape, re, im, scale] = columns[..] else { panic!("{row}") };
        let opened = io::open(corpus.join(file)).unwrap();
        let array = opened.read_cast::<Complex64>(name).unwrap();

        let lengths: Vec<String> = array.shape().iter().map(usize::to_string).collect();
        assert_eq!(lengths.join("x"), shape, "{row}");
        // Half precision is read as single.
        let dtype: DType = dtype.replace("float16", "float32").parse().unwrap();
        assert_eq!(opened.variable(name).unwrap().dtype(), dtype, "{row}");

        let found = checksum(&array);
        let expected = Complex64::new(number(re), number(im));
        assert!((found - expected).norm() <= 1e-6 * number(scale), "{row}: {found}");
    }
}

/// Two real scans give their root sum of squares on both back ends, with one upload and one download.
fn scans(corpus: &Path) {
    let folder = Folder::new();
    for (file, axes) in [("mri/sigpy/cartesian_ksp.npy", " --axes coil,y,x"), ("mri/larson/se_t1_sag_data.mat", "")] {
        let path = corpus.join(file);
        let mut kspace = wide(&io::load::<Complex64>(&path).unwrap());
        let has_one_coil = kspace.ndim() == 2;
        if has_one_coil {
            kspace.insert_axis_inplace(Axis(0));
        }
        let samples = kspace.len() as u64;
        let expected = rss(&centered_inverse_dft(kspace, &[1, 2]), 0);

        for device in ["cpu", "gpu"] {
            recon(&folder, &path, &format!("image.npy --method rss --stats stats.json --device {device}{axes}"));
            assert_close(&folder.load::<f32>("image.npy"), &expected, 2e-6, format!("{file} on {device}"));
        }
        assert_eq!(folder.stat("uploads"), 1, "{file}");
        assert_eq!(folder.stat("bytes_uploaded"), 8 * samples, "{file}");
        assert_eq!(folder.stat("downloads"), 1, "{file}");
        assert_eq!(folder.stat("bytes_downloaded"), 4 * expected.len() as u64, "{file}");
    }
}

/// A real brain comes out alike on both back ends. Its k-space is undersampled, so the defaults estimate maps and iterate.
fn brain(corpus: &Path) {
    let folder = Folder::new();
    let path = corpus.join("mri/sigpy/cartesian_ksp.npy");
    for method in ["", " --reg l2", " --reg tv"] {
        for device in ["cpu", "gpu"] {
            recon(&folder, &path, &format!("{device}.npy --axes coil,y,x --device {device}{method}"));
        }
        folder.assert_files_close("gpu.npy", "cpu.npy", 1e-3, format!("recon{method}"));
    }
}

/// Estimated maps leave no hole in a real spiral phantom. Off-resonance moves the echo of a part of the phantom out of the
/// calibration region, so that ESPIRiT's eigenvalue falls there.
fn spiral(corpus: &Path) {
    const FIELD_OF_VIEW_METRES: f64 = 0.384;
    let folder = Folder::new();
    let cycles_per_metre = io::load::<Complex64>(corpus.join("mri/octopus/ktraj.npy")).unwrap();
    folder.save("traj.npy", &(&cycles_per_metre * FIELD_OF_VIEW_METRES).eval().unwrap());

    let middle_by = |method: &str| {
        let options = format!("--axes sample,shot,coil --traj traj.npy --size 192,192 --method {method} --magnitude");
        recon(&folder, &corpus.join("mri/octopus/rawdata_spiral.mat"), &format!("image.npy {options}"));
        folder.load::<f32>("image.npy").pad_or_crop(&[64, 64]).unwrap().to_vec().unwrap()
    };
    let gridded = middle_by("rss");
    let combined = middle_by("combine");

    let darkened = gridded.iter().zip(&combined).filter(|&(&gridded, &combined)| combined < 0.1 * gridded).count();
    assert!(darkened < gridded.len() / 100, "{darkened} pixels are black");
}

/// Two simulated heads, which come with no true image, are bright in the middle and dark at the sides, and their gridding
/// agrees with least squares.
fn heads(corpus: &Path) {
    for (name, side) in [("signals_spiralout_clean_slc30.h5", 220), ("Koma_signal.mrd", 102)] {
        let magnitude_by = |reconstruction: Reconstruction| {
            let scan = Acquisition::load(corpus.join("mri/ismrmrd").join(name)).unwrap();
            reconstruction.run(scan).unwrap().values.squeeze().abs().eval().unwrap()
        };
        let gridded = magnitude_by(Reconstruction::default());
        let fitted = magnitude_by(Reconstruction::default().regulariser(Regulariser::L2(0.03)).iterations(10));
        assert_eq!(gridded.shape(), [side, side]);

        let middle = |image: &NDArray<f32>| image.pad_or_crop(&[side / 2; 2]).unwrap();
        assert_close(&middle(&gridded), &wide(&middle(&fitted)), 0.1, name);
        let edge = gridded.view().index_axis(0, 3).unwrap().slice(0, side / 3..2 * side / 3).unwrap();
        assert!(edge.mean(..).item().unwrap() < 0.2 * middle(&gridded).mean(..).item().unwrap(), "{name}");
    }
}

/// Converting one of OpenCLIPER's MAT files to another keeps its entries and their values.
fn containers(corpus: &Path) {
    let folder = Folder::new();
    for name in ["recon_fullySampled.mat", "recon_halfScan.mat"] {
        let path = corpus.join("mri/opencliper").join(name);
        succeeded(folder.command("convert").arg(&path).arg("back.mat"));

        let before = io::open(path).unwrap();
        let after = io::open(folder.path("back.mat")).unwrap();
        assert_eq!(before.entries(), after.entries());
        for variable in ["Dims", "XData"] {
            let expected = wide(&before.read::<Complex64>(variable).unwrap());
            assert_eq!(wide(&after.read::<Complex64>(variable).unwrap()), expected);
        }
    }
}

/// The real radial scan of a bottle has smears and rings around it, which are from gradient delays.
///
/// They are measured as the root mean square outside a box about the bottle, over that inside.
fn radial(corpus: &Path) {
    let folder = Folder::new();
    let background_with = |delays: &str| {
        let mut command = folder.command(&format!("recon --magnitude --device cpu --delays {delays} --seq"));
        command.args(["radial.seq", "radial.dat"].map(|name| corpus.join("mri/twix").join(name))).arg("image.npy");
        succeeded(&mut command);

        let image = folder.load::<f32>("image.npy");
        let inside = image.view().slice(0, 19..237).unwrap().slice(1, 86..218).unwrap();
        let energy_inside = inside.abs2().sum(..).item().unwrap();
        let energy_outside = image.abs2().sum(..).item().unwrap() - energy_inside;
        (energy_outside / energy_inside * inside.len() as f32 / (image.len() - inside.len()) as f32).sqrt()
    };
    let uncorrected = background_with("0,0,0");
    let corrected = background_with("auto");
    println!("the background is {uncorrected:.4} without delays, and {corrected:.4} with them");
    assert!(corrected < 0.5 * uncorrected);
}
