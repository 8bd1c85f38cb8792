//! Users' kernels on buffers of vectors and structs, and on RGBA textures.

use larmor::ops::{CpuLaunch, Kernel, Sampler};
use larmor::{ArrayRef, Complex32, Device, Element, NDArray, Order, TextureKind};

use crate::kernels::assert_at_line;
use crate::support::*;

/// Gives each of `sums` the weighted sum of a vector, for any view.
const WEIGH: &str = "@group(0) @binding(0) var<storage> vectors: array<vec4<f32>>;
    @group(0) @binding(1) var<storage, read_write> sums: array<f32>;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if id.x < layouts.vectors.len {
            sums[position(layouts.sums, id.x)] = dot(vectors[position(layouts.vectors, id.x)], vec4(1.0, 2.0, 3.0, 4.0));
        }
    }";

#[test]
fn a_gpu_finds_the_vectors_of_any_view_that_keeps_them_whole() {
    let weigh = Kernel::new(&gpu(), WEIGH).unwrap();
    let whole = NDArray::from_fn([5, 6, 4], |i| (100 * i[0] + 10 * i[1] + i[2] * i[2]) as f32).unwrap();
    let views = [
        whole.view(),
        whole.view().slice(0, 2..).unwrap().step(1, -2).unwrap(),
        whole.view().permute(&[1, 0, 2]).unwrap(),
        whole.view().slice(0, 3..4).unwrap().broadcast(&[2, 6, 4]).unwrap(),
    ];
    for view in views {
        let host = view.host().unwrap();
        let weighted = |i: &[usize]| (0..4).map(|k| host[[i[0], i[1], k]] * (k + 1) as f32).sum::<f32>();
        let expected = NDArray::from_fn(&view.shape()[..2], weighted).unwrap();
        for given in [view.clone(), view.clone().permute(&[2, 0, 1]).unwrap()] {
            let mut sums = NDArray::<f32>::zeros(expected.shape()).unwrap();
            weigh.launch().read("vectors", &given).write("sums", &mut sums).run(expected.len()).unwrap();
            assert_eq!(sums.to_vec().unwrap(), expected.to_vec().unwrap());
        }
    }

    let pair = NDArray::from_vec([1, 2], vec![Complex32::new(1.0, 10.0), Complex32::new(100.0, 1000.0)]).unwrap();
    let mut sum = NDArray::<f32>::zeros(1).unwrap();
    weigh.launch().read("vectors", &pair).write("sums", &mut sum).run(1).unwrap();
    assert_eq!(sum.item().unwrap(), 4321.0);
}

/// Launches a kernel for the CPU that declares only the buffer `a`, of the WGSL type `declared`.
fn bind<T: Element>(declared: &str, array: &ArrayRef<T>) -> larmor::Result<()> {
    let wgsl = format!(
        "@group(0) @binding(0) var<storage> a: {declared};
         struct Body {{ mass: f32, place: vec3<f32>, id: u32 }}
         struct Tailed {{ count: u32, values: array<f32> }}
         @compute @workgroup_size(1) fn main() {{ _ = position(layouts.a, 0u); }}"
    );
    Kernel::with_cpu_side(&Device::cpu(), &wgsl, |_| Ok(()))?.launch().read("a", array).run(1)
}

