use larmor::device::Options;
use larmor::ops::Fft;
use larmor::{Complex32, Complex64, Error, NDArray, TextureKind, interop};

use crate::support::*;

#[test]
fn pools_and_caches_are_bounded_visible_and_clearable() {
    let gpu = open_gpu(Options::default().pool_bytes(20_000).memory_budget(1 << 20));
    let kept = random_complex([16, 16], 1).on(&gpu).fft(&[1]).unwrap();
    (1..30).for_each(|size| NDArray::<f32>::zeros(100 * size).unwrap().on(&gpu).upload().unwrap());
    let memory = gpu.memory();
    assert!((1..=20_000).contains(&memory.pooled_bytes), "{memory:?}");
    assert_eq!((memory.plans, memory.pipelines, memory.budget_bytes), (1, 1, Some(1 << 20)));
    gpu.clear_caches();
    let memory = gpu.memory();
    assert_eq!((memory.plans, memory.pipelines, memory.pooled_bytes, memory.used_bytes), (0, 0, 0, 2048));
    assert_close(&kept.ifft(&[1]).unwrap(), &wide(&random_complex([16, 16], 1)), 2e-6, "after clearing");

    (2..300).for_each(|lines| drop(NDArray::<Complex32>::zeros([lines, 2]).unwrap().on(&gpu).fft(&[1]).unwrap()));
    assert_eq!(gpu.memory().plans, 256);
}

#[test]
fn textures_count_against_the_budget() {
    let gpu = open_gpu(Options::default().memory_budget(50_000));
    let large = NDArray::full([100, 100], 1.0f32).unwrap().on(&gpu);
    assert_refused(large.upload_texture(TextureKind::D2), &["out of memory", "40000"]);
    drop(large);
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
    let (finished, fetched) = ((&input + 1.0).eval().unwrap(), (&input + 2.0).eval().unwrap());
    fetched.host().unwrap();
    let queued = (&input + 3.0).eval().unwrap();
    interop::wgpu_device(&gpu).unwrap().0.destroy();

    for lost in [&finished, &queued] {
        assert!(matches!(lost.to_vec(), Err(Error::DeviceLost { .. })), "{:?}", lost.to_vec());
        assert!(lost.to_string().contains("is lost"));
    }
    assert!(matches!(input.update(|x| x * 2.0), Err(Error::DeviceLost { .. })));
    assert_eq!((input.to_vec().unwrap(), fetched.to_vec().unwrap()), (vec![1.0; 4], vec![3.0; 4]));
    assert_eq!(fetched.on(&larmor::Device::cpu()).sum(..).item().unwrap(), 12.0);
}

/// lavapipe's bindings end at 128 MiB; other adapters are lowered to that.
#[test]
fn two_hundred_megabytes_pass_through_expressions_and_ffts() {
    let gpu = open_gpu(Options::default().binding_bytes(128 << 20));
    let (frames, side) = (384, 256);
    // A separable array, whose transform is the product of the transforms of its factors.
    let factors = [vec![frames, 1, 1], vec![1, side, 1], vec![1, 1, side]]
        .map(|shape| random_complex(&shape, shape.len() as u64 + shape[1] as u64));
    let [a, b, c] = &factors;
    let mut array = (a * b * c).eval().unwrap().on(&gpu);
    array.update(|x| x * Complex32::I).unwrap();
    Fft::forward(&[0, 1, 2]).centered().apply_in_place(&mut array).unwrap();
    let norm = f64::from(array.norm().item().unwrap());

    let [a, b, c] = [0, 1, 2]
        .map(|axis| reference::dft(wide(&factors[axis]), &[axis], false, true).into_iter().collect::<Vec<_>>());
    let expected =
        a.iter().flat_map(|a| b.iter().map(move |b| a * b * Complex64::I)).flat_map(|ab| c.iter().map(move |c| ab * c));
    let pairs = array.host().unwrap().iter().zip(expected);
    let (error, energy) =
        pairs.fold((0.0, 0.0), |(error, energy), (x, y)| (error + (x.wide() - y).norm_sqr(), energy + y.norm_sqr()));
    assert!((error / energy).sqrt() < 2e-6 && (norm / f64::sqrt(energy) - 1.0).abs() < 2e-6);
    assert_eq!((gpu.counters().uploads, gpu.counters().bytes_uploaded), (1, 201_326_592));
}
