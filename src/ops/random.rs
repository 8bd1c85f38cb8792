//! Seeded random arrays, from a counter-based generator that both back ends share.

use std::f64::consts::TAU;

use super::kernel_builder::{KernelBuilder, Recipe};
use super::pointer::SharedPointer;
use super::tasks::in_tasks;
use crate::array::cast;
use crate::{Complex64, Device, Inexact, NDArray, Result, Shape};

/// A seeded source of random arrays: Threefry-2x32 with 20 rounds, which is not for cryptography.
///
/// Elements are drawn in memory order. A seed gives the same uniform values on every device and with any number of
/// threads, and the same normal ones up to rounding.
///
/// ```
/// use larmor::{Complex32, ops::Random};
/// let noise = Random::new(7).normal::<Complex32>([100, 100])?;
/// assert!((noise.abs2().mean(..).item()? - 1.0).abs() < 0.05);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    /// The counters that earlier arrays have used.
    drawn: u64,
    device: Option<Device>,
}

impl Random {
    /// A source whose arrays are made on the host.
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0, device: None }
    }

    /// Makes the arrays on `device`, without a transfer.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Values from 0 up to but not including 1; for a complex type, in each part.
    pub fn uniform<T: Inexact>(&mut self, shape: impl Into<Shape>) -> Result<NDArray<T>> {
        self.draw(shape.into(), false)
    }

    /// Gaussian values with mean 0 and mean squared magnitude 1.
    pub fn normal<T: Inexact>(&mut self, shape: impl Into<Shape>) -> Result<NDArray<T>> {
        self.draw(shape.into(), true)
    }

    fn draw<T: Inexact>(&mut self, shape: Shape, is_normal: bool) -> Result<NDArray<T>> {
        let zeros = NDArray::<T>::zeros(shape)?;
        let mut array = if let Some(device) = &self.device { zeros.on(device) } else { zeros };
        let len = array.len();
        let output = array.raw_mut();
        let is_double = size_of::<T::Real>() == 8;
        if let Some((device, gpu)) = self.device.as_ref().and_then(|device| Some((device, device.as_gpu()?))) {
            let mut kernel = KernelBuilder::new(device, gpu);
            kernel.output(output)?;
            let words = [halves(self.seed), halves(self.drawn)].concat();
            for (name, word) in ["key_low", "key_high", "drawn_low", "drawn_high"].into_iter().zip(words) {
                kernel.parameters.named(name, word);
            }
            let recipe = Distribution { is_normal, is_complex: T::DTYPE.is_complex() };
            kernel.finish_for_each(recipe, len, WORK_PER_NUMBER)?.write(output)?;
        } else {
            let variance = variance_of_pair(T::DTYPE.is_complex());
            let elements = SharedPointer::<T>::to_overwrite(output)?;
            in_tasks(len, 16, &|indices| {
                for index in indices {
                    let [u, v] = self.uniform_pair(index as u64, is_double);
                    let pair = if is_normal {
                        Complex64::from_polar((-variance * (1.0 - u).ln()).sqrt(), TAU * v)
                    } else {
                        Complex64::new(u, v)
                    };
                    // SAFETY: the array is new and packed, and each task has its own indices.
                    unsafe { *elements.offset(index as isize).get() = cast(pair) };
                }
            });
        }
        self.drawn = self.drawn.wrapping_add(len as u64 * if is_double { 2 } else { 1 });
        Ok(array)
    }

    /// With as many bits as the precision holds exactly, so that neither rounds up to 1.
    fn uniform_pair(&self, index: u64, is_double: bool) -> [f64; 2] {
        let words = |counter: u64| threefry(halves(self.seed), halves(self.drawn.wrapping_add(counter)));
        if is_double {
            let bits = |[low, high]: [u32; 2]| (u64::from(high) << 32 | u64::from(low)) >> 11;
            [2 * index, 2 * index + 1].map(|counter| bits(words(counter)) as f64 / (1u64 << 53) as f64)
        } else {
            words(index).map(|word| f64::from(word >> 8) / f64::from(1 << 24))
        }
    }
}

/// A real Gaussian is one part of a complex one, which has only half the variance.
fn variance_of_pair(is_complex: bool) -> f64 {
    if is_complex { 1.0 } else { 2.0 }
}

/// The ten rounds of the generator, and a logarithm and a sine.
const WORK_PER_NUMBER: u64 = 400;

/// The kernel that fills an array.
#[derive(PartialEq, Eq, Hash)]
struct Distribution {
    is_normal: bool,
    is_complex: bool,
}

impl Recipe for Distribution {
    fn label(&self) -> &'static str {
        "random"
    }

    fn wgsl(&self) -> String {
        let variance = variance_of_pair(self.is_complex);
        let pair =
            if self.is_normal { format!("normal_pair(index, {variance:?})") } else { "uniform_pair(index)".into() };
        let parts = if self.is_complex { "xy" } else { "x" };
        format!(
            "fn visit(index: u32) {{ store_output(index, {pair}.{parts}); }}\n{}",
            include_str!("../../shaders/random.wgsl")
        )
    }
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Salmon, Moraes, Dror and Shaw's generator, from "Parallel random numbers: as easy as 1, 2, 3" (2011).
fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1bd1_1bda];
    let [mut a, mut b] = [counter[0].wrapping_add(keys[0]), counter[1].wrapping_add(keys[1])];
    for block in 1..=5 {
        for rotation in if block % 2 == 1 { [13, 15, 26, 6] } else { [17, 29, 16, 24] } {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
        a = a.wrapping_add(keys[block % 3]);
        b = b.wrapping_add(keys[(block + 1) % 3]).wrapping_add(block as u32);
    }
    [a, b]
}

#[cfg(test)]
mod tests {
    #[test]
    fn threefry_gives_its_published_answers() {
        assert_eq!(super::threefry([0, 0], [0, 0]), [0x6b20_0159, 0x99ba_4efe]);
        assert_eq!(super::threefry([0x1319_8a2e, 0x0370_7344], [0x243f_6a88, 0x85a3_08d3]), [0xc492_3a9c, 0x483d_f7a0]);
    }
}
