//! Users' own WGSL kernels: how they see arrays, and where their errors point.

use larmor::device::Options;
use larmor::ops::{Kernel, Pack};
use larmor::{ArrayRef, Complex32, Complex64, Device, Error, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// Multiplies any view by a complex factor. Tests of errors rely on the numbers of its lines.
pub const SCALE: &str = "
@group(0) @binding(0) var<storage, read> input: array<vec2<f32>>;
@group(0) @binding(1) var<storage, read_write> output: array<vec2<f32>>;
@group(0) @binding(2) var<uniform> factor: vec2<f32>;
@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = invocation_index(id);
    if i < layouts.output.len {
        output[position(layouts.output, i)] = c_mul(input[position(layouts.input, i)], factor);
    }
}";

/// Sets `b` to `a` plus its length, without layouts. Its comments and its own `position` must not mislead larmor.
const PLAIN_COPY: &str = "// var<storage> commented_out: array<f32>;
@group(0) @binding(0) var<storage, read> a: array<f32>; /* /* nested */ layouts.a */
@group(0) @binding(7) var<storage, read_write> b: array<f32>;
fn position(id: vec3<u32>) -> u32 { return id.x; }
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    b[position(id)] = a[position(id)] + f32(arrayLength(&a));
}";

#[test]
fn a_kernel_sees_views_through_their_layouts_in_a_folded_launch() {
    let gpu = open_gpu(Options::default().workgroups_per_dimension(12));
    let scale = Kernel::new(&gpu, SCALE).unwrap();
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed);
        let input = random_view(&mut random, &array);
        let mut output = NDArray::<Complex32>::zeros((input.shape(), Order::ColumnMajor)).unwrap();
        let launch = scale.launch().read("input", &input).write("output", &mut output);
        launch.parameters(&Complex32::I).run(input.len()).unwrap();
        assert_close(&output, &wide(&input).mapv(|x| x * Complex64::I), 0.0, seed);
        assert_eq!(output.device(), Some(gpu.clone()));
    }
}

#[test]
fn declared_access_decides_what_goes_stale_and_own_names_hide_the_preludes() {
    let gpu = fresh_gpu();
    let copy = Kernel::new(&gpu, PLAIN_COPY).unwrap();
    let mut a = NDArray::full(3, 1.0f32).unwrap();
    let mut b = NDArray::full(3, 5.0f32).unwrap();
    copy.launch().write("a", &mut a).write("b", &mut b).run(2).unwrap();

    // The kernel declares that it only reads `a`, so the host's copy stays current.
    assert_eq!(a.to_vec().unwrap(), [1.0; 3]);
    assert_eq!(gpu.counters().downloads, 0);
    assert_eq!(b.to_vec().unwrap(), [4.0, 4.0, 5.0]);
    assert_eq!(gpu.counters().downloads, 1);
}

#[test]
fn packed_arrays_of_a_type_that_wgsl_lacks_are_found_through_their_table() {
    let gpu = fresh_gpu();
    // It finds element 1 of each image's last row.
    let last_of_each = Kernel::new(
        &gpu,
        "@group(0) @binding(0) var<storage> bytes: array<u32>;
         @group(0) @binding(1) var<storage> images: array<Layout>;
         @group(0) @binding(2) var<storage, read_write> found: array<atomic<u32>>;
         @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
             let image = images[id.x];
             let place = position2(image, extent(image, 0u) - 1u, 1u);
             atomicAdd(&found[id.x], extractBits(bytes[place / 4u], place % 4u * 8u, 8u));
         }",
    )
    .unwrap();
    let image = |shape: [usize; 2], order| NDArray::from_fn((shape, order), |i| (10 * i[0] + i[1]) as u8).unwrap();
    let pack = Pack::new(&[&image([3, 3], Order::RowMajor), &image([5, 2], Order::ColumnMajor)]).unwrap();
    let mut found = NDArray::<u32>::zeros(2).unwrap();

    let launch = last_of_each.launch().read("bytes", pack.elements()).layouts("images", &pack);
    launch.write("found", &mut found).run(2).unwrap();
    assert_eq!(found.to_vec().unwrap(), [21, 41]);
    assert_eq!(gpu.counters().uploads, 1);
}

