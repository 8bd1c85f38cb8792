use larmor::mri::{Acquisition, CoilMatrix, Espirit, Method, Phantom, Reconstruction, Sampling, Simulation};
use larmor::ndarray::{Array2, ArrayD, Axis, Ix2, Slice};
use larmor::ops::{Random, Trajectory};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::reference::{dft, rss};
use crate::support::*;

/// Along axis 3.
const COILS: Axis = Axis(3);

fn coil_images(scan: &Simulation) -> ArrayD<Complex64> {
    wide(&scan.maps) * wide(&scan.truth)
}

/// What is left of `images` outside the span of `maps`, whose sets are along the last axis, relative to their norm.
fn outside_span(images: &ArrayD<Complex64>, maps: &ArrayD<Complex64>) -> f64 {
    let mut rest = images.clone();
    for set in maps.axis_iter(Axis(maps.ndim() - 1)) {
        let weights = (&set.mapv(|x| x.conj()) * images).sum_axis(COILS).insert_axis(COILS);
        rest = rest - &set * &weights;
    }
    norm(&rest) / norm(images)
}

#[test]
fn espirit_finds_the_coils_of_images_volumes_series_and_spokes() {
    let phantom = |size: &[usize]| Phantom::new(size).unwrap().coils(5).noise(0.001);
    let cases = [
        ("odd image", phantom(&[75, 81]).sampling(Sampling::Regular(3))),
        ("volume", phantom(&[30, 33, 26]).coils(4)),
        ("series with no whole centre in any frame", phantom(&[48, 40]).frames(4)),
        ("spokes", phantom(&[48, 48]).trajectory(Trajectory::radial([48, 48], 40, 96))),
    ];
    for ((name, phantom), device) in cases.iter().flat_map(|case| both_back_ends().map(|device| (case, device))) {
        let mut scan = phantom.simulate().unwrap();
        let images = coil_images(&scan).slice_axis(Axis(4), Slice::from(..1)).to_owned();
        if scan.truth.shape()[4] > 1 {
            let first = scan.acquisition.kspace.view().slice(4, ..1).unwrap().copy().unwrap();
            scan.acquisition.kspace.assign(&first).unwrap();
            scan.acquisition.mask = Some(NDArray::from_fn([1, 40, 1, 1, 4], |i| u32::from(i[1] % 4 == i[4])).unwrap());
        }
        let maps = wide(&Espirit::default().maps(&scan.acquisition.on(&device)).unwrap());
        assert_eq!(maps.shape(), scan.maps.shape(), "{name}");
        let left = outside_span(&images, &maps.clone().insert_axis(Axis(5)));
        assert!(left < 0.02, "{name} on {device}: {left}");
        assert!(rss(&maps, 3).iter().all(|size| size.re == 0.0 || (size.re - 1.0).abs() < 1e-4), "{name}");
        // Against the true maps, which are smooth, the phase turns little from one pixel of the head to the next.
        let phases = (wide(&scan.maps).mapv(|x| x.conj()) * &maps).sum_axis(COILS) * rss(&images, 3);
        let turns = &phases.slice_axis(Axis(0), Slice::from(1..))
            * &phases.slice_axis(Axis(0), Slice::from(..-1)).mapv(|x| x.conj());
        assert!(turns.iter().all(|turn| turn.norm() < 1e-3 || turn.arg().abs() < 0.7), "{name}");
    }
}

#[test]
fn a_second_set_of_maps_holds_what_is_folded_in() {
    let wide_images = coil_images(&Phantom::new(&[64, 80]).unwrap().simulate().unwrap());
    let mut folded = ArrayD::zeros(&[64, 56, 1, 8, 1][..]);
    wide_images.indexed_iter().for_each(|(i, x)| folded[[i[0], (i[1] + 44) % 56, 0, i[3], 0]] += x);
    let kspace = NDArray::from(dft(folded.clone(), &[0, 1], false, true)).cast::<Complex32>().eval().unwrap();
    let scan = Acquisition::new(kspace.insert_axis(5).unwrap(), "x,y,z,coil,time,map".parse().unwrap()).unwrap();
    let [one, two] =
        [1, 2].map(|sets| outside_span(&folded, &wide(&Espirit::default().sets(sets).maps(&scan).unwrap())));
    assert!(two < 0.02 && one > 4.0 * two, "{one} and {two}");
    let sense = Reconstruction::default().method(Method::Sense).espirit(Espirit::default().sets(2));
    let sizes = rss(&wide(&sense.run(scan).unwrap().values), 5).index_axis_move(COILS, 0);
    assert_close(&NDArray::from(sizes), &rss(&folded, 3), 0.01, "both images together");
}

