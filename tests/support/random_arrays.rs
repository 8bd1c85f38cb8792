//! Arrays of seeded random numbers, made without the library's own generator.

use larmor::{Complex32, NDArray, Shape};

/// An array whose real and imaginary parts are uniform from -1 to 1.
pub fn random_complex(shape: impl Into<Shape>, seed: u64) -> NDArray<Complex32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| Complex32::new(2.0 * random.f32() - 1.0, 2.0 * random.f32() - 1.0)).unwrap()
}

/// An array whose elements are uniform from -1 to 1.
pub fn random_real(shape: impl Into<Shape>, seed: u64) -> NDArray<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| 2.0 * random.f32() - 1.0).unwrap()
}