/// Fails unless `result` is an error at `expected_line` of a kernel, whose message has each of `parts`.
#[track_caller]
pub fn assert_at_line<T: std::fmt::Debug>(result: larmor::Result<T>, expected_line: u32, parts: &[&str]) {
    assert!(matches!(result, Err(Error::Shader { line, .. }) if line == expected_line), "{result:?}");
    assert_refused(result, parts);
}

#[test]
fn compile_errors_point_at_the_users_line() {
    let compile_replacing = |from: &str, to: &str| Kernel::new(&gpu(), &SCALE.replace(from, to));
    assert_at_line(compile_replacing("invocation_index(id)", "no_such(id)"), 7, &["no_such", "let i ="]);
    assert_at_line(compile_replacing("let i = invocation_index(id);", "let i = 1 +;"), 7, &["expected"]);
    assert_at_line(compile_replacing("factor);", "i + 1u);"), 9, &["vec2<f32>", "u32"]);
    assert_at_line(compile_replacing("output[position", "input[position"), 9, &["input["]);
    assert_at_line(compile_replacing("@group(0) @binding(2)", "@group(1) @binding(2)"), 4, &["group 0"]);
    assert_at_line(compile_replacing("size(32)", "size(16000)"), 5, &["16000"]);
    assert_at_line(compile_replacing("    }\n}", "    }"), 10, &["expected"]);
    assert_refused(Kernel::new(&Device::cpu(), SCALE), &["needs a GPU"]);
}

#[test]
fn binding_errors_point_at_the_declaration_and_change_nothing() {
    let scale = Kernel::new(&gpu(), SCALE).unwrap();
    let complex = random_complex(4, 1);
    let mut output = NDArray::full(4, Complex32::ONE).unwrap();
    let with_input = || scale.launch().read("input", &complex);

    // Arrays that are missing, misnamed, only readable, or of another type.
    assert_at_line(with_input().parameters(&Complex32::I).run(4), 3, &["'output' is not given"]);
    assert_at_line(with_input().write("outptu", &mut output).run(4), 5, &["'outptu'", "output"]);
    assert_at_line(with_input().read("output", &complex).parameters(&Complex32::I).run(4), 3, &["`write`"]);
    let real = random_real([2, 3], 1);
    let with_real_input = scale.launch().read("input", &real).write("output", &mut output);
    assert_at_line(with_real_input.parameters(&Complex32::I).run(4), 2, &["f32"]);

    // Parameters that are missing, too short, or of another type.
    assert_at_line(with_input().write("output", &mut output).run(4), 4, &["parameters"]);
    assert_at_line(with_input().write("output", &mut output).parameters(&1.0f32).run(4), 4, &["8 bytes", "have 4"]);
    assert_at_line(with_input().write("output", &mut output).parameters(&2.0).run(4), 4, &["f64", "suffix"]);
    assert_at_line(with_input().write("output", &mut output).parameters(&[1, 2]).run(4), 4, &["i32"]);

    assert_eq!(output.to_vec().unwrap(), [Complex32::ONE; 4]);
}

#[test]
fn a_workgroup_of_two_dimensions_needs_a_grid_of_two() {
    let kernel = Kernel::new(&gpu(), "@compute @workgroup_size(4, 2) fn main() {}").unwrap();
    assert_at_line(kernel.launch().run(8), 1, &["[4, 2, 1]", "[8]"]);
}

#[test]
fn a_kernel_without_layouts_refuses_what_it_would_misread() {
    let copy = Kernel::new(&cramped_gpu(), PLAIN_COPY).unwrap();
    let mut column_major = NDArray::<f32>::zeros(([2, 3], Order::ColumnMajor)).unwrap();
    let mut copy_from =
        |a: &ArrayRef<f32>, count: usize| copy.launch().read("a", a).write("b", &mut column_major).run(count);

    let row_major = random_real([2, 3], 1);
    assert_at_line(copy_from(&row_major, 6), 2, &["memory order"]);
    assert_at_line(copy_from(&row_major.view().index_axis(0, 1).unwrap(), 3), 2, &["not its whole array"]);

    // The cramped GPU binds at most 10,000 bytes, and launches at most 12 workgroups in a row.
    assert_at_line(copy_from(&random_real(2501, 1), 6), 2, &["10004", "limit of 10000"]);
    assert_refused(copy_from(&random_real(6, 1), 13), &["13", "12", "invocation_index"]);
    assert!(matches!(copy_from(&random_real(6, 1).on(&gpu()), 6), Err(Error::DeviceMismatch { .. })));
}

