//! The JSON that `--stats` writes.

use std::path::Path;
use std::time::Duration;

use larmor::Device;
use larmor::device::KernelTime;
use larmor::job::{Outcome, Runner};
use larmor::mri::{Regulariser, SolverReport};
use serde_json::{Map, Value, json};

/// What the statistics say of the outcomes of jobs.
#[derive(Default)]
pub struct Findings {
    /// An object for each slice, echo or the like that has a report.
    pieces: Vec<Value>,
    /// An object for each scan whose gradient delays were corrected.
    delays: Vec<Value>,
}

impl Findings {
    /// Adds what is in the `outcome` of a job. In a batch, each object names the job's `input`.
    pub fn add(&mut self, outcome: &Outcome, input: Option<&Path>) {
        let named = |mut object: Value| {
            if let Some(input) = input {
                object["input"] = input.display().to_string().into();
            }
            object
        };
        self.pieces.extend(of_pieces(outcome).into_iter().map(named));
        if let Some(delays) = outcome.delays {
            self.delays.push(named(json!({ "x": delays.x, "y": delays.y, "xy": delays.xy })));
        }
    }
}

/// The statistics of all that `runner` has done in the `total` time, with the `findings` of its jobs.
pub fn of_run(runner: &Runner, total: Duration, share_of_card: Option<u64>, findings: Findings) -> Value {
    let mut seconds = Map::new();
    for &(stage, time) in runner.times() {
        seconds.insert(stage.into(), time.as_secs_f64().into());
    }
    seconds.insert("total".into(), total.as_secs_f64().into());

    let device = runner.device();
    let mut stats = of_device(runner.opened_device().unwrap_or(device));
    stats["device"] = device.to_string().into();
    stats["threads"] = rayon::current_num_threads().into();
    stats["blocks"] = runner.blocks().max(1).into();
    stats["memory_limit"] = runner.memory_limit().into();
    stats["gpu_memory"] = device.memory().budget_bytes.or(share_of_card).into();
    stats["seconds"] = seconds.into();
    stats["pieces"] = findings.pieces.into();
    stats["delays"] = findings.delays.into();
    stats
}

/// The counters of `device`, and its kernels' times if it could measure those.
fn of_device(device: &Device) -> Value {
    let counters = device.counters();
    let kernels = match device.take_kernel_times() {
        Ok(times) => times.iter().map(of_kernel).collect(),
        Err(_) => Value::Null,
    };
    json!({
        "uploads": counters.uploads,
        "downloads": counters.downloads,
        "bytes_uploaded": counters.bytes_uploaded,
        "bytes_downloaded": counters.bytes_downloaded,
        "bytes_of_constants": counters.bytes_of_constants,
        "bytes_staged": counters.bytes_staged,
        "dispatches": counters.dispatches,
        "submissions": counters.submissions,
        "allocations": counters.allocations,
        "compilations": counters.compilations,
        "shaders_generated": counters.shaders_generated,
        "bind_groups": counters.bind_groups,
        "peak_bytes": counters.peak_bytes,
        "kernels": kernels,
    })
}

/// The JSON object for the time that one kernel took.
fn of_kernel(kernel: &KernelTime) -> Value {
    json!({
        "family": kernel.family,
        "name": kernel.name,
        "dispatches": kernel.dispatches,
        "seconds": kernel.duration.as_secs_f64(),
        "workgroups": kernel.workgroups,
        "threads": kernel.threads,
    })
}

/// An object for each slice, echo or the like that a job has a report of.
fn of_pieces(outcome: &Outcome) -> Vec<Value> {
    let mut objects = Vec::new();
    for report in &outcome.reports {
        let mut index = Map::new();
        for (axis, place) in outcome.place_of(report.piece) {
            index.insert(axis.into(), place.into());
        }
        let mut object = json!({ "index": index, "needs_another_set": report.needs_another_set });
        if let Some(solver) = &report.solver {
            add_solver(&mut object, solver);
        }
        objects.push(object);
    }
    objects
}

/// Adds to a piece's JSON `object` how its `solver` went.
fn add_solver(object: &mut Value, solver: &SolverReport) {
    object["iterations"] = json!(solver.iterations);
    object["stopped_at_limit"] = json!(solver.stopped_at_limit);
    object["change"] = json!(solver.change);
    object["residual"] = json!(solver.residual);
    object["regularisers"] = solver.regularisers.iter().map(of_regulariser).collect();
    object["scale"] = json!(solver.scale);
    object["noise"] = json!(solver.noise);
}

/// The JSON object with the name and the weight of `regulariser`.
fn of_regulariser(regulariser: &Regulariser) -> Value {
    let name_and_weight = regulariser.to_string();
    json!({ "name": name_and_weight.split(':').next(), "lambda": regulariser.weight() })
}
