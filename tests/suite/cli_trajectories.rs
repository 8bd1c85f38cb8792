//! Trajectories on the command line: their units, the size that they imply, and streaming.

use std::f32::consts::TAU;

use larmor::ops::Trajectory;
use larmor::{Complex32, NDArray};

use crate::support::program::Folder;
use crate::support::*;

/// Spokes for a square image of that `side`, with BART's axes: coordinates × samples × spokes.
fn spokes(side: usize, count: usize) -> NDArray<f32> {
    Trajectory::radial([side, side], count, 2 * side).points().unwrap().permute(&[2, 1, 0]).unwrap()
}

#[test]
fn nufft_takes_any_units_that_are_stated_and_names_those_that_are_not() {
    let folder = Folder::new();
    folder.save("image.cfl", &random_complex([32, 32], 1));
    folder.save("fov.cfl", &spokes(32, 5));
    folder.succeeds("nufft image.cfl data.cfl --traj fov.cfl --device cpu");
    let expected = folder.load_wide("data.cfl");

    for (units, width_of_kspace) in [("cycles", 1.0), ("nyquist", 2.0), ("radians", TAU)] {
        folder.save("t.cfl", &(&spokes(32, 5) * (width_of_kspace / 32.0)).eval().unwrap());
        let advice = format!("--traj-units {units}");
        let forward = "nufft image.cfl out.cfl --traj t.cfl --device cpu";
        folder.fails(forward, 1, &[&advice]);
        folder.fails("nufft data.cfl out.cfl --traj t.cfl --adjoint", 1, &[&advice]);
        folder.fails("nufft data.cfl out.cfl --traj t.cfl --adjoint --size 32,32", 1, &[&advice]);

        assert_eq!(folder.messages_of(&format!("{forward} {advice}")), "");
        assert_close(&folder.load::<Complex32>("out.cfl"), &expected, 1e-5, units);
        assert_mentions(&folder.messages_of(&format!("{forward} --traj-units fov")), &["warning"]);
    }
}

#[test]
fn a_few_spokes_give_a_square_image() {
    let folder = Folder::new();
    folder.save("k.cfl", &random_complex([1, 96, 3], 1));
    folder.save("t.cfl", &spokes(48, 3));
    for command in ["nufft --adjoint", "recon --method rss"] {
        folder.succeeds(&format!("{command} k.cfl out.cfl --traj t.cfl --device cpu"));
        assert_eq!(folder.load::<Complex32>("out.cfl").shape()[..2], [48, 48], "{command}");
    }
}

#[test]
fn streaming_changes_no_nufft() {
    let folder = Folder::new();
    let frames = Trajectory::golden_angle([16, 16], 3, 6, 32).points().unwrap();
    folder.save("t.cfl", &frames.permute(&[3, 2, 1, 0]).unwrap().insert_axis(3).unwrap());
    folder.save("series.cfl", &random_complex([16, 16, 1, 5, 3], 1));
    folder.save("still.npy", &random_complex([16, 16, 1, 5], 2));
    folder.save("data.npy", &random_complex([1, 32, 6, 5, 3], 3));

    for input in ["series.cfl", "still.npy", "data.npy --adjoint"] {
        let command = format!("nufft {input} --traj t.cfl --device cpu");
        folder.succeeds(&format!("{command} whole.npy"));
        folder.succeeds(&format!("{command} streamed.npy --max-memory 40K --stats stats.json"));
        assert!(folder.stat("blocks") > 2, "{input}");
        folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, input);
    }
}
