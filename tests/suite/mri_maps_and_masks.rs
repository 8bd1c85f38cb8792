//! The shapes that given maps may have, and what a mask hides.

use larmor::mri::{Acquisition, Axis, AxisNames, Method, Phantom, Reconstruction, Sampling};
use larmor::ops::Trajectory;
use larmor::{Complex32, NDArray};

use crate::support::*;

fn axes(names: &str) -> AxisNames {
    names.parse().unwrap()
}

#[test]
fn maps_may_leave_out_the_axes_that_they_do_not_vary_along() {
    let aligned = |names, maps: &[usize], kspace: &[usize]| axes(names).align_maps(maps, kspace).unwrap();
    assert_eq!(aligned("time,coil,y,x", &[4, 8, 6], &[4, 4, 8, 6]), [1, 4, 8, 6]);
    assert_eq!(aligned("x,y,coil,time", &[8, 6, 4], &[8, 6, 4, 3]), [8, 6, 4, 1]);
    assert_eq!(aligned("time,slice,coil,y,x", &[3, 4, 8, 6], &[3, 3, 4, 8, 6]), [1, 3, 4, 8, 6]);
    assert_eq!(aligned("time,map,coil,y,x", &[2, 4, 8, 6], &[3, 1, 4, 8, 6]), [1, 2, 4, 8, 6]);
    assert_refused(axes("time,echo,coil,y,x").align_maps(&[3, 4, 8, 6], &[3, 3, 4, 8, 6]), &["could be"]);
}

#[test]
fn maps_for_another_number_of_slices_are_refused() {
    let refused = |names, maps: &[usize], kspace: &[usize]| {
        assert_refused(axes(names).align_maps(maps, kspace), &["slice"]);
    };
    refused("slice,coil,y,x", &[3, 4, 8, 6], &[5, 4, 8, 6]);
    refused("time,slice,coil,y,x", &[3, 4, 8, 6], &[3, 5, 4, 8, 6]);
    refused("slice,map,coil,y,x", &[3, 4, 8, 6], &[1, 1, 4, 8, 6]);
    refused("x,y,coil,map,slice", &[8, 6, 4, 3], &[8, 6, 4, 1, 5]);

    // A last axis of length 1 says that all slices share three sets.
    let shared_sets = [8, 6, 4, 3, 1];
    assert_eq!(axes("x,y,coil,map,slice").align_maps(&shared_sets, &[8, 6, 4, 1, 5]).unwrap(), shared_sets);
}

/// Combines `count` images of random data on 9 spokes, with random maps whose shape `maps` ends in coils × x × y.
fn combine_spokes(names: &str, count: usize, maps: &[usize]) -> NDArray<Complex32> {
    let &[.., coils, x, y] = maps else { panic!("the maps need three axes") };
    let kspace = random_complex([count, coils, 9, 24], 1);
    let points = Trajectory::radial([x, y], 9, 24).points().unwrap();
    let mut scan = Acquisition::new(kspace, axes(names)).unwrap();
    scan.trajectory = Some(points.reshape([1, 1, 9, 24, 2]).unwrap());
    let scan = scan.with_maps(random_complex(maps, 2)).unwrap();
    Reconstruction::default().method(Method::Combine).run(scan).unwrap().values
}

#[test]
fn maps_without_a_leading_axis_give_a_non_cartesian_image_its_size() {
    // The lengths of the leading axis include those of the maps' first two.
    for (names, len) in [("time,coil,shot,sample", 3), ("slice,coil,shot,sample", 4), ("echo,coil,shot,sample", 12)] {
        let image = combine_spokes(names, len, &[4, 12, 10]);
        assert_eq!(image.shape(), [len, 1, 12, 10]);
        let with_leading_axis = combine_spokes(names, len, &[1, 4, 12, 10]);
        assert_close(&image, &wide(&with_leading_axis), 0.0, names);
    }

    // Even if all lengths are equal, the maps are coils × x × y, and not frames × coils × x.
    let image = combine_spokes("time,coil,shot,sample", 8, &[8, 8, 8]);
    assert_eq!(image.shape(), [8, 1, 8, 8]);
}

