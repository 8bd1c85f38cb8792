//! Negates an image with a GPU kernel of your own, once in its buffer and once from one texture to another.
//!
//! `cargo run --release --example negate`
//!
//! It needs a GPU, for which a software driver such as lavapipe will do.

use larmor::ops::Kernel;
use larmor::{Device, NDArray, Result};

/// Works in place, with one invocation for each element. larmor supplies `invocation_index`.
const BY_BUFFER: &str = "
    @group(0) @binding(0) var<storage, read_write> image: array<f32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let i = invocation_index(id);
        if i < arrayLength(&image) { image[i] = 1.0 - image[i]; }
    }";

/// Works on a grid of invocations. larmor sees from the declarations that it must bind the arrays as textures.
const BY_TEXTURE: &str = "
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var negative: texture_storage_2d<r32float, write>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if all(id.xy < textureDimensions(image)) { textureStore(negative, id.xy, 1.0 - textureLoad(image, id.xy, 0)); }
    }";

fn main() -> Result<()> {
    let gpu = Device::gpu()?;
    let height = 3;
    let width = 5;
    let mut image = NDArray::from_fn([height, width], |index| (index[0] * index[1]) as f32 / 8.0)?;

    // Arrays are given by their names in the kernel. They go to the GPU, and come back for printing, by themselves.
    let by_buffer = Kernel::new(&gpu, BY_BUFFER)?;
    by_buffer.launch().write("image", &mut image).run(height * width)?;
    println!("negated in its buffer:\n{image:.3}");

    let by_texture = Kernel::new(&gpu, BY_TEXTURE)?;
    let mut restored = NDArray::<f32>::zeros_like(&image)?;
    by_texture.launch().read("image", &image).write("negative", &mut restored).run([width, height])?;
    println!("and again through textures:\n{restored:.3}");
    Ok(())
}
