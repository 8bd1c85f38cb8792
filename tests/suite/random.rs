//! Random arrays: the same on every device, and with the right distributions.

use larmor::ops::Random;
use larmor::{Complex32, NDArray};

use crate::support::*;

#[test]
fn a_seed_gives_the_same_values_on_every_device_without_an_upload() {
    const SEED: u64 = 1 << 40 | 5;
    let gpu = fresh_gpu();
    let mut on_cpu = Random::new(SEED);
    let mut on_gpu = Random::new(SEED).on(&gpu);

    let first = on_cpu.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap();
    assert_eq!(on_gpu.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
    let real = wide(&on_cpu.normal::<f32>(5000).unwrap());
    assert_close(&on_gpu.normal::<f32>(5000).unwrap(), &real, 1e-6, "real");
    let complex = wide(&on_cpu.normal::<Complex32>(5000).unwrap());
    assert_close(&on_gpu.normal::<Complex32>(5000).unwrap(), &complex, 1e-6, "complex");
    assert_eq!(gpu.counters().uploads, 0);

    // A later array differs, and so does that of a seed with only the same low bits.
    assert_ne!(on_cpu.uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
    assert_ne!(Random::new(5).uniform::<Complex32>([30, 40]).unwrap().to_vec().unwrap(), first);
}

/// Checks the means of the first, second and fourth powers of the real parts of `values`.
#[track_caller]
fn assert_moments<T: Wide>(values: NDArray<T>, expected: [f64; 3]) {
    let values = wide(&values);
    for (power, expected) in [1, 2, 4].into_iter().zip(expected) {
        let found = values.mapv(|x| x.re.powi(power)).mean().unwrap();
        // About five standard errors.
        let tolerance = 0.005 + 0.02 * expected;
        assert!((found - expected).abs() < tolerance, "moment {power} is {found}, not {expected}");
    }
}

#[test]
fn the_distributions_have_their_moments() {
    const COUNT: usize = 400_000;
    let mut random = Random::new(3);
    assert_moments(random.uniform::<f32>(COUNT).unwrap(), [0.5, 1.0 / 3.0, 0.2]);
    assert_moments(random.uniform::<f64>(COUNT).unwrap(), [0.5, 1.0 / 3.0, 0.2]);
    assert_moments(random.normal::<f64>(COUNT).unwrap(), [0.0, 1.0, 3.0]);
    assert_moments(random.normal::<Complex32>(COUNT).unwrap(), [0.0, 0.5, 0.75]);
}
