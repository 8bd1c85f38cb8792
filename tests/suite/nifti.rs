use std::fs;

use larmor::io::{self, Geometry, SaveOptions, Writer};
use larmor::{Complex32, DType, NDArray};

use crate::files::with_file;
use crate::support::*;

/// A NIfTI-1 header for `i16` of shape 2 × 3, with the offsets of nifti1.h.
fn header(big_endian: bool, magic: &[u8], offset: f32, scaling: [f32; 2]) -> Vec<u8> {
    let mut header = vec![0; 352];
    let mut put = |at: usize, bytes: &[u8]| {
        header[at..at + bytes.len()].copy_from_slice(bytes);
        if big_endian {
            header[at..at + bytes.len()].reverse();
        }
    };
    put(0, &348i32.to_le_bytes());
    [(40, 2i16), (42, 2), (44, 3), (70, 4), (72, 16), (252, 1)]
        .into_iter()
        .for_each(|(at, value)| put(at, &value.to_le_bytes()));
    // Voxels of 2 × 3 × 4 in metres, turned half about z and mirrored, from (0.5, 0, 0).
    let floats = [
        (76, -1.0f32),
        (80, 2.0),
        (84, 3.0),
        (88, 4.0),
        (108, offset),
        (112, scaling[0]),
        (116, scaling[1]),
        (264, 1.0),
        (268, 0.5),
    ];
    floats.into_iter().for_each(|(at, value)| put(at, &value.to_le_bytes()));
    put(123, &[1]);
    header[344..348].copy_from_slice(magic);
    header
}

fn data(big_endian: bool) -> Vec<u8> {
    (1..=6i16).flat_map(if big_endian { i16::to_be_bytes } else { i16::to_le_bytes }).collect()
}

#[test]
fn slope_intercept_units_and_the_quaternion_apply() {
    for big_endian in [false, true] {
        with_file("any.name", &[header(big_endian, b"n+1\0", 352.0, [0.5, 10.0]), data(big_endian)].concat(), |path| {
            let image = io::open(path).unwrap().sole_variable().unwrap();
            assert_eq!(image.dtype(), DType::F64);
            assert_eq!(image.read::<f32>().unwrap().to_vec().unwrap(), [10.5, 11.5, 12.5, 11.0, 12.0, 13.0]);
            assert_eq!(image.read::<Complex32>().unwrap().to_vec().unwrap()[0], Complex32::new(10.5, 0.0));
            assert_eq!(image.read_cast::<u8>().unwrap().to_vec().unwrap(), [10, 11, 12, 11, 12, 13]);
            assert_refused(image.read::<i32>(), &["f64", "i32"]);
            let geometry = image.geometry().unwrap();
            assert_eq!(geometry.voxel_size, [2000.0, 3000.0]);
            assert_eq!(
                geometry.affine,
                Some([[-2000.0, 0.0, 0.0, 500.0], [0.0, -3000.0, 0.0, 0.0], [0.0, 0.0, -4000.0, 0.0]])
            );
        });
    }
}

#[test]
fn a_pair_goes_by_either_file_and_is_not_taken_for_barts() {
    let folder = tempfile::tempdir().unwrap();
    for (magic, scaling) in [(b"ni1\0", [f32::NAN; 2]), (b"\0\0\0\0", [0.0, 5.0])] {
        fs::write(folder.path().join("a.hdr"), &header(false, magic, 4.0, scaling)[..348]).unwrap();
        fs::write(folder.path().join("a.img"), [vec![9; 4], data(false)].concat()).unwrap();
        for name in ["a.hdr", "a.img", "a"] {
            assert_eq!(
                io::load::<i16>(folder.path().join(name)).unwrap().to_vec().unwrap(),
                [1, 3, 5, 2, 4, 6],
                "{name}"
            );
        }
    }
    assert_refused(io::save(folder.path().join("a.cfl"), &random_real([2], 1)), &["NIfTI or Analyze"]);
    fs::remove_file(folder.path().join("a.img")).unwrap();
    assert_refused(io::open(folder.path().join("a.hdr")), &["a.img"]);
}

#[test]
fn geometry_and_long_axes_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.nii");
    let affine = [[0.0, -0.5, 0.0, 10.0], [1.5, 0.0, 0.0, -20.0], [0.0, 0.0, -4.0, 30.0]];
    for (len, header_bytes) in [(3, 352), (40_000, 544)] {
        let mut file = Writer::create(&path).unwrap();
        let geometry = Geometry::new(&[1.5, 0.5, 4.0, 0.25]).with_affine(affine);
        file.write_with(
            "",
            &NDArray::<u8>::zeros([len, 2, 1, 2]).unwrap(),
            &SaveOptions::default().geometry(geometry.clone()),
        )
        .unwrap();
        file.finish().unwrap();
        assert_eq!(fs::metadata(&path).unwrap().len(), header_bytes + 4 * len as u64);
        assert_eq!(io::open(&path).unwrap().sole_variable().unwrap().geometry(), Some(&geometry));
    }
    assert_refused(io::save(&path, &NDArray::<u8>::zeros([2; 8]).unwrap()), &["7 axes"]);
}

#[test]
fn a_series_whose_time_step_is_not_known_comes_back_without_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.nii");
    let geometry = Geometry::new(&[1.5, 0.5, 4.0]);
    let mut file = Writer::create(&path).unwrap();
    file.write_with("", &random_real([2, 2, 1, 3], 1), &SaveOptions::default().geometry(geometry.clone())).unwrap();
    file.finish().unwrap();
    assert_eq!(io::open(&path).unwrap().sole_variable().unwrap().geometry(), Some(&geometry));
}