#[test]
fn without_a_calibration_region_the_error_says_what_was_found() {
    let mut scan = Phantom::new(&[40, 40]).unwrap().simulate().unwrap().acquisition;
    scan.mask = Some(NDArray::from_fn([1, 40, 1, 1, 1], |i| u32::from(i[1] % 2 == 0 || i[1] == 21)).unwrap());
    assert_refused(Espirit::default().maps(&scan), &["24 x 3 x 1", "at least 6"]);
    scan.mask = Some(NDArray::from_fn([1, 40, 1, 1, 1], |i| i[1] as u32 % 2).unwrap());
    assert_refused(Espirit::default().sets(2).maps(&scan), &["'map' axis"]);
    assert_refused(Reconstruction::default().run(scan), &["centre itself"]);
}

fn covariance(samples: &NDArray<Complex32>) -> Array2<Complex64> {
    let samples = wide(samples).into_dimensionality::<Ix2>().unwrap();
    samples.dot(&samples.t().mapv(|x| x.conj()))
}

#[test]
fn whitening_makes_noise_uncorrelated_and_lowers_it_in_the_image() {
    let mixture = (&random_complex([6, 6], 1) * 0.01).eval().unwrap();
    let noise = |seed, count| mixture.matmul(&Random::new(seed).normal::<Complex32>([6, count]).unwrap()).unwrap();
    let measured = noise(2, 2000);
    let whitened = CoilMatrix::whitening(&measured, 0).unwrap().apply(&measured, 0).unwrap();
    let expected = Array2::<Complex64>::eye(6) * covariance(&measured).diag().mean().unwrap();
    assert_close(&NDArray::from(covariance(&whitened).into_dyn()), &expected.into_dyn(), 1e-3, "covariance");
    assert_refused(CoilMatrix::whitening(&noise(2, 5), 0), &["5 noise samples", "6 coils"]);

    for method in [Method::Combine, Method::Sense] {
        let [plain, whitened] = [false, true].map(|whitens| {
            let Simulation { mut acquisition, maps, truth, .. } =
                Phantom::new(&[32, 30]).unwrap().coils(6).simulate().unwrap();
            let added = noise(3, 32 * 30).permute(&[1, 0]).unwrap();
            let added = NDArray::from_vec([32, 30, 1, 6, 1], added.to_vec().unwrap()).unwrap();
            acquisition.kspace.update(|kspace| kspace + &added).unwrap();
            acquisition.noise = Some(noise(2, 2000));
            let image =
                Reconstruction::default().method(method).whiten(whitens).run(acquisition.with_maps(maps).unwrap());
            norm(&(wide(&image.unwrap().values) - wide(&truth)))
        });
        assert!(whitened < 0.7 * plain, "{method}: {whitened} against {plain}");
    }
}

#[test]
fn compression_keeps_data_that_fewer_coils_can_hold() {
    let kspace = random_complex([7, 3], 1).matmul(&random_complex([3, 120], 2)).unwrap().reshape([7, 12, 10]).unwrap();
    let expected = rss(&wide(&kspace), 0);
    for device in both_back_ends() {
        let scan = Acquisition::new(kspace.copy().unwrap().on(&device), "coil,y,x".parse().unwrap()).unwrap();
        let compressed = scan.compress_coils(3).unwrap().kspace;
        assert_eq!(compressed.shape(), [3, 12, 10]);
        assert_close(&NDArray::from(rss(&wide(&compressed), 0)), &expected, 1e-5, device);
    }
    assert_refused(CoilMatrix::compression(&kspace, 0, 8), &["7 coils", "8"]);
}
