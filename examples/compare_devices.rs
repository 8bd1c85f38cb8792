//! Times array addition and a matrix product on the CPU and on every adapter.
//!
//! `cargo run --release --example compare_devices -- [SIDE]`

use std::time::Instant;

use larmor::device::{self, Selector};
use larmor::ops::{MatMul, Random};
use larmor::{Device, NDArray, Result};

const LAUNCHES: u32 = 5;

/// Work on a GPU is only queued, so the clock stops after `finish`. The first launch compiles, and is left out.
fn seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    device.finish()?;
    let started = Instant::now();
    (0..LAUNCHES).try_for_each(|_| work())?;
    device.finish()?;
    Ok((started.elapsed() / LAUNCHES).as_secs_f64())
}

fn main() -> Result<()> {
    let side: usize = std::env::args().nth(1).map_or(1024, |side| side.parse().expect("the side is a number"));
    let adapters = device::adapters().into_iter().map(|adapter| Selector::Index(adapter.index));
    println!("{:40} {:>14} {:>18}", format!("f32, {side} x {side}"), "a + b, GB/s", "a @ b, GFLOP/s");
    for selector in [Selector::Cpu].into_iter().chain(adapters) {
        let device = Device::open(&selector)?;
        let mut random = Random::new(1).on(&device);
        let (a, b) = (random.uniform::<f32>([side, side])?, random.uniform::<f32>([side, side])?);
        let mut c = NDArray::zeros_like(&a)?;
        let adding = seconds(&device, || c.assign(&a + &b))?;
        let multiplying = seconds(&device, || MatMul::default().apply_into(&a, &b, &mut c))?;
        let (bytes, operations) = (12.0 * a.len() as f64, 2.0 * (side as f64).powi(3));
        println!("{device:40} {:14.1} {:18.1}", bytes / adding / 1e9, operations / multiplying / 1e9);
    }
    Ok(())
}
