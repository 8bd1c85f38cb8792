use larmor::mri::{self, AxisNames, Phantom, Sampling};
use larmor::ndarray::Axis;

use crate::support::reference::{dft, rss};
use crate::support::*;

#[test]
fn direct_methods_match_their_definitions() {
    let axes: AxisNames = "time,y,coil,x".parse().unwrap();
    for device in all_devices() {
        let kspace = || random_complex([2, 15, 3, 22], 1).on(&device);
        let coil_images = dft(wide(&kspace()), &[1, 3], true, true);
        assert_close(&mri::rss(kspace(), &axes).unwrap(), &rss(&coil_images, 2).insert_axis(Axis(2)), 2e-6, "rss");
        let maps = random_complex([15, 3, 22], 2);
        let expected = (&coil_images * wide(&maps).mapv(|x| x.conj())).sum_axis(Axis(2)).insert_axis(Axis(2));
        assert_close(&mri::combine(kspace(), &maps, &axes).unwrap(), &expected, 2e-6, "maps without time");
        let maps = maps.insert_axis(0).unwrap();
        assert_close(&mri::combine(kspace(), &maps, &axes).unwrap(), &expected, 2e-6, "maps with one frame");
    }
}

#[test]
fn maps_never_broadcast_over_space_or_coils() {
    let combine =
        |maps: &[usize]| mri::combine(random_complex([4, 6, 5], 1), &random_complex(maps, 2), &"coil,y,x".parse()?);
    assert_refused(combine(&[1, 6, 5]), &["'coil'", "length 1", "4"]);
    assert_refused(combine(&[4, 5, 6]), &["'y'", "[4, 5, 6]", "[4, 6, 5]"]);
    assert_refused(combine(&[6, 5]), &["do not fit"]);
    assert_refused(combine(&[4, 6, 5, 2]), &["more axes"]);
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
        assert_close(&scan.kspace, &dft(&maps * &truth, &[0, 1, 2], false, true), 2e-6, "k-space");
        assert!(rss(&maps, 3).iter().all(|total| (total.re - 1.0).abs() < 1e-6));
        assert!((0.85..1.1).contains(&truth.iter().map(|x| x.norm()).fold(0.0, f64::max)));
        assert_ne!(truth.index_axis(Axis(4), 1), truth.index_axis(Axis(4), 3));
    }
}

#[test]
fn a_phantom_has_the_noise_and_sampling_asked_for() {
    let phantom = Phantom::new(&[64, 128]).unwrap().coils(2).frames(2);
    let kspace = |phantom: Phantom| wide(&phantom.simulate().unwrap().kspace);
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
