use larmor::ops::Random;
use larmor::{Complex32, Complex64};

use crate::support::*;

#[test]
fn a_seed_gives_the_same_values_on_every_device_without_an_upload() {
    let gpu = fresh_gpu();
    let [mut host, mut device] = [Random::new(1 << 40 | 5), Random::new(1 << 40 | 5).on(&gpu)];
    let first = host.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap();
    assert_eq!(device.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
    assert_close(&device.normal::<f32>(5000).unwrap(), &wide(&host.normal::<f32>(5000).unwrap()), 1e-6, "real");
    assert_close(
        &device.normal::<Complex32>(5000).unwrap(),
        &wide(&host.normal::<Complex32>(5000).unwrap()),
        1e-6,
        "complex",
    );
    assert_eq!(gpu.counters().uploads, 0);
    assert_ne!(host.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
    assert_ne!(Random::new(5).uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
}

#[test]
fn the_distributions_have_their_moments() {
    let mut random = Random::new(3);
    let moments = |values: larmor::ndarray::ArrayD<Complex64>| {
        [1, 2, 4].map(|power| values.mapv(|x| x.re.powi(power)).mean().unwrap())
    };
    let cases = [
        (moments(wide(&random.uniform::<f32>(400_000).unwrap())), [0.5, 1.0 / 3.0, 0.2]),
        (moments(wide(&random.uniform::<f64>(400_000).unwrap())), [0.5, 1.0 / 3.0, 0.2]),
        (moments(wide(&random.normal::<f64>(400_000).unwrap())), [0.0, 1.0, 3.0]),
        (moments(wide(&random.normal::<Complex32>(400_000).unwrap())), [0.0, 0.5, 0.75]),
    ];
    for (found, expected) in cases {
        // About five standard errors.
        assert!(
            found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.005 + 0.02 * b),
            "{found:?} against {expected:?}"
        );
    }
}