#[test]
fn an_array_that_is_not_made_of_a_buffers_records_is_refused_with_their_layout() {
    let reals = |shape: &[usize]| NDArray::<f32>::zeros(shape).unwrap();
    for (declared, len) in [("vec2<f32>", 2), ("vec3<f32>", 4), ("mat2x3<f32>", 8), ("array<f32, 3>", 3), ("Body", 8)] {
        bind(&format!("array<{declared}>"), &reals(&[5, len])).unwrap();
        let longer = bind(&format!("array<{declared}>"), &reals(&[5, len + 1]));
        assert_at_line(longer, 1, &[&format!("[n, {len}]"), &format!("{} bytes", 4 * len)]);
    }
    assert_refused(bind("array<vec3<f32>>", &reals(&[5, 3])), &["vec3<f32> takes 16 bytes, padding included"]);
    assert_refused(bind("array<Body>", &reals(&[5, 5])), &["mass at byte 0, place at byte 16, id at byte 28"]);

    // The numbers of a vector are apart, reversed, or not where a vector starts.
    let vectors = "array<vec4<f32>>";
    assert_refused(bind(vectors, &NDArray::<f32>::zeros(([5, 4], Order::ColumnMajor)).unwrap()), &["fastest"]);
    assert_refused(bind(vectors, &reals(&[5, 4]).view().step(1, -1).unwrap()), &["fastest"]);
    assert_refused(bind(vectors, &reals(&[5, 8]).view().slice(1, 1..5).unwrap()), &["fastest"]);
    assert_refused(bind(vectors, &reals(&[5, 6]).view().slice(1, ..4).unwrap()), &["fastest"]);

    assert_refused(bind(vectors, &NDArray::<u32>::zeros([5, 4]).unwrap()), &["u32", "does not hold"]);
    assert_refused(bind("array<Body>", &NDArray::<i32>::zeros([5, 8]).unwrap()), &["i32", "does not hold"]);
    bind("array<vec2<u32>>", &NDArray::<f64>::zeros(5).unwrap()).unwrap();

    bind("Body", &reals(&[8])).unwrap();
    assert_refused(bind("array<f32, 6>", &reals(&[2, 6])), &["whole array of 6"]);
    assert_refused(bind("Tailed", &reals(&[8])), &["only the buffer itself"]);
}

#[test]
fn vectors_and_numbers_of_two_memory_orders_are_not_paired() {
    let wgsl = "@group(0) @binding(0) var<storage> vectors: array<vec2<f32>>;
        @group(0) @binding(1) var<storage> weights: array<f32>;
        @compute @workgroup_size(1) fn main() {}";
    let kernel = Kernel::with_cpu_side(&Device::cpu(), wgsl, |_| Ok(())).unwrap();
    let vectors = random_real([3, 5, 2], 1);
    let run =
        |order| kernel.launch().read("vectors", &vectors).read("weights", &random_real(([3, 5], order), 2)).run(1);
    run(Order::RowMajor).unwrap();
    assert_refused(run(Order::ColumnMajor), &["memory order"]);
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
struct Body {
    mass: f32,
    padding: [u32; 3],
    place: [f32; 3],
    id: u32,
}

const PUSH: &str = "struct Body { mass: f32, place: vec3<f32>, id: u32 }
    @group(0) @binding(0) var<storage, read_write> bodies: array<Body>;
    @group(0) @binding(1) var<storage> pushes: array<vec2<i32>>;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        if id.x < arrayLength(&bodies) {
            bodies[id.x].place.z += f32(pushes[id.x].y) * bodies[id.x].mass;
            bodies[id.x].id += id.x;
        }
    }";

fn push_on_cpu(launch: &CpuLaunch) -> larmor::Result<()> {
    assert_at_line(launch.read_records::<[i32; 3]>("pushes"), 3, &["12 bytes", "vec2<i32> takes 8"]);
    let pushes = launch.read_records::<[i32; 2]>("pushes")?;
    launch
        .for_each_record("bodies", |number, body: &mut Body| body.place[2] += pushes[number][1] as f32 * body.mass)?;
    for (number, body) in launch.write_records::<Body>("bodies")?.iter_mut().enumerate() {
        body.id += number as u32;
    }
    Ok(())
}

#[test]
fn structs_with_padding_are_the_same_on_both_sides() {
    const COUNT: usize = 300;
    let body = Body { mass: 0.5, padding: [0; 3], place: [1.0, 2.0, 3.0], id: 7 };
    let pushes = NDArray::from_fn([COUNT, 2], |i| -((i[0] * i[1]) as i32)).unwrap();
    for device in both_back_ends() {
        let mut bodies = NDArray::<u32>::from_vec([COUNT, 8], bytemuck::cast_slice(&[body; COUNT]).to_vec()).unwrap();
        let push = Kernel::with_cpu_side(&device, PUSH, push_on_cpu).unwrap();
        push.launch().write("bodies", &mut bodies).read("pushes", &pushes).run(COUNT).unwrap();

        let words = bodies.to_vec().unwrap();
        for (number, &moved) in bytemuck::cast_slice::<u32, Body>(&words).iter().enumerate() {
            assert_eq!(moved, Body { place: [1.0, 2.0, 3.0 - number as f32 / 2.0], id: 7 + number as u32, ..body });
        }
    }
}

