//! A GPU's memory: its pool, caches and budget, the loss of the device, and arrays larger than a binding.

use larmor::device::Options;
use larmor::ops::Fft;
use larmor::{Complex32, Complex64, Error, NDArray, TextureKind, interop};

use crate::support::reference::centered_dft;
use crate::support::*;

#[test]
fn pools_and_caches_are_bounded_visible_and_clearable() {
    let gpu = open_gpu(Options::default().pool_bytes(20_000).memory_budget(1 << 20));
    let kept = random_complex([16, 16], 1).on(&gpu).fft(&[1]).unwrap();
    for size in 1..30 {
        NDArray::<f32>::zeros(100 * size).unwrap().on(&gpu).upload().unwrap();
    }
    let memory = gpu.memory();
    assert!((1..=20_000).contains(&memory.pooled_bytes), "{memory:?}");
    assert_eq!(memory.plans, 1);
    assert_eq!(memory.pipelines, 1);
    assert_eq!(memory.budget_bytes, Some(1 << 20));

    // Only the array that is kept remains.
    gpu.clear_caches();
    let memory = gpu.memory();
    assert_eq!(memory.plans, 0);
    assert_eq!(memory.pipelines, 0);
    assert_eq!(memory.pooled_bytes, 0);
    assert_eq!(memory.used_bytes, 2048);
    assert_close(&kept.ifft(&[1]).unwrap(), &wide(&random_complex([16, 16], 1)), 2e-6, "after clearing");

    // Each shape has its own plan, and the cache holds 256.
    for lines in 2..300 {
        NDArray::<Complex32>::zeros([lines, 2]).unwrap().on(&gpu).fft(&[1]).unwrap();
    }
    assert_eq!(gpu.memory().plans, 256);
}

#[test]
fn textures_count_against_the_budget() {
    let gpu = open_gpu(Options::default().memory_budget(50_000));
    let large = NDArray::full([100, 100], 1.0f32).unwrap().on(&gpu);
    assert_refused(large.upload_texture(TextureKind::D2), &["out of memory", "40000"]);
    drop(large);

    // The texture is filled from a buffer, so the array is on the device twice.
    let small = NDArray::full([50, 100], 1.0f32).unwrap().on(&gpu);
    small.upload_texture(TextureKind::D2).unwrap();
    assert_eq!(gpu.memory().used_bytes, 40_000);
    drop(small);
    assert_eq!(gpu.memory().used_bytes, 0);
}

#[test]
fn after_a_loss_only_what_the_host_has_can_be_read() {
    let gpu = fresh_gpu();
    let mut input = NDArray::full([4], 1.0f32).unwrap().on(&gpu);
    let finished = (&input + 1.0).eval().unwrap();
    let fetched = (&input + 2.0).eval().unwrap();
    fetched.host().unwrap();
    let queued = (&input + 3.0).eval().unwrap();
    let (driver, _queue) = interop::wgpu_device(&gpu).unwrap();
    driver.destroy();

    for lost in [&finished, &queued] {
        assert!(matches!(lost.to_vec(), Err(Error::DeviceLost { .. })), "{:?}", lost.to_vec());
        assert!(lost.to_string().contains("is lost"));
    }
    assert!(matches!(input.update(|x| x * 2.0), Err(Error::DeviceLost { .. })));

    assert_eq!(input.to_vec().unwrap(), [1.0; 4]);
    assert_eq!(fetched.to_vec().unwrap(), [3.0; 4]);
    assert_eq!(fetched.on(&larmor::Device::cpu()).sum(..).item().unwrap(), 12.0);
}

/// lavapipe's bindings end at 128 MiB; other adapters are lowered to that.
#[test]
fn two_hundred_megabytes_pass_through_expressions_and_ffts() {
    let gpu = open_gpu(Options::default().binding_bytes(128 << 20));

    // A separable array, whose transform is the product of the transforms of its factors.
    let by_frame = random_complex([384, 1, 1], 4);
    let by_row = random_complex([1, 256, 1], 259);
    let by_column = random_complex([1, 1, 256], 4);
    let mut array = (&by_frame * &by_row * &by_column).eval().unwrap().on(&gpu);

    array.update(|x| x * Complex32::I).unwrap();
    Fft::forward(&[0, 1, 2]).centered().apply_in_place(&mut array).unwrap();
    let norm = f64::from(array.norm().item().unwrap());

    // The expected array is never made, since in double precision it would take twice as much.
    let spectrum = |factor, axis| Vec::from_iter(centered_dft(wide(factor), &[axis]));
    let frame_spectrum = spectrum(&by_frame, 0);
    let row_spectrum = spectrum(&by_row, 1);
    let column_spectrum = spectrum(&by_column, 2);
    let mut found = array.host().unwrap().iter();
    let mut squared_error = 0.0;
    let mut energy = 0.0;
    for frame in &frame_spectrum {
        for row in &row_spectrum {
            for column in &column_spectrum {
                let expected = frame * row * Complex64::I * column;
                squared_error += (found.next().unwrap().wide() - expected).norm_sqr();
                energy += expected.norm_sqr();
            }
        }
    }
    assert!(f64::sqrt(squared_error / energy) < 2e-6);
    assert!((norm / f64::sqrt(energy) - 1.0).abs() < 2e-6);
    assert_eq!(gpu.counters().uploads, 1);
    assert_eq!(gpu.counters().bytes_uploaded, 384 * 256 * 256 * 8);
}
