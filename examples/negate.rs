//! Negates an image with a kernel of your own, once in its buffer and once from one texture to another.
//!
//! `cargo run --release --example negate`
//!
//! Each kernel is WGSL for a GPU and a Rust function for the CPU, so the program runs with or without a GPU.

use larmor::ops::{CpuLaunch, Kernel};
use larmor::{Device, NDArray, Result};

/// Works in place, with one invocation for each element. larmor supplies `invocation_index`.
const BY_BUFFER: &str = "
    @group(0) @binding(0) var<storage, read_write> image: array<f32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let i = invocation_index(id);
        if i < arrayLength(&image) { image[i] = 1.0 - image[i]; }
    }";

/// The CPU side of `BY_BUFFER`, whose pixels `for_each` shares among all threads.
fn negate_in_place(launch: &CpuLaunch) -> Result<()> {
    launch.for_each("image", |_, pixel: &mut f32| *pixel = 1.0 - *pixel)
}

/// Works on a grid of invocations. larmor sees from the declarations that it must bind the arrays as textures.
const BY_TEXTURE: &str = "
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var negative: texture_storage_2d<r32float, write>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if all(id.xy < textureDimensions(image)) { textureStore(negative, id.xy, 1.0 - textureLoad(image, id.xy, 0)); }
    }";

/// The CPU side of `BY_TEXTURE`. There, a texture is an array like any other.
fn negate_into(launch: &CpuLaunch) -> Result<()> {
    let image = launch.read::<f32>("image")?;
    launch.write::<f32>("negative")?.assign(1.0 - image)
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let height = 3;
    let width = 5;
    let mut image = NDArray::from_fn([height, width], |index| (index[0] * index[1]) as f32 / 8.0)?;

    // Arrays are given by their names in the kernel. They go to a GPU, and come back for printing, by themselves.
    let by_buffer = Kernel::with_cpu_side(&device, BY_BUFFER, negate_in_place)?;
    by_buffer.launch().write("image", &mut image).run(height * width)?;
    println!("negated in its buffer, on {device}:\n{image:.3}");

    let by_texture = Kernel::with_cpu_side(&device, BY_TEXTURE, negate_into)?;
    let mut restored = NDArray::<f32>::zeros_like(&image)?;
    by_texture.launch().read("image", &image).write("negative", &mut restored).run([width, height])?;
    println!("and again through textures:\n{restored:.3}");
    Ok(())
}
