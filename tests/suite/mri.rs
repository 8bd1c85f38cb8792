use larmor::mri::{Acquisition, AxisNames, Method, Phantom, Reconstruction, Sampling};
use larmor::ndarray::Axis;

use crate::support::reference::{dft, rss};
use crate::support::*;

#[test]
fn direct_methods_match_their_definitions() {
    for device in all_devices() {
        let kspace = || random_complex([2, 15, 3, 22], 1).on(&device);
        let scan = || Acquisition::new(kspace(), "time,y,coil,x".parse().unwrap()).unwrap();
        let image = |scan| Reconstruction::default().run(scan).unwrap().values;
        let coil_images = dft(wide(&kspace()), &[1, 3], true, true);
        assert_close(&image(scan()), &rss(&coil_images, 2).insert_axis(Axis(2)), 2e-6, "rss");
        let maps = random_complex([15, 3, 22], 2);
        let expected = (&coil_images * wide(&maps).mapv(|x| x.conj())).sum_axis(Axis(2)).insert_axis(Axis(2));
        assert_close(&image(scan().with_maps(maps.copy().unwrap()).unwrap()), &expected, 2e-6, "maps without time");
        let maps = maps.insert_axis(0).unwrap();
        assert_close(&image(scan().with_maps(maps).unwrap()), &expected, 2e-6, "maps with one frame");
        assert_eq!(wide(&scan().coil(2).unwrap()), wide(&kspace()).index_axis(Axis(2), 2));
        assert_eq!(wide(&scan().frame(1).unwrap()), wide(&kspace()).index_axis(Axis(0), 1));
    }
}

#[test]
fn what_does_not_fit_a_scan_is_refused() {
    let scan = || Acquisition::new(random_complex([4, 6, 5], 1), "coil,y,x".parse().unwrap()).unwrap();
    let with_maps = |maps: &[usize]| scan().with_maps(random_complex(maps, 2));
    assert_refused(with_maps(&[1, 6, 5]), &["'coil'", "length 1", "4"]);
    assert_refused(with_maps(&[4, 5, 6]), &["'y'", "[4, 5, 6]", "[4, 6, 5]"]);
    assert_refused(with_maps(&[6, 5]), &["do not fit"]);
    assert_refused(with_maps(&[4, 6, 5, 2]), &["more axes"]);
    let with = |method, regulariser: &str| {
        Reconstruction::default().method(method).regulariser(regulariser.parse()?).run(scan())
    };
    assert_refused(with(Method::Rss, "l2"), &["rss is direct"]);
    assert_refused(with(Method::Sense, "wavelet"), &["only l2"]);
    assert_refused(with(Method::CompressedSensing, "tv-time"), &["needs a series", "one frame"]);
    assert_refused(with(Method::CompressedSensing, "tv:-1"), &["0 or more"]);
}

#[test]
fn likely_axes_follow_each_tools_habit() {
    let cases: [(&[usize], &str); 5] = [
        (&[8, 230, 180], "coil,y,x"),
        (&[256, 256, 8], "x,y,coil"),
        (&[160, 160, 8, 20], "x,y,coil,time"),
        (&[20, 8, 160, 160], "time,coil,y,x"),
        (&[8, 96, 128, 128], "coil,z,y,x"),
    ];
    cases.into_iter().for_each(|(shape, names)| assert_eq!(AxisNames::likely(shape).to_string(), names));
}

#[test]
fn a_phantom_is_the_transform_of_its_maps_and_truth() {
    for device in both_back_ends() {
        let scan = Phantom::new(&[21, 16, 6]).unwrap().coils(3).frames(4).on(&device).simulate().unwrap();
        let (maps, truth) = (wide(&scan.maps), wide(&scan.truth));
        assert_close(&scan.acquisition.kspace, &dft(&maps * &truth, &[0, 1, 2], false, true), 2e-6, "k-space");
        assert!(rss(&maps, 3).iter().all(|total| (total.re - 1.0).abs() < 1e-6));
        assert!((0.85..1.1).contains(&truth.iter().map(|x| x.norm()).fold(0.0, f64::max)));
        assert_ne!(truth.index_axis(Axis(4), 1), truth.index_axis(Axis(4), 3));
    }
}

#[test]
fn a_phantom_has_the_noise_and_sampling_asked_for() {
    let phantom = Phantom::new(&[64, 128]).unwrap().coils(2).frames(2);
    let kspace = |phantom: Phantom| wide(&phantom.simulate().unwrap().acquisition.kspace);
    let noise = kspace(phantom.clone().noise(0.01)) - kspace(phantom.clone());
    assert!((noise.mapv(|x| x.norm_sqr()).mean().unwrap().sqrt() / 0.01 - 1.0).abs() < 0.02);

    let lines = |sampling, seed, frame| -> Vec<usize> {
        let data = kspace(phantom.clone().noise(0.01).sampling(sampling).seed(seed));
        (0..128).filter(|&y| data[[5, y, 0, 1, frame]].norm() > 0.0).collect()
    };
    assert_eq!(
        lines(Sampling::Regular(4), 0, 1),
        (0..128).filter(|y| y % 4 == 1 || (52..76).contains(y)).collect::<Vec<_>>()
    );
    let random = |seed, frame| lines(Sampling::VariableDensity(4.0), seed, frame);
    assert_eq!((random(1, 0).len(), random(1, 0)), (32, random(1, 0)));
    assert!(
        random(1, 0) != random(2, 0) && random(1, 0) != random(1, 1) && (56..72).all(|y| random(1, 0).contains(&y))
    );
    assert_refused(phantom.sampling(Sampling::Regular(0)).simulate(), &["acceleration"]);
}

#[test]
fn a_poisson_disc_has_its_acceleration_a_whole_centre_and_no_neighbours_at_the_edge() {
    let mask = Sampling::PoissonDisc(6.0).mask([90, 70], 2, 1).unwrap();
    let host = mask.host().unwrap();
    let taken = |frame| -> Vec<[usize; 2]> {
        (0..90 * 70).map(|i| [i / 70, i % 70]).filter(|&[y, z]| host[[y, z, frame]] == 1).collect()
    };
    assert!(taken(0).len().abs_diff(1050) < 20 && taken(0) != taken(1));
    assert!((37..53).all(|y| (27..43).all(|z| host[[y, z, 1]] == 1)));
    let outer: Vec<_> = taken(0).into_iter().filter(|point| point[0] < 10).collect();
    let apart = |a: &[usize; 2], b: &[usize; 2]| a == b || a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])) > 1;
    assert!(outer.len() > 20 && outer.iter().all(|a| outer.iter().all(|b| apart(a, b))));
}
