//! From ndarray to any device and back, without a copy on the host.

use larmor::ndarray::{Array2, ArrayD, ArrayViewD};
use larmor::ops::Axes;
use larmor::{Device, NDArray, Result};

fn main() -> Result<()> {
    let measurements = Array2::from_shape_fn((3, 4), |(row, column)| (row * row + column) as f32);

    let mut array = NDArray::from(measurements).on(&Device::auto()?);
    array.update(|x| x - x.mean(Axes::keep(&[0])))?;

    println!("borrowed, its sum is {}", ArrayViewD::from(array.host()?).sum());
    println!("and handed back:\n{:.2}", ArrayD::try_from(array)?);
    Ok(())
}
