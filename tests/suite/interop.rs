//! Sharing a device and buffers with an application that uses wgpu itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use larmor::ops::Sampler;
use larmor::{Error, NDArray, interop, wgpu};

use crate::support::reference::centered_dft;
use crate::support::*;

#[test]
fn an_adopted_device_computes_and_keeps_its_owners_callbacks() {
    let (device, queue) = applications_device(wgpu::Features::empty());
    let errors = Arc::new(AtomicUsize::new(0));
    let callbacks_errors = errors.clone();
    device.on_uncaptured_error(Arc::new(move |_| {
        callbacks_errors.fetch_add(1, Ordering::Relaxed);
    }));
    let gpu = adopt_gpu(device.clone(), queue);

    let data = random_complex([640, 24], 1).on(&gpu);
    let spectrum = data.fft_centered(&[0, 1]).unwrap();
    assert_close(&spectrum, &centered_dft(wide(&data), &[0, 1]), 2e-6, "adopted");
    assert_refused(Sampler::hardware_linear().resize(&data, &[0, 1], &[4, 4]), &["cannot filter"]);

    // The application's own mistake, a buffer with no use, reaches its callback.
    let usage = wgpu::BufferUsages::empty();
    let _invalid =
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false });
    assert_eq!(errors.load(Ordering::Relaxed), 1);

    // larmor's errors do not.
    let unread = (&spectrum * 2.0).eval().unwrap();
    device.destroy();
    assert!(matches!(unread.to_vec(), Err(Error::DeviceLost { .. })));
    assert_eq!(errors.load(Ordering::Relaxed), 1);
}

#[test]
fn a_lent_buffer_is_current_takes_writes_and_is_never_reused() {
    let gpu = fresh_gpu();
    let (device, queue) = interop::wgpu_device(&gpu).unwrap();
    let source = (&NDArray::full(64, 1u32).unwrap().on(&gpu) + 6).eval().unwrap();
    let mut target = NDArray::full(64, 0u32).unwrap().on(&gpu);
    let source_buffer = interop::lend_buffer(&source).unwrap();
    let target_buffer = interop::lend_buffer_mut(&mut target).unwrap();

    // If the source's buffer went back to the pool, one of these arrays would overwrite it.
    drop(source);
    let mut others = Vec::new();
    for _ in 0..3 {
        others.push((&NDArray::<u32>::zeros(64).unwrap().on(&gpu) + 9).eval().unwrap());
    }
    gpu.finish().unwrap();

    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&source_buffer, 0, &target_buffer, 0, 256);
    queue.submit([encoder.finish()]);
    assert_eq!(target.to_vec().unwrap(), [7; 64]);

    assert_refused(interop::lend_buffer(&target.view().slice(0, 1..).unwrap()), &["whole array"]);
    assert_refused(interop::lend_buffer(&random_real(3, 1)), &["needs a GPU"]);
}
