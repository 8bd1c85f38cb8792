//! Negates an image with a kernel of your own, once through a buffer and once through textures.

use larmor::ops::Kernel;
use larmor::{Device, NDArray, Result};

const BY_BUFFER: &str = "
    @group(0) @binding(0) var<storage, read_write> image: array<f32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let i = invocation_index(id);
        if i < arrayLength(&image) { image[i] = 1.0 - image[i]; }
    }";

const BY_TEXTURE: &str = "
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var negative: texture_storage_2d<r32float, write>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if all(id.xy < textureDimensions(image)) { textureStore(negative, id.xy, 1.0 - textureLoad(image, id.xy, 0)); }
    }";

fn main() -> Result<()> {
    let gpu = Device::gpu()?;
    let (height, width) = (3, 5);
    let mut image = NDArray::from_fn([height, width], |i| (i[0] * i[1]) as f32 / 8.0)?;

    Kernel::new(&gpu, BY_BUFFER)?.launch().write("image", &mut image).run(height * width)?;
    println!("negated in its buffer:\n{image:.3}");

    let mut restored = NDArray::<f32>::zeros_like(&image)?;
    Kernel::new(&gpu, BY_TEXTURE)?
        .launch()
        .read("image", &image)
        .write("negative", &mut restored)
        .run([width, height])?;
    println!("and again through textures:\n{restored:.3}");
    Ok(())
}
