//! Bare arrays on the command line: their maps, masks and axes, and their images as NIfTI.

use larmor::ndarray::Axis;
use larmor::ops::Trajectory;
use larmor::{Complex32, NDArray};

use crate::support::program::Folder;
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::*;

// Offsets into a NIfTI-1 header, from nifti1.h: those of `pixdim[1..=4]`, and that of `xyzt_units`.
const STEP_OFFSETS: [usize; 4] = [80, 84, 88, 92];
const UNITS_OFFSET: usize = 123;

// The codes in `xyzt_units`, which is the sum of one for space and one for the fourth axis.
const NO_UNITS: u8 = 0;
const MILLIMETRES: u8 = 2;
const SECONDS: u8 = 8;
const HERTZ: u8 = 32;

/// What a NIfTI header says of the steps along its first four axes.
#[derive(Debug, PartialEq)]
struct Spacing {
    steps: [f32; 4],
    units: u8,
}

/// Reads the spacing from the bytes of a NIfTI file, without the library.
fn spacing_of(folder: &Folder, name: &str) -> Spacing {
    let bytes = std::fs::read(folder.path(name)).unwrap();
    let steps = STEP_OFFSETS.map(|offset| f32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap()));
    Spacing { steps, units: bytes[UNITS_OFFSET] }
}

#[test]
fn nifti_has_x_y_z_and_time_in_their_places() {
    let folder = Folder::new();
    let kspace = random_complex([3, 2, 6, 8], 1);
    folder.save("k.npy", &kspace);
    let planes = rss(&centered_inverse_dft(wide(&kspace), &[2, 3]), 1);
    let volume = rss(&centered_inverse_dft(wide(&kspace), &[0, 2, 3]), 1);

    let cases = [
        ("time,coil,y,x", planes.clone().reversed_axes().insert_axis(Axis(2))),
        ("echo,coil,x,y", planes.clone().permuted_axes(&[1, 2, 0][..]).insert_axis(Axis(2))),
        ("slice,coil,y,x", planes.reversed_axes()),
        ("z,coil,y,x", volume.reversed_axes()),
    ];
    for (axes, expected) in cases {
        folder.succeeds(&format!("recon k.npy image.nii --axes {axes}"));
        assert_close(&folder.load::<f32>("image.nii"), &expected, 1e-6, axes);
        let unknown = Spacing { steps: [1.0, 1.0, 1.0, 0.0], units: NO_UNITS };
        assert_eq!(spacing_of(&folder, "image.nii"), unknown, "{axes}");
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
    let with_time = Spacing { steps: [0.5, 2.0, 5.0, 0.25], units: MILLIMETRES + SECONDS };
    assert_eq!(spacing_of(&folder, "image.nii"), with_time);

    folder.succeeds(&format!("{series} 0.5,2,5"));
    folder.succeeds("convert image.nii copy.nii");
    for name in ["image.nii", "copy.nii"] {
        assert_eq!(spacing_of(&folder, name), Spacing { steps: [0.5, 2.0, 5.0, 0.0], units: MILLIMETRES }, "{name}");
    }

    folder.fails(&format!("{series} 1,0,1"), 2, &["above 0"]);
    folder.fails("recon k.npy image.npy --axes time,y,x --voxel-size 1,1,1", 1, &["NIfTI"]);
    folder.fails("recon k.npy image.nii --axes slice,y,x --voxel-size 1,1", 1, &["third"]);
    folder.fails("recon k.npy image.nii --axes slice,y,x --voxel-size 1,1,1,1", 1, &["no series"]);
}

#[test]
fn a_fourth_step_that_is_no_time_keeps_its_units() {
    let folder = Folder::new();
    folder.save("plain.nii", &random_real([2, 2, 2, 3], 1));
    let mut bytes = std::fs::read(folder.path("plain.nii")).unwrap();
    bytes[STEP_OFFSETS[3]..][..4].copy_from_slice(&7f32.to_le_bytes());

    for units in [MILLIMETRES, MILLIMETRES + HERTZ] {
        bytes[UNITS_OFFSET] = units;
        std::fs::write(folder.path("theirs.nii"), &bytes).unwrap();
        folder.succeeds("convert theirs.nii ours.nii");
        assert_eq!(spacing_of(&folder, "ours.nii"), Spacing { steps: [1.0, 1.0, 1.0, 7.0], units });
    }
}

/// A folder with 3 frames of 4 coils in `k.npy`, and the 9 spokes that they all share in `t.npy`.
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

    assert_eq!(folder.load::<Complex32>("of-short.npy").shape(), [3, 12, 14]);
    folder.assert_files_close("of-short.npy", "of-full.npy", 0.0, "maps");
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
fn the_axes_that_are_suggested_follow_the_shape_of_the_trajectory() {
    let folder = Folder::new();
    // The shape of the data, that of the trajectory, and what the refusal to guess must say.
    let cases: [(&[usize], &[usize], &str); 7] = [
        (&[4, 20, 64], &[20, 64, 2], "likely --axes coil,shot,sample"),
        (&[64, 20, 4], &[64, 20, 2], "likely --axes sample,shot,coil"),
        (&[20, 4, 64], &[20, 64, 2], "likely --axes shot,coil,sample"),
        (&[3, 4, 20, 64], &[3, 20, 64, 2], "likely --axes time,coil,shot,sample"),
        (&[3, 20, 64], &[3, 20, 64, 2], "likely --axes time,shot,sample"),
        (&[4, 1280], &[1280, 2], "likely --axes coil,sample"),
        (&[4, 20, 64], &[21, 65, 2], "needs their samples and shots"),
    ];
    for (data, points, advice) in cases {
        folder.save("k.npy", &random_complex(data, 1));
        folder.save("t.npy", &random_real(points, 2));
        folder.fails("recon k.npy image.npy --traj t.npy --device cpu", 1, &[advice]);
    }
}

#[test]
fn nan_in_a_mask_marks_no_sample() {
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    let mask_with = |in_row_1: f32| NDArray::from_fn([6, 8], |i| if i[0] == 1 { in_row_1 } else { 1.0 }).unwrap();
    folder.save("k.npy", &kspace);
    folder.save("mask.npy", &mask_with(f32::NAN));
    folder.succeeds("recon k.npy image.npy --mask mask.npy --method rss");

    let masked = wide(&kspace) * wide(&mask_with(0.0));
    let expected = centered_inverse_dft(masked, &[0, 1]).mapv(|pixel| pixel.norm().into());
    assert_close(&folder.load::<f32>("image.npy"), &expected, 1e-6, "masked");
}
