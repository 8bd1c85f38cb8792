use std::ops::ControlFlow;

use larmor::mri::{Acquisition, Method, Phantom, Reconstruction, Sampling, Simulation};
use larmor::ops::{Trajectory, stack};
use larmor::solve::Solver;
use larmor::{Device, NDArray};

use crate::support::*;

fn phantom(size: &[usize], acceleration: f64) -> Phantom {
    Phantom::new(size).unwrap().coils(4).noise(0.002).sampling(Sampling::VariableDensity(acceleration))
}

fn with_maps(phantom: &Phantom) -> Acquisition {
    let Simulation { acquisition, maps, .. } = phantom.simulate().unwrap();
    acquisition.with_maps(maps).unwrap()
}

fn regularised(regularisers: &str) -> Reconstruction {
    regularisers
        .split(' ')
        .map(|text| text.parse().unwrap())
        .fold(Reconstruction::default(), Reconstruction::regulariser)
}

/// Small scans of each kind, with regularisers that suit them.
fn cases() -> [(&'static str, Phantom, Reconstruction); 7] {
    let turning = Trajectory::golden_angle([32, 32], 6, 7, 64);
    [
        ("odd lines", phantom(&[45, 53], 2.5), regularised("wavelet")),
        ("a prime length", phantom(&[20, 37], 1.6), regularised("l2:0.0001")),
        ("points", phantom(&[42, 39], 1.0).sampling(Sampling::PoissonDisc(4.0)), regularised("tv wavelet:0.0005")),
        ("volume", phantom(&[9, 30, 27], 2.0).coils(8), regularised("wavelet:0.001")),
        ("series", phantom(&[32, 41], 4.0).frames(7), regularised("tv-time tv:0.001").solver(Solver::Nesta)),
        ("spokes", phantom(&[33, 33], 1.0).trajectory(Trajectory::radial([33, 33], 14, 66)), regularised("tv")),
        ("spokes in turn", phantom(&[32, 32], 1.0).frames(6).trajectory(turning), regularised("tv-time tv:0.001")),
    ]
}

#[test]
fn each_kind_of_scan_comes_out_far_better_than_zero_filled() {
    for (name, phantom, reconstruction) in cases() {
        let truth = wide(&phantom.simulate().unwrap().truth);
        let [direct, iterative] = [Reconstruction::default().method(Method::Combine), reconstruction]
            .map(|way| norm(&(wide(&way.run(with_maps(&phantom)).unwrap().values) - &truth)) / norm(&truth));
        assert!(iterative < 0.5 * direct, "{name}: {iterative} against {direct}");
    }
}

#[test]
fn a_gpu_follows_the_cpu_without_allocating_or_transferring() {
    let device = fresh_gpu();
    for (name, phantom, reconstruction) in cases() {
        let (reconstruction, mut counters) = (reconstruction.iterations(20), Vec::new());
        let on_gpu = reconstruction.run_with(with_maps(&phantom).on(&device), |_| {
            counters.push(device.counters());
            ControlFlow::Continue(())
        });
        assert_close(
            &on_gpu.unwrap().values,
            &wide(&reconstruction.run(with_maps(&phantom)).unwrap().values),
            1e-3,
            name,
        );
        let used = counters[19].since(&counters[9]);
        assert_eq!([used.allocations, used.compilations, used.uploads, used.downloads], [0, 0, 0, 1], "{name}");
    }
}

#[test]
fn the_units_of_the_data_change_only_the_scale_of_the_image() {
    for device in both_back_ends() {
        let image = |factor: f32, device: &Device| {
            let mut scan = phantom(&[40, 48], 2.0).simulate().unwrap().acquisition;
            scan.kspace.update(|kspace| kspace * factor).unwrap();
            Reconstruction::default().iterations(10).run(scan.on(device)).unwrap().values
        };
        let usual = wide(&image(1.0, &Device::cpu()));
        for factor in [1e14, 1e-14] {
            assert_close(&image(factor, &device), &(&usual * f64::from(factor)), 1e-3, factor);
        }
    }
}

#[test]
fn slices_share_one_scale_and_are_otherwise_solved_alone() {
    let scans = [1, 2].map(|seed| phantom(&[30, 40], 2.0).seed(seed).simulate().unwrap().acquisition);
    let dim = (&scans[1].kspace * 0.1).eval().unwrap();
    let both = Acquisition::new(stack(&[&scans[0].kspace, &dim], 0).unwrap(), "slice,x,y,z,coil,time".parse().unwrap())
        .unwrap();
    let peak = larmor::mri::Survey::of(&scans[0]).unwrap().peak();
    assert!((0.3..1.2).contains(&peak), "{peak}");
    let given = Reconstruction::default().regulariser("wavelet:0.003".parse().unwrap());
    let alone = given.clone().scale(peak).run(Acquisition::new(dim, scans[1].axes.clone()).unwrap()).unwrap();
    let together: NDArray<_> = given.run(both).unwrap().values;
    assert_close(&together.view().index_axis(0, 1).unwrap(), &wide(&alone.values), 1e-4, "the dim slice");
}

#[test]
fn the_strength_of_the_maps_changes_only_the_scale_of_the_image() {
    let image = |factor: f32| {
        let mut scan = with_maps(&phantom(&[30, 40], 2.0));
        scan.maps.as_mut().unwrap().update(|maps| maps * factor).unwrap();
        Reconstruction::default().iterations(20).run(scan).unwrap().values
    };
    assert_close(&image(1e-4), &(wide(&image(1.0)) * 1e4), 1e-4, "weak maps");
}

#[test]
fn one_undersampled_slice_decides_the_method_and_an_empty_one_stays_empty() {
    let scan = Phantom::new(&[30, 40]).unwrap().simulate().unwrap().acquisition;
    let masks = NDArray::from_fn([30, 1, 40, 1, 1, 1], |i| {
        u32::from(i[0] > 1 || i[0] == 1 && (i[2] % 2 == 0 || (14..26).contains(&i[2])))
    })
    .unwrap();
    let slices =
        Acquisition::new(scan.kspace.masked(&masks).eval().unwrap(), "slice,x,y,z,coil,time".parse().unwrap()).unwrap();
    assert!((0.6..0.7).contains(&larmor::mri::Survey::of(&slices).unwrap().sampled_fraction()));
    let image = Reconstruction::default().iterations(2).run(slices).unwrap().values;
    assert_eq!(image.rss(&[1, 2, 3, 4, 5]).greater(0.0).eval().unwrap().to_vec().unwrap()[..3], [0, 1, 1]);
}
