//! Gridding with estimated density weights, beside the weights that each trajectory's formula gives.

use std::f64::consts::{PI, TAU};

use larmor::mri::{Acquisition, Method, Reconstruction};
use larmor::ops::{Nufft, Trajectory, TrajectoryDesign, Units};
use larmor::{Complex32, Device, NDArray};

use crate::support::*;

const SIDE: usize = 64;
const ITERATIONS: usize = 9;

/// Samples in cycles per field of view, with the area that each stands for by its trajectory's formula.
#[derive(Default)]
struct Samples {
    size: Vec<usize>,
    points: Vec<[f64; 3]>,
    areas: Vec<f64>,
}

impl Samples {
    /// Spokes at `angles` that go from `start` to the edge, and together cover so many `circles`.
    fn spokes(angles: impl ExactSizeIterator<Item = f64>, start: f64, circles: f64) -> Self {
        let mut samples = Self { size: vec![SIDE; 2], ..Self::default() };
        let wedge = TAU * circles / angles.len() as f64;
        for angle in angles {
            for step in (2.0 * start) as i32..SIDE as i32 {
                let radius = f64::from(step) / 2.0;
                samples.points.push([radius * angle.cos(), radius * angle.sin(), 0.0]);
                samples.areas.push(0.5 * wedge * radius.abs().max(0.08));
            }
        }
        samples
    }

    fn radial(count: u32) -> Self {
        Self::spokes((0..count).map(|spoke| PI * f64::from(spoke) / f64::from(count)), -(SIDE as f64) / 2.0, 0.5)
    }

    fn golden_angle(count: u32) -> Self {
        Self::spokes((0..count).map(|spoke| f64::from(spoke) * 111.246_f64.to_radians()), -(SIDE as f64) / 2.0, 0.5)
    }

    /// Returns a stack that has these samples in each of so many `partitions`.
    fn stacked(&self, partitions: usize) -> Self {
        let mut stack = Self { size: vec![SIDE, SIDE, partitions], ..Self::default() };
        for partition in 0..partitions {
            let z = partition as f64 - (partitions / 2) as f64;
            stack.points.extend(self.points.iter().map(|&[x, y, _]| [x, y, z]));
            stack.areas.extend(&self.areas);
        }
        stack
    }

    /// Spokes through a ball in a cube of 32, whose ends lie on a Fibonacci lattice.
    fn ball(count: u32) -> Self {
        let mut samples = Self { size: vec![32; 3], ..Self::default() };
        for spoke in 0..count {
            let z = (f64::from(spoke) + 0.5) / f64::from(count);
            let (sin, cos) = (f64::from(spoke) * 137.508_f64.to_radians()).sin_cos();
            let across = (1.0 - z * z).sqrt();
            for step in -32..32 {
                let radius = f64::from(step) / 2.0;
                samples.points.push([radius * across * cos, radius * across * sin, radius * z]);
                samples.areas.push(0.5 * TAU * radius * radius / f64::from(count));
            }
        }
        samples
    }

    /// The spirals of `design`. The samples of all interleaves share each ring.
    fn spirals(design: TrajectoryDesign) -> Self {
        let points = design.build().unwrap().points().unwrap();
        let shots = points.shape()[0];
        let len = points.shape()[1];
        let points: Vec<[f64; 3]> =
            points.to_vec().unwrap().chunks(2).map(|k| [k[0].into(), k[1].into(), 0.0]).collect();
        let radius = |sample: usize| points[sample][0].hypot(points[sample][1]);
        let border = |sample: usize| (radius(sample.saturating_sub(1)) + radius(sample.min(len - 1))) / 2.0;
        let ring = |sample: usize| PI * (border(sample + 1).powi(2) - border(sample).powi(2));
        let areas = (0..points.len()).map(|number| ring(number % len) / shots as f64).collect();
        Self { size: vec![SIDE; 2], points, areas }
    }

    fn estimated_areas(&self, device: &Device) -> Vec<f64> {
        let shape = [self.points.len(), self.size.len()];
        let points = NDArray::from_fn(shape, |index| self.points[index[0]][index[1]]).unwrap();
        let nufft = Nufft::new(&Trajectory::new(&points, Units::FieldOfView).unwrap(), &self.size).unwrap();
        nufft.density_compensation(ITERATIONS, device).unwrap().to_vec().unwrap().into_iter().map(f64::from).collect()
    }

