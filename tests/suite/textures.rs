//! Arrays as textures: how their axes map, and what no texture can hold.

use larmor::ops::{Kernel, Sampler};
use larmor::{Device, Element, NDArray, Order, SyncSource, TextureKind, interop, io};

use crate::support::*;

/// Fills the buffer of `array` with zeros behind larmor's back, so that it cannot still hold the answer.
///
/// An array that spans several buffers cannot be lent, and is left as it is.
fn clear_buffer<T: Element>(array: &NDArray<T>, device: &Device) {
    let Ok(buffer) = interop::lend_buffer(array) else { return };
    let (driver, queue) = interop::wgpu_device(device).unwrap();
    let mut encoder = driver.create_command_encoder(&Default::default());
    encoder.clear_buffer(&buffer, 0, None);
    queue.submit([encoder.finish()]);
}

/// Takes an array through each kind of texture and back, with the texture as its only current copy in between.
fn round_trip<T: Element>(element: impl Fn(usize) -> T) {
    let values: Vec<T> = (0..3 * 5 * 369).map(element).collect();
    let texture_sizes = [
        (TextureKind::D1, [5535, 1, 1]),
        (TextureKind::D2, [369, 15, 1]),
        (TextureKind::D2Array, [369, 5, 3]),
        (TextureKind::D3, [369, 5, 3]),
    ];
    for device in [gpu(), cramped_gpu()] {
        for (kind, expected_size) in texture_sizes {
            let mut array = NDArray::from_vec([3, 5, 369], values.clone()).unwrap().on(&device);
            array.upload_texture(kind).unwrap();
            clear_buffer(&array, &device);

            // Lending the texture to write makes the other copies stale.
            let size = interop::lend_texture_mut(&mut array, kind).unwrap().size();
            assert_eq!([size.width, size.height, size.depth_or_array_layers], expected_size);
            assert_refused(array.sync_from(SyncSource::Buffer), &["stale"]);

            array.sync_from(SyncSource::Texture).unwrap();
            assert_eq!(array.to_vec().unwrap(), values, "{kind:?} of {}", T::DTYPE);
        }
    }
}

#[test]
fn every_kind_holds_every_type_at_an_awkward_width() {
    round_trip(|i| i as f32 - 0.5);
    round_trip(|i| larmor::Complex32::new(i as f32, -1.0 / (1 + i) as f32));
    round_trip(|i| u32::MAX - i as u32);
    round_trip(|i| 100 - i as i32);
}

#[test]
fn x_runs_along_the_fastest_axis_and_a_texture_result_saves() {
    let fill = Kernel::new(
        &gpu(),
        "@group(0) @binding(0) var image: texture_storage_3d<r32sint, write>;
         @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
             textureStore(image, id, vec4(i32(id.x + 10u * id.y + 100u * id.z)));
         }",
    )
    .unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (order, extent, expected) in [(Order::RowMajor, [4, 3, 2], 123), (Order::ColumnMajor, [2, 3, 4], 321)] {
        let mut image = NDArray::<i32>::zeros(([2, 3, 4], order)).unwrap();
        fill.launch().write("image", &mut image).run(extent).unwrap();
        io::save(folder.path().join("a.npy"), &image).unwrap();
        assert_eq!(io::load::<i32>(folder.path().join("a.npy")).unwrap().host().unwrap()[[1, 2, 3]], expected);
    }
}

#[test]
fn a_sampler_in_a_kernel_filters() {
    let midpoint = Kernel::new(
        &gpu(),
        "@group(0) @binding(0) var image: texture_2d<f32>; @group(0) @binding(1) var units: sampler;
         @group(0) @binding(2) var<storage, read_write> out: array<f32>;
         @compute @workgroup_size(1) fn main() { out[0] = textureSampleLevel(image, units, vec2(0.5), 0.0).x; }",
    )
    .unwrap();
    let image = NDArray::from_vec([2, 2], vec![0.0f32, 2.0, 4.0, 10.0]).unwrap();
    let mut out = NDArray::<f32>::zeros(1).unwrap();
    midpoint.launch().read("image", &image).sampler("units", Sampler::linear()).write("out", &mut out).run(1).unwrap();
    assert_eq!(out.item().unwrap(), 4.0);
}

#[test]
fn what_no_texture_can_hold_is_refused_with_the_reason() {
    let array = NDArray::<f32>::zeros([2, 1 << 20]).unwrap().on(&gpu());
    assert_refused(array.upload_texture(TextureKind::D2), &["width", "1048576", "limit"]);
    assert_refused(array.view().slice(1, ..8).unwrap().upload_texture(TextureKind::D2), &["whole array"]);
    assert_refused(NDArray::<u8>::zeros(4).unwrap().on(&gpu()).upload_texture(TextureKind::D1), &["u8"]);
}
