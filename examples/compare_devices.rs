//! Times the sum and the product of two square matrices, on the CPU and on every GPU.
//!
//! `cargo run --release --example compare_devices -- [SIDE]`

use std::time::Instant;

use larmor::device::{self, Selector};
use larmor::ops::{MatMul, Random};
use larmor::{Device, NDArray, Result};

const DEFAULT_SIDE: usize = 1024;
const LAUNCHES: u32 = 5;

fn main() -> Result<()> {
    let side = match std::env::args().nth(1) {
        Some(text) => text.parse().expect("the side is a number"),
        None => DEFAULT_SIDE,
    };
    let mut selectors = vec![Selector::Cpu];
    for adapter in device::adapters() {
        selectors.push(Selector::Index(adapter.index));
    }

    println!("{:40} {:>14} {:>18}", format!("f32, {side} x {side}"), "a + b, GB/s", "a @ b, GFLOP/s");
    for selector in selectors {
        print_speeds(&Device::open(&selector)?, side)?;
    }
    Ok(())
}

/// Prints the row of the table for `device`.
fn print_speeds(device: &Device, side: usize) -> Result<()> {
    let mut random = Random::new(1).on(device);
    let a = random.uniform::<f32>([side, side])?;
    let b = random.uniform::<f32>([side, side])?;
    let mut result = NDArray::zeros_like(&a)?;

    let sum_seconds = seconds_per_launch(device, || result.assign(&a + &b))?;
    let product_seconds = seconds_per_launch(device, || MatMul::default().apply_into(&a, &b, &mut result))?;

    // The sum reads two matrices and writes one. The product multiplies and adds `side` times for each element.
    let bytes = (3 * a.len() * size_of::<f32>()) as f64;
    let operations = 2.0 * (side as f64).powi(3);
    println!("{device:40} {:14.1} {:18.1}", bytes / sum_seconds / 1e9, operations / product_seconds / 1e9);
    Ok(())
}

/// Returns the mean time that `work` takes on `device`.
fn seconds_per_launch(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    // The first launch compiles the kernel, so it is left out.
    work()?;
    device.finish()?;

    let started = Instant::now();
    for _ in 0..LAUNCHES {
        work()?;
    }
    // Work on a GPU is only queued, so wait for it before reading the clock.
    device.finish()?;
    Ok((started.elapsed() / LAUNCHES).as_secs_f64())
}
