//! Bare arrays on the command line: their maps, masks and axes, and their images as NIfTI.

use larmor::ndarray::Axis;
use larmor::ops::Trajectory;
use larmor::{Complex32, NDArray};

use crate::support::program::Folder;
use crate::support::reference::{dft, rss};
use crate::support::*;

/// `pixdim[1..=4]` and `xyzt_units`, at the offsets of nifti1.h.
fn steps_and_units(folder: &Folder, name: &str) -> ([f32; 4], u8) {
    let bytes = std::fs::read(folder.path(name)).unwrap();
    ([80, 84, 88, 92].map(|at| f32::from_le_bytes(bytes[at..at + 4].try_into().unwrap())), bytes[123])
}

const MILLIMETRES: u8 = 2;
const SECONDS: u8 = 8;

#[test]
fn nifti_has_x_y_z_and_time_in_their_places() {
    let folder = Folder::new();
    let kspace = random_complex([3, 2, 6, 8], 1);
    folder.save("k.npy", &kspace);
    let planes = rss(&dft(wide(&kspace), &[2, 3], true, true), 1);
    let cases = [
        ("time,coil,y,x", planes.clone().reversed_axes().insert_axis(Axis(2))),
        ("echo,coil,x,y", planes.clone().permuted_axes(&[1, 2, 0][..]).insert_axis(Axis(2))),
        ("slice,coil,y,x", planes.reversed_axes()),
        ("z,coil,y,x", rss(&dft(wide(&kspace), &[0, 2, 3], true, true), 1).reversed_axes()),
    ];
    for (axes, expected) in cases {
        folder.succeeds(&format!("recon k.npy image.nii --axes {axes}"));
        assert_close(&folder.load::<f32>("image.nii"), &expected, 1e-6, axes);
        assert_eq!(steps_and_units(&folder, "image.nii"), ([1.0, 1.0, 1.0, 0.0], 0), "{axes}");
    }
}

#[test]
fn a_simulated_series_and_its_truth_have_the_same_axes_as_nifti() {
    let folder = Folder::new();
    folder.succeeds("phantom k.cfl --size 12,10 --coils 2 --frames 3 --truth truth.nii");
    folder.succeeds("recon k.cfl image.nii");
    assert_eq!(folder.load::<f32>("image.nii").shape(), [12, 10, 1, 3]);
    folder.succeeds("compare image.nii truth.nii --magnitude --tolerance 1e-4");
}

#[test]
fn nifti_states_only_the_steps_that_were_given() {
    let folder = Folder::new();
    folder.save("k.npy", &random_complex([3, 6, 8], 1));
    let series = "recon k.npy image.nii --axes time,y,x --voxel-size";
    folder.succeeds(&format!("{series} 0.5,2,5,0.25"));
    assert_eq!(steps_and_units(&folder, "image.nii"), ([0.5, 2.0, 5.0, 0.25], MILLIMETRES + SECONDS));
    folder.succeeds(&format!("{series} 0.5,2,5"));
    folder.succeeds("convert image.nii copy.nii");
    for name in ["image.nii", "copy.nii"] {
        assert_eq!(steps_and_units(&folder, name), ([0.5, 2.0, 5.0, 0.0], MILLIMETRES), "{name}");
    }

    folder.fails(&format!("{series} 1,0,1"), 2, &["above 0"]);
    folder.fails("recon k.npy image.npy --axes time,y,x --voxel-size 1,1,1", 1, &["NIfTI"]);
    folder.fails("recon k.npy image.nii --axes slice,y,x --voxel-size 1,1", 1, &["third"]);
    folder.fails("recon k.npy image.nii --axes slice,y,x --voxel-size 1,1,1,1", 1, &["no series"]);
}

#[test]
fn a_fourth_step_that_is_no_time_keeps_its_units() {
    const HERTZ: u8 = 32;
    let folder = Folder::new();
    folder.save("plain.nii", &random_real([2, 2, 2, 3], 1));
    let mut bytes = std::fs::read(folder.path("plain.nii")).unwrap();
    bytes[92..96].copy_from_slice(&7f32.to_le_bytes());
    for units in [MILLIMETRES, MILLIMETRES + HERTZ] {
        bytes[123] = units;
        std::fs::write(folder.path("theirs.nii"), &bytes).unwrap();
        folder.succeeds("convert theirs.nii ours.nii");
        assert_eq!(steps_and_units(&folder, "ours.nii"), ([1.0, 1.0, 1.0, 7.0], units));
    }
}

fn radial_series() -> Folder {
    let folder = Folder::new();
    folder.save("k.npy", &random_complex([3, 4, 9, 24], 1));
    folder.save("t.npy", &Trajectory::radial([12, 12], 9, 24).points().unwrap());
    folder
}

#[test]
fn maps_of_a_non_cartesian_series_need_no_time_axis() {
    let folder = radial_series();
    folder.save("short.npy", &random_complex([4, 12, 14], 2));
    folder.save("full.npy", &random_complex([1, 4, 12, 14], 2));
    for name in ["short", "full"] {
        let options = "--axes time,coil,shot,sample --traj t.npy --method combine";
        folder.succeeds(&format!("recon k.npy of-{name}.npy {options} --maps {name}.npy"));
    }
    let image = folder.load::<Complex32>("of-short.npy");
    assert_eq!(image.shape(), [3, 12, 14]);
    assert_close(&image, &wide(&folder.load::<Complex32>("of-full.npy")), 0.0, "maps");
}

#[test]
fn the_axes_that_are_suggested_for_radial_data_work() {
    let folder = radial_series();
    let recon = "recon k.npy image.npy --traj t.npy --method rss";
    for wrong in
        ["", " --axes time,coil,y,x", " --axes coil,y,x", " --axes shot,sample", " --axes shot,coil,time,sample"]
    {
        folder.fails(&format!("{recon}{wrong}"), 1, &["likely --axes time,coil,shot,sample"]);
    }
    folder.succeeds(&format!("{recon} --axes time,coil,shot,sample"));
}

#[test]
fn nan_in_a_mask_marks_no_sample() {
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    let mask_with = |hidden: f32| NDArray::from_fn([6, 8], |i| if i[0] == 1 { hidden } else { 1.0 }).unwrap();
    folder.save("k.npy", &kspace);
    folder.save("mask.npy", &mask_with(f32::NAN));
    folder.succeeds("recon k.npy image.npy --mask mask.npy --method rss");
    let expected = dft(wide(&kspace) * wide(&mask_with(0.0)), &[0, 1], true, true).mapv(|pixel| pixel.norm().into());
    assert_close(&folder.load::<f32>("image.npy"), &expected, 1e-6, "masked");
}
