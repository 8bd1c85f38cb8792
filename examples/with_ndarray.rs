//! Takes an array of the ndarray crate, computes with it on any device, and hands it back, without a copy on the host.
//!
//! `cargo run --release --example with_ndarray`

use larmor::ndarray::{Array2, ArrayD, ArrayViewD};
use larmor::ops::Axes;
use larmor::{Device, NDArray, Result};

fn main() -> Result<()> {
    let measurements = Array2::from_shape_fn((3, 4), |(row, column)| (row * row + column) as f32);

    // larmor takes over the memory, and subtracts each column's mean in place.
    let mut array = NDArray::from(measurements).on(&Device::auto()?);
    array.update(|x| x - x.mean(Axes::keep(0)))?;

    // ndarray can borrow the elements once they are on the host.
    let borrowed = ArrayViewD::from(array.host()?);
    println!("borrowed, its sum is {}", borrowed.sum());

    let handed_back = ArrayD::try_from(array)?;
    println!("and handed back:\n{handed_back:.2}");
    Ok(())
}