/// Has a kernel reverse the channels of all but the first column of an image, from a sampled texture to one of `format`.
fn check_channels_reversed<T: Element>(format: &str, channel: &str, element: fn(usize) -> T) {
    let wgsl = format!(
        "@group(0) @binding(0) var image: texture_2d<{channel}>;
         @group(0) @binding(1) var reversed: texture_storage_2d<{format}, write>;
         @compute @workgroup_size(67) fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
             if id.x > 0u {{ textureStore(reversed, id.xy, textureLoad(image, id.xy, 0).wzyx); }}
         }}"
    );
    // On the cramped GPU, 32-bit channels span several bindings.
    let shape = [11, 67, 4];
    let number = |i: &[usize], channel: usize| 1 + (i[0] * 67 + i[1]) * 5 + channel;
    let kernel = Kernel::new(&cramped_gpu(), &wgsl).unwrap();
    let image = NDArray::from_fn(shape, |i| element(number(i, i[2]))).unwrap();
    let mut reversed = NDArray::from_fn(shape, |i| element(i[2])).unwrap();
    kernel.launch().read_rgba("image", &image).write("reversed", &mut reversed).run([67, 11]).unwrap();

    let expected = NDArray::from_fn(shape, |i| element(if i[1] == 0 { i[2] } else { number(i, 3 - i[2]) })).unwrap();
    assert_eq!(reversed.to_vec().unwrap(), expected.to_vec().unwrap(), "{format}");
}

#[test]
fn each_rgba_texture_keeps_its_channels_and_what_is_not_written() {
    check_channels_reversed("rgba32float", "f32", |n| n as f32 - 0.25);
    check_channels_reversed("rgba32uint", "u32", |n| u32::MAX - n as u32);
    check_channels_reversed("rgba32sint", "i32", |n| 9 - n as i32);
    check_channels_reversed("rgba8unorm", "f32", |n| n as u8);
    check_channels_reversed("rgba8uint", "u32", |n| n as u8);
}

#[test]
fn one_array_is_an_rgba_texture_or_a_plain_one_as_it_is_given() {
    let wgsl = "@group(0) @binding(0) var image: texture_2d<f32>; @group(0) @binding(1) var between: sampler;
        @group(0) @binding(2) var<storage, read_write> found: vec4<f32>;
        @compute @workgroup_size(1) fn main() {
            found = vec4(vec2<f32>(textureDimensions(image)), textureSampleLevel(image, between, vec2(0.5), 0.0).xy);
        }";
    let kernel = Kernel::new(&gpu(), wgsl).unwrap();
    let found_by = |launch: larmor::ops::Launch| {
        let mut found = NDArray::<f32>::zeros(4).unwrap();
        launch.sampler("between", Sampler::linear()).write("found", &mut found).run(1)?;
        found.to_vec()
    };
    let image = NDArray::from_fn([3, 2, 4], |i| (16 * i[0] + 8 * i[1] + i[2]) as f32).unwrap().on(&gpu());
    assert_eq!(found_by(kernel.launch().read_rgba("image", &image)).unwrap(), [2.0, 3.0, 20.0, 21.0]);
    assert_eq!(found_by(kernel.launch().read("image", &image)).unwrap(), [4.0, 6.0, 21.5, 0.0]);
    let white = NDArray::full(([4, 5, 3], Order::ColumnMajor), 255u8).unwrap();
    assert_eq!(found_by(kernel.launch().read("image", &white)).unwrap(), [5.0, 3.0, 1.0, 1.0]);

    let rgb = NDArray::<u8>::zeros([3, 2, 3]).unwrap();
    assert_at_line(found_by(kernel.launch().read("image", &rgb)), 1, &["4 channels", "[3, 2, 3]"]);
    assert_at_line(found_by(kernel.launch().read_rgba("image", &random_complex([3, 4], 1))), 1, &["c32"]);
    assert_refused(white.on(&gpu()).upload_texture(TextureKind::D2), &["u8"]);
}