    /// The full width at half maximum of the point-spread function along `axis`, in pixels.
    fn psf_width(&self, weights: &[f64], axis: usize) -> f64 {
        let psf = |x: f64| -> f64 {
            self.points
                .iter()
                .zip(weights)
                .map(|(k, weight)| weight * (TAU * k[axis] * x / self.size[axis] as f64).cos())
                .sum()
        };
        let half = psf(0.0) / 2.0;
        let mut within = 0.0;
        for halving in 0..12 {
            let step = 0.5f64.powi(halving);
            if psf(within + step) > half {
                within += step;
            }
        }
        2.0 * within
    }

    /// The gridded value at the peak of a Gaussian blob of height 1, whose spectrum has the standard deviation `width`.
    fn peak_of_blob(&self, weights: &[f64], width: f64) -> f64 {
        let spectrum = |k: &[f64; 3]| (-k.iter().map(|k| k * k).sum::<f64>() / (2.0 * width * width)).exp();
        let sum: f64 = self.points.iter().zip(weights).map(|(k, weight)| weight * spectrum(k)).sum();
        sum / (width * TAU.sqrt()).powi(self.size.len() as i32)
    }

    /// Fails unless the estimate makes points as sharp and as high as the formula does, and leaves a large object its brightness.
    #[track_caller]
    fn assert_grids_well(&self, device: &Device, case: &str) {
        let estimated = self.estimated_areas(device);
        let both_widths = |weights: &[f64]| self.psf_width(weights, 0) + self.psf_width(weights, 1);
        let width = both_widths(&estimated) / both_widths(&self.areas);
        let height = estimated.iter().sum::<f64>() / self.areas.iter().sum::<f64>();
        let brightness = self.peak_of_blob(&estimated, 1.0);
        assert!((0.96..1.02).contains(&width), "{case}: a point is {width} times as wide");
        assert!((0.9..1.15).contains(&height), "{case}: a point is {height} times as high");
        assert!((0.9..1.1).contains(&brightness), "{case}: a blob is {brightness} times as bright");
    }
}

#[test]
fn spokes_are_as_sharp_as_with_a_ramp() {
    let centre_out = Samples::spokes((0..30).map(|spoke| TAU * f64::from(spoke) / 30.0), 0.0, 1.0);
    let asymmetric_echo = Samples::spokes((0..21).map(|spoke| PI * f64::from(spoke) / 21.0), -16.0, 0.5);
    for (samples, case) in [
        (Samples::radial(101), "all spokes"),
        (Samples::radial(25), "a quarter of the spokes"),
        (Samples::radial(9), "nine spokes"),
        (Samples::golden_angle(17), "golden angles"),
        (centre_out, "centre-out"),
        (asymmetric_echo, "an asymmetric echo"),
        (Samples::golden_angle(13).stacked(7), "a stack of stars"),
        (Samples::ball(200), "a ball"),
    ] {
        samples.assert_grids_well(&Device::cpu(), case);
    }
}

#[test]
fn spirals_are_as_sharp_as_with_their_formula() {
    let spiral = TrajectoryDesign::spiral([SIDE; 2]).shots(6);
    for design in [spiral, spiral.acceleration(3.0), spiral.edge_acceleration(4.0)] {
        Samples::spirals(design).assert_grids_well(&Device::cpu(), &format!("{design:?}"));
    }
}

#[test]
fn one_sparse_spiral_does_not_brighten_the_image() {
    let samples = Samples::spirals(TrajectoryDesign::spiral([SIDE; 2]).shots(1).acceleration(3.0));
    let brightness = samples.peak_of_blob(&samples.estimated_areas(&Device::cpu()), 0.5);
    assert!(brightness < 1.1, "{brightness}");
}

#[test]
fn the_weights_of_few_spokes_are_a_ramp() {
    let samples = Samples::radial(16);
    let estimated = samples.estimated_areas(&Device::cpu());
    for ((k, weight), ramp) in samples.points.iter().zip(estimated).zip(&samples.areas) {
        // A spoke's last samples also stand for what lies just beyond its end.
        if (1.0..30.0).contains(&k[0].hypot(k[1])) {
            assert!((weight / ramp - 1.0).abs() < 0.15, "{weight} for {ramp} at {k:?}");
        }
    }
}