#[test]
fn reading_only_the_length_of_a_view_does_not_let_it_through() {
    let fill = Kernel::new(
        &gpu(),
        "@group(0) @binding(0) var<storage, read_write> a: array<f32>;
         @compute @workgroup_size(1) fn main() { a[layouts.a.len - 1u] = f32(extent(layouts.a, 0u)); }",
    )
    .unwrap();
    let mut array = NDArray::<f32>::zeros(4).unwrap();
    assert_at_line(fill.launch().write("a", &mut array.view_mut().slice(0, 2..).unwrap()).run(1), 1, &["position("]);
    fill.launch().write("a", &mut array).run(1).unwrap();
    assert_eq!(array.to_vec().unwrap(), [0.0, 0.0, 0.0, 4.0]);
}

/// Returns a kernel that calls every complex function of the prelude, and whose parameters are called `uniform`.
fn whole_prelude_kernel(uniform: &str) -> String {
    format!(
            "struct Settings {{ z: vec2<f32>, count: u32, gain: f32 }}
             @group(0) @binding(3) var<uniform> {uniform}: Settings;
             @group(0) @binding(1) var<storage, read_write> out: array<vec2<f32>>;
             fn c_safe_scale() -> u32 {{ return {uniform}.count; }}
             @compute @workgroup_size(1) fn main() {{
                 let z = {uniform}.z;
                 let first = c_div(c_exp(z), c_sqrt(z)) + c_mul(c_sin(z), c_conj(c_cos(z))) + c_pow(z, c_log(z));
                 out[c_safe_scale()] = first + {uniform}.gain * vec2(c_abs(z) + c_abs2(z), f32(is_nan(z.x) || is_finite(z.y))) + c_cis(c_arg(z));
             }}"
        )
}

#[test]
fn a_struct_of_parameters_and_every_function_of_the_prelude_beside_clashing_names() {
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::NoUninit)]
    struct Settings {
        z: [f32; 2],
        count: u32,
        gain: f32,
    }

    // Both names hide a function of WGSL's, but the prelude needs only the first.
    assert_at_line(Kernel::new(&gpu(), &whole_prelude_kernel("fract")), 2, &["'fract' hides"]);
    let kernel = Kernel::new(&gpu(), &whole_prelude_kernel("floor")).unwrap();

    let settings = Settings { z: [0.6, 0.8], count: 1, gain: 2.0 };
    let mut out = NDArray::<Complex32>::zeros(2).unwrap();
    kernel.launch().parameters(&settings).write("out", &mut out).run(1).unwrap();

    let z = Complex64::new(0.6, 0.8);
    let expected = z.exp() / z.sqrt() + z.sin() * z.cos().conj() + z.powc(z.ln()) + Complex64::new(4.0, 2.0) + z;
    assert!((out.host().unwrap()[[1]].wide() - expected).norm() < 5e-6, "{out}");
}

#[test]
fn a_kernel_writes_a_pack_through_its_own_table() {
    let mark = Kernel::new(
        &gpu(),
        "@group(0) @binding(0) var<storage, read_write> pixels: array<i32>; @group(0) @binding(1) var<storage> each: array<Layout>;
         @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) { pixels[position(each[id.x], 0u)] = 7; }",
    ).unwrap();
    let mut pack = Pack::<i32>::new(&[&NDArray::zeros(2).unwrap(), &NDArray::zeros([1, 3]).unwrap()]).unwrap();
    mark.launch().layouts("each", &pack).write("pixels", pack.elements_mut()).run(2).unwrap();
    assert_eq!(pack.elements().to_vec().unwrap(), [7, 0, 7, 0, 0]);
}
