//! Users' kernels with a CPU side: one launch gives the same on every device, and mistakes are named.

use std::sync::atomic::{AtomicUsize, Ordering};

use larmor::ops::{CpuLaunch, Kernel, Pack, Sampler};
use larmor::{Complex32, Complex64, Device, Error, NDArray, Order, Result};

use crate::kernels::{SCALE, assert_at_line};
use crate::support::*;
use crate::views::{random_shape, random_view};

fn scale_on_cpu(launch: &CpuLaunch) -> Result<()> {
    let factor: Complex32 = launch.parameters()?;
    let input = launch.read::<Complex32>("input")?.host()?;
    launch.for_each("output", |index, output: &mut Complex32| *output = input[index] * factor)
}

#[test]
fn one_launch_gives_the_same_for_any_view_on_both_back_ends() {
    for device in both_back_ends() {
        let scale = Kernel::with_cpu_side(&device, SCALE, scale_on_cpu).unwrap();
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let array = random_complex(random_shape(&mut random), seed);
            let input = random_view(&mut random, &array);
            let mut output = NDArray::<Complex32>::zeros((input.shape(), Order::ColumnMajor)).unwrap();
            let launch = scale.launch().read("input", &input).write("output", &mut output);
            launch.parameters(&Complex32::I).run(input.len()).unwrap();
            assert_close(&output, &wide(&input).mapv(|x| x * Complex64::I), 0.0, seed);
        }
    }
}

/// A kernel for the CPU that declares the writable `a` and the read-only `b`, and runs `cpu_side`.
fn with_two_buffers(cpu_side: impl Fn(&CpuLaunch) -> Result<()> + Send + Sync + 'static) -> Kernel {
    let wgsl = "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
        @group(0) @binding(1) var<storage> b: array<u32>;
        @compute @workgroup_size(1) fn main() { a[position(layouts.a, 0u)] = b[0]; }";
    Kernel::with_cpu_side(&Device::cpu(), wgsl, cpu_side).unwrap()
}

#[test]
fn for_each_visits_each_element_of_a_view_once_and_no_other() {
    let add_indices = with_two_buffers(|launch| {
        assert_eq!(launch.invocations(), [5, 2, 1]);
        launch.for_each("a", |i, a: &mut u32| *a += (10_000 * i[0] + 100 * i[1] + i[2]) as u32)?;
        launch.for_each("a", |_, a: &mut u32| *a += 1)
    });
    let mut whole = NDArray::<u32>::zeros([31, 20, 17]).unwrap();
    let mut part = whole.view_mut().step(0, -2).unwrap().slice(2, 3..).unwrap().permute(&[2, 0, 1]).unwrap();
    add_indices.launch().write("a", &mut part).read("b", &NDArray::full(1, 0u32).unwrap()).run([5, 2]).unwrap();

    let expected = NDArray::from_fn([31, 20, 17], |i| {
        let is_in_part = i[0] % 2 == 0 && i[2] >= 3;
        if is_in_part { (10_000 * (i[2] - 3) + 100 * (15 - i[0] / 2) + i[1] + 1) as u32 } else { 0 }
    });
    assert_eq!(whole.to_vec().unwrap(), expected.unwrap().to_vec().unwrap());
}

#[test]
fn a_cpu_side_that_asks_wrongly_is_told_where_and_why() {
    let outcome_of = |cpu_side: fn(&CpuLaunch) -> Result<()>| {
        let mut a = NDArray::<u32>::zeros(2).unwrap();
        let mut b = NDArray::<u32>::zeros(2).unwrap();
        with_two_buffers(cpu_side).launch().write("a", &mut a).write("b", &mut b).run(1)
    };
    assert_at_line(outcome_of(|launch| launch.read::<u32>("c").map(drop)), 3, &["'c'", "no binding"]);
    assert_at_line(outcome_of(|launch| launch.read::<f32>("b").map(drop)), 2, &["u32", "asks for f32"]);
    assert_at_line(outcome_of(|launch| launch.write::<f32>("a").map(drop)), 1, &["u32", "asks for f32"]);
    assert_at_line(outcome_of(|launch| launch.read::<u32>("a").map(drop)), 1, &["`write`"]);
    assert_at_line(outcome_of(|launch| launch.write::<u32>("b").map(drop)), 2, &["read-only"]);
    assert_at_line(outcome_of(|launch| launch.sampler("b").map(drop)), 2, &["not a sampler"]);
    assert_at_line(outcome_of(|launch| launch.parameters::<f32>().map(drop)), 3, &["no uniform"]);
    let twice = outcome_of(|launch| launch.write::<u32>("a").and(launch.write::<u32>("a")).map(drop));
    assert_at_line(twice, 1, &["taken already"]);
    let nested = outcome_of(|launch| launch.for_each("a", |_, _: &mut u32| assert!(launch.write::<u32>("a").is_err())));
    assert!(nested.is_ok());
    assert!(matches!(outcome_of(|_| Err(Error::Cancelled)), Err(Error::Cancelled)));
}

