//! What a warm dispatch costs the host, through an expression and in bare wgpu.
//!
//! Both compute `y = 0.5 x + b` and then `x = 0.5 y + b`, on arrays of one workgroup. A round is one submission to an idle device,
//! since a driver may make a second one wait for the first. It is timed until it has been submitted. The two sides take turns, and
//! each reports its median round.

use std::time::Instant;

use larmor::{Device, NDArray, Result, interop, wgpu};

const LEN: usize = 256;
/// The dispatches in a round. larmor submits its queue after this many.
const PER_ROUND: usize = 128;
const ROUNDS: usize = 501;

const SHADER: &str = "
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read> b: array<f32>;
    @group(0) @binding(2) var<storage, read_write> y: array<f32>;

    @compute @workgroup_size(256)
    fn main(@builtin(local_invocation_index) i: u32) {
        y[i] = 0.5 * x[i] + b[i];
    }";

/// The host's time for one dispatch, by each route.
pub struct Seconds {
    pub expression: f64,
    pub bare: f64,
}

/// Times both routes on `device`. Returns `None` for the CPU back end, which dispatches nothing.
pub fn measure(device: &Device) -> Result<Option<Seconds>> {
    let Some((driver, queue)) = interop::wgpu_device(device) else { return Ok(None) };
    let bare = Bare::new(driver);
    let b = NDArray::full([LEN], 1.0f32)?.on(device);
    let mut x = NDArray::<f32>::zeros_like(&b)?;
    let mut y = NDArray::<f32>::zeros_like(&b)?;

    let mut expression_rounds = Vec::new();
    let mut bare_rounds = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        for _ in 0..PER_ROUND / 2 {
            y.assign(&x * 0.5 + &b)?;
            x.assign(&y * 0.5 + &b)?;
        }
        expression_rounds.push(started.elapsed().as_secs_f64());
        device.finish()?;

        let started = Instant::now();
        queue.submit([bare.record(driver)]);
        bare_rounds.push(started.elapsed().as_secs_f64());
        driver.poll(wgpu::PollType::wait_indefinitely()).expect("the device finishes");
    }
    Ok(Some(Seconds { expression: per_dispatch(expression_rounds), bare: per_dispatch(bare_rounds) }))
}

/// Returns the time of one dispatch in the median round.
fn per_dispatch(mut rounds: Vec<f64>) -> f64 {
    rounds.sort_by(f64::total_cmp);
    rounds[rounds.len() / 2] / PER_ROUND as f64
}

/// The computation in wgpu alone, with all that can be prepared made beforehand.
struct Bare {
    pipeline: wgpu::ComputePipeline,
    /// The first computes `y` from `x`, and the second `x` from `y`.
    bind_groups: [wgpu::BindGroup; 2],
}

impl Bare {
    fn new(driver: &wgpu::Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(SHADER.into());
        let module = driver.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let pipeline = driver.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });

        let storage = wgpu::BufferDescriptor {
            label: None,
            size: (LEN * size_of::<f32>()) as u64,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        };
        let x = driver.create_buffer(&storage);
        let b = driver.create_buffer(&storage);
        let y = driver.create_buffer(&storage);

        let layout = pipeline.get_bind_group_layout(0);
        let bind = |buffers: [&wgpu::Buffer; 3]| {
            let entries = [0, 1, 2].map(|binding| wgpu::BindGroupEntry {
                binding,
                resource: buffers[binding as usize].as_entire_binding(),
            });
            driver.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries })
        };
        Self { bind_groups: [bind([&x, &b, &y]), bind([&y, &b, &x])], pipeline }
    }

    /// Encodes the dispatches of one round.
    fn record(&self, driver: &wgpu::Device) -> wgpu::CommandBuffer {
        let mut encoder = driver.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        for bind_group in self.bind_groups.iter().cycle().take(PER_ROUND) {
            pass.set_bind_group(0, bind_group, &[]);
            pass.dispatch_workgroups(1, 1, 1);
        }
        drop(pass);
        encoder.finish()
    }
}