#[test]
fn rounding_of_the_coordinates_does_not_move_the_weights() {
    let spokes = Samples::radial(16);
    let expected = spokes.estimated_areas(&Device::cpu());
    for factor in [1.0 - 1e-6, 1.0 + 1e-6] {
        let points = spokes.points.iter().map(|point| point.map(|k| k * factor)).collect();
        let rounded = Samples { size: spokes.size.clone(), points, areas: Vec::new() };
        for (weight, expected) in rounded.estimated_areas(&Device::cpu()).iter().zip(&expected) {
            assert!((weight / expected - 1.0).abs() < 1e-3, "{weight} for {expected}");
        }
    }
}

#[test]
fn each_frame_gets_its_own_weights_on_every_device() {
    let series = Trajectory::golden_angle([24, 24], 2, 6, 48);
    let points = series.points().unwrap();
    let second = Trajectory::new(&points.view().index_axis(0, 1).unwrap(), Units::FieldOfView).unwrap();
    let weights = |trajectory: &Trajectory, device: &Device| {
        Nufft::new(trajectory, &[24, 24]).unwrap().density_compensation(ITERATIONS, device).unwrap()
    };
    let expected = wide(&weights(&second, &Device::cpu()));
    for device in all_devices() {
        assert_close(&weights(&series, &device).view().index_axis(0, 1).unwrap(), &expected, 1e-4, "the second frame");
    }
}

#[test]
fn a_cartesian_grid_has_weights_of_one() {
    for [x, y] in [[15, 12], [16, 2], [3, 4]] {
        let points = (0..x * y).map(|number| [f64::from(number / y - x / 2), f64::from(number % y - y / 2), 0.0]);
        let grid = Samples { size: vec![x as usize, y as usize], points: points.collect(), areas: Vec::new() };
        for weight in grid.estimated_areas(&Device::cpu()) {
            assert!((weight - 1.0).abs() < 0.04, "{x} by {y}: {weight}");
        }
    }
}

/// The root sum of squares of `kspace`, which is frames × slices × coils × shots × samples along `points`.
fn gridded(kspace: NDArray<Complex32>, points: &NDArray<f32>, mask: Option<NDArray<u32>>) -> NDArray<Complex32> {
    let mut scan = Acquisition::new(kspace, "time,slice,coil,shot,sample".parse().unwrap()).unwrap();
    scan.trajectory = Some(points.copy().unwrap().reshape(larmor::shape![1, 1, 1, points.shape()]).unwrap());
    scan.size = Some(vec![24, 24]);
    scan.mask = mask;
    Reconstruction::default().method(Method::Rss).run(scan).unwrap().values
}

#[test]
fn hiding_spokes_is_the_same_as_leaving_them_out() {
    let points = Trajectory::radial([24, 24], 36, 48).points().unwrap();
    let kspace = random_complex([2, 2, 2, 36, 48], 1);
    // Each frame of each slice has its own spokes, and the last has none.
    let is_taken =
        |frame: usize, slice: usize, shot: usize| frame + slice < 2 && shot.is_multiple_of(2 + frame + 2 * slice);
    let mask = NDArray::from_fn([2, 2, 1, 36, 1], |index| u32::from(is_taken(index[0], index[1], index[3]))).unwrap();

    let with_zeros = gridded(kspace.masked(&mask).eval().unwrap(), &points, None);
    let with_mask = gridded(kspace.copy().unwrap(), &points, Some(mask));
    assert_close(&with_zeros, &wide(&with_mask), 1e-6, "zeros");

    for (frame, slice) in [(0, 0), (0, 1), (1, 0)] {
        let shots: Vec<u32> = (0..36).filter(|&shot| is_taken(frame, slice, shot as usize)).collect();
        let shots = NDArray::from_vec(shots.len(), shots).unwrap();
        let own = kspace.view().slice(0, frame..frame + 1).unwrap().slice(1, slice..slice + 1).unwrap();
        let alone = gridded(own.gather(3, &shots).unwrap(), &points.gather(0, &shots).unwrap(), None);
        let found = with_mask.view().slice(0, frame..frame + 1).unwrap().slice(1, slice..slice + 1).unwrap();
        assert_close(&found, &wide(&alone), 1e-5, format!("frame {frame} of slice {slice}"));
    }
    let empty = with_mask.view().index_axis(0, 1).unwrap().index_axis(0, 1).unwrap();
    assert_eq!(empty.norm().item().unwrap(), 0.0);
}