#[test]
fn the_cpu_checks_the_shader_and_the_launch_before_its_side_runs() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let cpu = Device::cpu();
    assert_refused(Kernel::new(&cpu, SCALE), &["needs a GPU", "with_cpu_side"]);
    assert_at_line(Kernel::with_cpu_side(&cpu, &SCALE.replace("c_mul", "c_nul"), scale_on_cpu), 9, &["c_nul"]);

    let scale = Kernel::with_cpu_side(&cpu, SCALE, |launch| {
        CALLS.fetch_add(1, Ordering::Relaxed);
        scale_on_cpu(launch)
    });
    let scale = scale.unwrap();
    let mut output = random_complex(4, 1);
    let mut run = |input: &NDArray<Complex32>, count: usize| {
        scale.launch().read("input", input).write("output", &mut output).parameters(&[0.0f32, 1.0]).run(count)
    };
    assert_at_line(run(&random_complex(0, 2), 4), 2, &["empty"]);
    run(&random_complex(4, 2), 0).unwrap();
    assert_at_line(scale.launch().parameters(&Complex32::I).run(4), 2, &["'input' is not given"]);
    assert_eq!(CALLS.load(Ordering::Relaxed), 0);
    assert_at_line(run(&random_complex(4, 2), 4), 5, &["given as [f32; 2]", "Complex"]);
}

#[test]
fn an_array_on_a_gpu_is_not_worked_on_by_the_cpu() {
    let scale = Kernel::with_cpu_side(&Device::cpu(), SCALE, scale_on_cpu).unwrap();
    let input = random_complex(4, 1).on(&gpu());
    let mut output = random_complex(4, 2);
    let launch = scale.launch().read("input", &input).write("output", &mut output);
    assert_at_line(launch.parameters(&Complex32::I).run(4), 2, &["kernel on the CPU"]);
}

#[test]
fn packs_and_samplers_reach_both_sides() {
    // The corner of each target gets that of its source, plus the middle of the image.
    let wgsl = "@group(0) @binding(0) var<storage> sources: array<f32>;
        @group(0) @binding(1) var<storage, read_write> targets: array<f32>;
        @group(0) @binding(2) var<storage> table: array<Layout>;
        @group(0) @binding(3) var image: texture_2d<f32>;
        @group(0) @binding(4) var between: sampler;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
            let corner = position2(table[id.x], 1u, 0u);
            targets[corner] = sources[corner] + textureSampleLevel(image, between, vec2(0.5), 0.0).x;
        }";
    let cpu_side = |launch: &CpuLaunch| {
        let middle = NDArray::full([1, 2], 0.5f32)?;
        let sampled = launch.sampler("between")?.sample(launch.read::<f32>("image")?, &[0, 1], &middle)?.item()?;
        let sources = launch.read_pack::<f32>("sources", "table")?;
        for (mut target, source) in launch.write_pack::<f32>("targets", "table")?.into_iter().zip(sources) {
            target[[1, 0]] = source[[1, 0]] + sampled;
        }
        Ok(())
    };
    let ramp = |order| NDArray::from_fn(([2, 2], order), |i| (10 * i[0] + i[1]) as f32).unwrap();
    let new_pack = || Pack::new(&[&ramp(Order::RowMajor), &ramp(Order::ColumnMajor)]).unwrap();
    for device in both_back_ends() {
        let kernel = Kernel::with_cpu_side(&device, wgsl, cpu_side).unwrap();
        let sources = new_pack();
        let mut targets = new_pack();
        let image = ramp(Order::RowMajor);
        let launch = kernel.launch().read("sources", sources.elements()).layouts("table", &sources);
        let launch = launch.read("image", &image).sampler("between", Sampler::linear());
        launch.write("targets", targets.elements_mut()).run(2).unwrap();
        assert_eq!(targets.elements().to_vec().unwrap(), [0.0, 1.0, 15.5, 11.0, 0.0, 15.5, 1.0, 11.0]);
    }
}