/// A copy of `scan` with that `mask`, and with `filler` in its k-space wherever the mask is 0.
fn filled(scan: &Acquisition, mask: &NDArray<u32>, filler: f32) -> Acquisition {
    let mut scan = scan.copy().unwrap();
    scan.kspace.update(|kspace| mask.select(kspace, Complex32::from(filler))).unwrap();
    scan.mask = Some(mask.copy().unwrap());
    scan
}

/// Checks that `reconstruct` gives the same with NaN outside the mask as with 0.
fn check_nan_is_hidden(
    scan: &Acquisition,
    mask: &NDArray<u32>,
    reconstruct: impl Fn(Acquisition) -> NDArray<Complex32>,
) {
    let expected = wide(&reconstruct(filled(scan, mask, 0.0)));
    assert!(norm(&expected) > 0.0);
    assert_close(&reconstruct(filled(scan, mask, f32::NAN)), &expected, 1e-6, &scan.axes);
}

/// The image of `scan` by `method`, after three iterations at most.
fn run(method: Method, scan: Acquisition) -> NDArray<Complex32> {
    let mut reconstruction = Reconstruction::default().method(method);
    if method.is_iterative() {
        reconstruction = reconstruction.iterations(3);
    }
    reconstruction.run(scan).unwrap().values
}

/// A mask for `scan` that is 0 at the indices of `axis` for which `is_hidden`.
fn mask_along(scan: &Acquisition, axis: Axis, is_hidden: fn(usize) -> bool) -> NDArray<u32> {
    let axis = scan.axes.position(axis).unwrap();
    let mut shape = vec![1; scan.kspace.rank()];
    shape[axis] = scan.kspace.shape()[axis];
    NDArray::from_fn(shape, |i| u32::from(!is_hidden(i[axis]))).unwrap()
}

#[test]
fn nan_outside_a_mask_is_no_data_for_any_method() {
    let cartesian = Phantom::new(&[16, 16]).unwrap().coils(3);
    let radial = cartesian.clone().trajectory(Trajectory::radial([16, 16], 12, 32));
    for (phantom, axis) in [(cartesian, Axis::Y), (radial, Axis::Shot)] {
        let simulation = phantom.simulate().unwrap();
        let mask = mask_along(&simulation.acquisition, axis, |index| index == 1);
        let scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
        for device in both_back_ends() {
            for method in [Method::Rss, Method::Combine, Method::Sense, Method::CompressedSensing] {
                check_nan_is_hidden(&scan, &mask, |scan| run(method, scan.on(&device)));
            }
        }
    }
}

#[test]
fn nan_outside_a_mask_reaches_neither_the_maps_nor_the_scale_nor_other_coils() {
    let simulation = Phantom::new(&[32, 32]).unwrap().coils(3).sampling(Sampling::Full).simulate().unwrap();
    let scan = simulation.acquisition;
    let one_line = mask_along(&scan, Axis::Y, |index| index == 6);
    check_nan_is_hidden(&scan, &one_line, |scan| run(Method::CompressedSensing, scan));
    check_nan_is_hidden(&scan, &one_line, |scan| run(Method::Rss, scan.compress_coils(2).unwrap()));

    let mut scan = scan.with_maps(simulation.maps).unwrap();
    let all_of_the_centre = mask_along(&scan, Axis::Y, |index| (2..30).contains(&index));
    check_nan_is_hidden(&scan, &all_of_the_centre, |scan| run(Method::CompressedSensing, scan));

    // Noise samples switch on prewhitening, which mixes the coils.
    scan.noise = Some(random_complex([3, 50], 1));
    let one_coil = mask_along(&scan, Axis::Coil, |coil| coil == 1);
    check_nan_is_hidden(&scan, &one_coil, |scan| run(Method::Rss, scan));
}
