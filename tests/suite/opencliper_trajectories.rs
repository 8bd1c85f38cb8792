//! OpenCLIPER's containers with `Trajectories`: the layouts and units that are told apart, and those that are refused.

use std::f64::consts::TAU;
use std::path::Path;

use larmor::io::Writer;
use larmor::mri::{Acquisition, ScanFile, opencliper};
use larmor::ops::{Trajectory, Units};
use larmor::{ArrayRef, Complex32, Element, NDArray};

use crate::support::*;

const SHOTS: usize = 7;
const SAMPLES: usize = 24;
const COILS: usize = 3;
const WIDTH: usize = 16;
const HEIGHT: usize = 12;

/// Spokes of shots × samples × 2, in cycles per field of view.
fn spokes() -> NDArray<f32> {
    Trajectory::radial([WIDTH, HEIGHT], SHOTS, SAMPLES).points().unwrap()
}

/// Writes a container of two frames with `points` as its trajectories.
fn write_container<T: Element>(path: &Path, points: &ArrayRef<T>, has_maps: bool) {
    let dims = [2, 1, COILS, 1, 2, SAMPLES, SHOTS].map(|len| len as u32);
    let mut writer = Writer::create(path).unwrap();
    writer.write("Dims", &NDArray::from_vec([1, 7], dims.to_vec()).unwrap()).unwrap();
    writer.write("KData", &random_complex([SHOTS, SAMPLES, COILS, 2], 1)).unwrap();
    writer.write("Trajectories", points).unwrap();
    if has_maps {
        writer.write("SensitivityMaps", &random_complex([HEIGHT, WIDTH, COILS], 2)).unwrap();
    }
    writer.finish().unwrap();
}

fn load<T: Element>(points: &ArrayRef<T>, has_maps: bool) -> larmor::Result<Acquisition> {
    let folder = tempfile::tempdir().unwrap();
    write_container(&folder.path().join("scan.mat"), points, has_maps);
    Acquisition::load(folder.path().join("scan.mat"))
}

#[test]
fn each_layout_and_unit_that_can_be_told_gives_the_same_scan() {
    let points = spokes();
    let coordinate = |axis| points.view().index_axis(2, axis).unwrap();
    let scans = [
        load(&points, true),
        load(&points.view().permute(&[2, 0, 1]).unwrap(), true),
        load(&coordinate(0).with_imag(&coordinate(1)).eval().unwrap(), true),
        load(&larmor::ops::concatenate(&[&points, &NDArray::zeros([SHOTS, SAMPLES, 1]).unwrap()], 2).unwrap(), true),
    ];
    for scan in scans.map(Result::unwrap) {
        assert_eq!(scan.axes.to_string(), "shot,sample,coil,time");
        assert_eq!(scan.kspace.to_vec().unwrap(), random_complex([SHOTS, SAMPLES, COILS, 2], 1).to_vec().unwrap());
        assert_eq!(scan.trajectory.unwrap().to_vec().unwrap(), points.to_vec().unwrap());
        assert_eq!((scan.units, scan.size), (Units::FieldOfView, Some(vec![WIDTH, HEIGHT])));
        let maps = random_complex([HEIGHT, WIDTH, COILS], 2).permute(&[1, 0, 2]).unwrap();
        assert_eq!(scan.maps.unwrap().to_vec().unwrap(), maps.to_vec().unwrap());
    }

    let size = NDArray::from_vec(2, vec![WIDTH as f32, HEIGHT as f32]).unwrap();
    for (units, band) in [(Units::Cycles, 1.0), (Units::Nyquist, 2.0), (Units::Radians, TAU as f32)] {
        let per_pixel = (&points / &size * band).eval().unwrap();
        assert_eq!(load(&per_pixel, true).unwrap().units, units);
        assert_refused(load(&per_pixel, false), &["SensitivityMaps", "--size"]);
    }
}

#[test]
fn what_would_take_a_guess_is_refused_by_name() {
    let points = spokes();
    assert_refused(load(&points.view().permute(&[1, 0, 2]).unwrap(), true), &["Trajectories", "do not fit"]);
    let for_each_frame = points.view().insert_axis(3).unwrap().broadcast(&[SHOTS, SAMPLES, 2, 2]).unwrap();
    assert_refused(load(&for_each_frame, true), &["Trajectories", "more than one way"]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.mat");
    write_container(&path, &(&points * 0.05).eval().unwrap(), true);
    assert_refused(Acquisition::load(&path), &["no units", "--traj-units"]);
    let told = ScanFile::recognise(&path).unwrap().unwrap().trajectory_units(Units::Cycles);
    assert_eq!(told.scan().unwrap().units, Units::Cycles);

    // Trajectories that are not numbers must not leave the data to pass for Cartesian.
    let mut writer = Writer::append(&path).unwrap();
    writer.write_text("Trajectories", &["radial"]).unwrap();
    writer.finish().unwrap();
    assert_refused(Acquisition::load(&path), &["'Trajectories'", "char"]);
}

#[test]
fn a_non_cartesian_scan_is_saved_with_all_that_it_is_reconstructed_from() {
    let kspace = random_complex([2, COILS, SHOTS, SAMPLES], 1);
    let mut scan = Acquisition::new(kspace, "time,coil,shot,sample".parse().unwrap()).unwrap();
    let in_fov = NDArray::from_fn([2, 1, SHOTS, SAMPLES, 2], |i| {
        let direction = Complex32::cis((i[2] + SHOTS * i[0]) as f32);
        (i[3] as f32 / SAMPLES as f32 - 0.5) * [direction.re * WIDTH as f32, direction.im * HEIGHT as f32][i[4]]
    });
    let in_fov = in_fov.unwrap();
    let size = NDArray::from_vec(2, vec![WIDTH as f32, HEIGHT as f32]).unwrap();
    scan.trajectory = Some((&in_fov / &size).eval().unwrap());
    scan.units = Units::Cycles;
    scan.mask = Some(NDArray::from_fn([2, 1, SHOTS, 1], |i| u32::from(i[2] != i[0])).unwrap());
    scan.maps = Some(random_complex([1, COILS, WIDTH, HEIGHT], 2));

    let folder = tempfile::tempdir().unwrap();
    assert_refused(opencliper::save_scan(folder.path().join("scan.cfl"), &scan), &["trajectories"]);
    opencliper::save_scan(folder.path().join("scan.mat"), &scan).unwrap();
    let back = Acquisition::load(folder.path().join("scan.mat")).unwrap();

    let time_first = [3, 2, 0, 1];
    assert_close(&back.kspace.permute(&time_first).unwrap(), &wide(&scan.kspace), 0.0, "k-space");
    assert_close(&back.maps.unwrap().permute(&time_first).unwrap(), &wide(&scan.maps.unwrap()), 0.0, "maps");
    assert_close(&back.trajectory.unwrap().permute(&[3, 2, 0, 1, 4]).unwrap(), &wide(&in_fov), 1e-6, "trajectory");
    assert_eq!(
        back.mask.unwrap().permute(&time_first).unwrap().to_vec().unwrap(),
        scan.mask.unwrap().to_vec().unwrap()
    );
}
