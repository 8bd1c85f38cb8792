//! Volumes that are larger than the memory limit: converted some partitions at a time, and reconstructed plane by plane.

use larmor::ndarray::{ArrayD, s};
use larmor::ops::Random;
use larmor::{Complex32, Complex64};

use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::program::Folder;
use crate::support::reference::rss;
use crate::support::scanner::{COILS, coil_images, kspace, line};
use crate::support::*;

const SIZE: [usize; 3] = [48, 32, 24];
/// The image has so many pixels along the readout, which is oversampled.
const WIDTH: usize = 40;
/// The k-space has 1 MB.
const SMALL: &str = "--max-memory 2M --device cpu";

/// Writes `scan.h5` with `extra` readouts, and those lines of the volume whose y and z are `is_taken`.
fn write_volume(folder: &Folder, mut readouts: Vec<Readout>, is_taken: impl Fn(usize, usize) -> bool) {
    let kspace = kspace(SIZE);
    for z in 0..SIZE[2] {
        readouts.extend((0..SIZE[1]).filter(|&y| is_taken(y, z)).map(|y| line(&kspace, 0..SIZE[0], y, z)));
    }
    let mut header = Header::new(SIZE);
    header.recon[0] = WIDTH;
    ismrmrd::write(&folder.path("scan.h5"), |file| ismrmrd::add_scan(file, "dataset", &header.xml(), &readouts));
}

fn truth() -> ArrayD<Complex64> {
    let margin = (SIZE[0] - WIDTH) / 2;
    rss(&coil_images(SIZE), 3).slice(s![margin..margin + WIDTH, .., ..]).to_owned().into_dyn()
}

#[test]
fn a_fully_sampled_volume_has_the_same_image_plane_by_plane() {
    let folder = Folder::new();
    write_volume(&folder, Vec::new(), |_, _| true);
    assert!(!folder.messages_of("recon scan.h5 whole.nii --device cpu").contains("plane"));

    for output in ["planes.npy", "planes.nii"] {
        assert_mentions(
            &folder.messages_of(&format!("recon scan.h5 {output} {SMALL}")),
            &["each plane across the readout"],
        );
        assert_close(&folder.load::<Complex32>(output), &truth(), 1e-5, output);
    }
    assert_eq!(
        std::fs::read(folder.path("planes.nii")).unwrap()[..348],
        std::fs::read(folder.path("whole.nii")).unwrap()[..348]
    );
    assert_eq!(folder.contents().len(), 4, "no temporary file is left");

    folder.succeeds("convert scan.h5 whole.npy");
    folder.succeeds("convert scan.h5 streamed.npy --max-memory 200K");
    folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, "convert");
}

#[test]
fn an_accelerated_volume_is_whitened_and_unfolded_plane_by_plane() {
    let folder = Folder::new();
    let samples = Random::new(1).normal::<Complex32>(COILS * 8192).unwrap();
    let mut noise = Readout::new((&samples * 1e-3).eval().unwrap().to_vec().unwrap(), COILS);
    noise.flag(ismrmrd::NOISE);
    write_volume(&folder, vec![noise], |y, _| y % 2 == 0 || y.abs_diff(16) <= 6);

    for options in ["--method grappa --max-memory 12M --device cpu", SMALL] {
        assert_mentions(&folder.messages_of(&format!("recon scan.h5 image.nii {options}")), &["each plane"]);
        assert_close(&folder.load::<Complex32>("image.nii"), &truth(), 0.03, options);
    }
    assert!(!folder.messages_of(&format!("recon scan.h5 image.nii {SMALL}")).contains("phase"));
    assert_mentions(&folder.messages_of(&format!("recon scan.h5 image.npy {SMALL}")), &["the phase may jump"]);
}

#[cfg(feature = "dicom")]
#[test]
fn planes_make_whole_dicom_frames() {
    let folder = Folder::new();
    write_volume(&folder, Vec::new(), |_, _| true);
    folder.succeeds("recon scan.h5 whole --dicom --device cpu");
    folder.succeeds(&format!("recon scan.h5 planes --dicom {SMALL}"));

    let pixels = |series: &str| {
        let mut paths: Vec<_> = folder.path(series).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let of_file = |path| {
            dicom_object::open_file(path).unwrap().element_by_name("PixelData").unwrap().to_multi_int::<i32>().unwrap()
        };
        paths.into_iter().flat_map(of_file).collect::<Vec<i32>>()
    };
    let whole = pixels("whole");
    let planes = pixels("planes");
    assert_eq!([whole.len(), planes.len()], [WIDTH * SIZE[1] * SIZE[2]; 2]);
    assert!(whole.iter().zip(planes).all(|(a, b)| a.abs_diff(b) <= 1));
}
