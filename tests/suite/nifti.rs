//! NIfTI and Analyze files: scaling, geometry, and pairs of a header and an image.

use std::fs;

use larmor::io::{self, Geometry, SaveOptions, Writer};
use larmor::{Complex32, DType, NDArray};

use crate::files::with_file;
use crate::support::*;

/// How stored integers become values: times `slope`, plus `intercept`.
#[derive(Clone, Copy)]
struct Scaling {
    slope: f32,
    intercept: f32,
}

/// Returns a NIfTI-1 header for `i16` of shape 2 × 3. The offsets and the names in the comments are those of nifti1.h.
fn header(big_endian: bool, magic: &[u8], data_offset: f32, scaling: Scaling) -> Vec<u8> {
    let mut header = vec![0; 352];
    let mut put = |at: usize, little_endian: &[u8]| {
        let field = &mut header[at..at + little_endian.len()];
        field.copy_from_slice(little_endian);
        if big_endian {
            field.reverse();
        }
    };
    put(0, &348i32.to_le_bytes()); // sizeof_hdr
    put(40, &2i16.to_le_bytes()); // dim[0], the rank
    put(42, &2i16.to_le_bytes()); // dim[1]
    put(44, &3i16.to_le_bytes()); // dim[2]
    put(70, &4i16.to_le_bytes()); // datatype
    put(72, &16i16.to_le_bytes()); // bitpix
    put(108, &data_offset.to_le_bytes()); // vox_offset
    put(112, &scaling.slope.to_le_bytes()); // scl_slope
    put(116, &scaling.intercept.to_le_bytes()); // scl_inter

    // Voxels of 2 × 3 × 4 in metres, turned half about z and mirrored, from (0.5, 0, 0).
    put(76, &(-1f32).to_le_bytes()); // pixdim[0], whose sign mirrors z
    put(80, &2f32.to_le_bytes()); // pixdim[1]
    put(84, &3f32.to_le_bytes()); // pixdim[2]
    put(88, &4f32.to_le_bytes()); // pixdim[3]
    put(123, &[1]); // xyzt_units
    put(252, &1i16.to_le_bytes()); // qform_code
    put(264, &1f32.to_le_bytes()); // quatern_d
    put(268, &0.5f32.to_le_bytes()); // qoffset_x

    header[344..348].copy_from_slice(magic);
    header
}

/// Returns the bytes of the numbers 1 to 6.
fn data(big_endian: bool) -> Vec<u8> {
    (1..=6i16).flat_map(if big_endian { i16::to_be_bytes } else { i16::to_le_bytes }).collect()
}

#[test]
fn slope_intercept_units_and_the_quaternion_apply() {
    for big_endian in [false, true] {
        let header = header(big_endian, b"n+1\0", 352.0, Scaling { slope: 0.5, intercept: 10.0 });
        with_file("any.name", &[header, data(big_endian)].concat(), |path| {
            let image = io::open(path).unwrap().sole_variable().unwrap();
            assert_eq!(image.dtype(), DType::F64);
            assert_eq!(image.read::<f32>().unwrap().to_vec().unwrap(), [10.5, 11.5, 12.5, 11.0, 12.0, 13.0]);
            assert_eq!(image.read::<Complex32>().unwrap().to_vec().unwrap()[0], Complex32::new(10.5, 0.0));
            assert_eq!(image.read_cast::<u8>().unwrap().to_vec().unwrap(), [10, 11, 12, 11, 12, 13]);
            assert_refused(image.read::<i32>(), &["f64", "i32"]);

            // larmor's geometry is in millimetres.
            let geometry = image.geometry().unwrap();
            assert_eq!(geometry.voxel_size, [2000.0, 3000.0]);
            let affine = [[-2000.0, 0.0, 0.0, 500.0], [0.0, -3000.0, 0.0, 0.0], [0.0, 0.0, -4000.0, 0.0]];
            assert_eq!(geometry.affine, Some(affine));
        });
    }
}

#[test]
fn a_pair_goes_by_either_file_and_is_not_taken_for_barts() {
    let folder = tempfile::tempdir().unwrap();
    // A slope that is NaN or 0 means that there is no scaling.
    let nifti_header = header(false, b"ni1\0", 4.0, Scaling { slope: f32::NAN, intercept: f32::NAN });
    let analyze_header = header(false, b"\0\0\0\0", 4.0, Scaling { slope: 0.0, intercept: 5.0 });
    for header in [nifti_header, analyze_header] {
        fs::write(folder.path().join("a.hdr"), &header[..348]).unwrap();
        fs::write(folder.path().join("a.img"), [vec![9; 4], data(false)].concat()).unwrap();
        for name in ["a.hdr", "a.img", "a"] {
            let image = io::load::<i16>(folder.path().join(name)).unwrap();
            assert_eq!(image.to_vec().unwrap(), [1, 3, 5, 2, 4, 6], "{name}");
        }
    }

    // BART's `a.cfl` would have its own `a.hdr`.
    assert_refused(io::save(folder.path().join("a.cfl"), &random_real([2], 1)), &["NIfTI or Analyze"]);
    fs::remove_file(folder.path().join("a.img")).unwrap();
    assert_refused(io::open(folder.path().join("a.hdr")), &["a.img"]);
}

#[test]
fn geometry_and_long_axes_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.nii");
    let affine = [[0.0, -0.5, 0.0, 10.0], [1.5, 0.0, 0.0, -20.0], [0.0, 0.0, -4.0, 30.0]];
    let geometry = Geometry::new(&[1.5, 0.5, 4.0, 0.25]).with_affine(affine);
    // An axis longer than 32,767 needs the larger header of NIfTI-2.
    for (len, header_bytes) in [(3, 352), (40_000, 544)] {
        let image = NDArray::<u8>::zeros([len, 2, 1, 2]).unwrap();
        let mut file = Writer::create(&path).unwrap();
        file.write_with("", &image, &SaveOptions::default().geometry(geometry.clone())).unwrap();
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
