//! Seeded random arrays, from a counter-based generator that both back ends share.
//!
//! Such a generator scrambles a counter with the seed as its key, so any element can be drawn without the ones before it.

use std::f64::consts::TAU;

use super::kernel_builder::{KernelBuilder, Recipe};
use super::pointer::SharedPointer;
use super::tasks::in_tasks;
use crate::array::cast;
use crate::device::Gpu;
use crate::{Complex64, Device, Inexact, NDArray, Result, Shape};

/// The operations that a GPU takes for one element: the rounds of the generator, a logarithm and a sine.
const WORK_PER_NUMBER: u64 = 400;
/// On the CPU, drawing an element costs about as much as copying this many.
const CPU_COST_PER_NUMBER: usize = 16;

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Distribution {
    Uniform,
    Normal,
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

    /// Draws an array of values from 0 up to but not including 1. Both parts of a complex value are drawn so.
    ///
    /// # Errors
    /// If there is no memory for `shape`, or the source is on a GPU and that is lost or `T` has double precision.
    pub fn uniform<T: Inexact>(&mut self, shape: impl Into<Shape>) -> Result<NDArray<T>> {
        self.draw(shape.into(), Distribution::Uniform)
    }

    /// Draws an array of Gaussian values with mean 0 and mean squared magnitude 1.
    ///
    /// # Errors
    /// If there is no memory for `shape`, or the source is on a GPU and that is lost or `T` has double precision.
    pub fn normal<T: Inexact>(&mut self, shape: impl Into<Shape>) -> Result<NDArray<T>> {
        self.draw(shape.into(), Distribution::Normal)
    }

    fn draw<T: Inexact>(&mut self, shape: Shape, distribution: Distribution) -> Result<NDArray<T>> {
        let mut array = NDArray::<T>::zeros(shape)?;
        if let Some(device) = &self.device {
            array = array.on(device);
        }

        if let Some(device) = &self.device
            && let Some(gpu) = device.as_gpu()
        {
            self.fill_on_gpu(device, gpu, &mut array, distribution)?;
        } else {
            self.fill_on_cpu(&mut array, distribution)?;
        }

        let counters_per_element = if is_double_precision::<T>() { 2 } else { 1 };
        self.drawn = self.drawn.wrapping_add(array.len() as u64 * counters_per_element);
        Ok(array)
    }

    /// Queues the filling of a new `array`.
    fn fill_on_gpu<T: Inexact>(
        &self,
        device: &Device,
        gpu: &Gpu,
        array: &mut NDArray<T>,
        distribution: Distribution,
    ) -> Result<()> {
        let mut kernel = KernelBuilder::new(device, gpu);
        kernel.output(array.raw_mut())?;
        let [key_low, key_high] = halves(self.seed);
        let [drawn_low, drawn_high] = halves(self.drawn);
        kernel.parameters.named("key_low", key_low);
        kernel.parameters.named("key_high", key_high);
        kernel.parameters.named("drawn_low", drawn_low);
        kernel.parameters.named("drawn_high", drawn_high);

        let recipe = RandomRecipe { distribution, is_complex: T::DTYPE.is_complex() };
        kernel.finish_for_each(recipe, array.len(), WORK_PER_NUMBER)?.write(array.raw_mut())
    }

    /// Fills a new `array`. Each element is drawn as a complex number, of which a real type keeps the real part.
    fn fill_on_cpu<T: Inexact>(&self, array: &mut NDArray<T>, distribution: Distribution) -> Result<()> {
        let variance = variance_of_pair(T::DTYPE.is_complex());
        let elements = SharedPointer::<T>::to_overwrite(array.raw_mut())?;
        in_tasks(array.len(), CPU_COST_PER_NUMBER, &|indices| {
            for index in indices {
                let [u, v] = self.uniform_pair::<T>(index as u64);
                let pair = match distribution {
                    Distribution::Uniform => Complex64::new(u, v),
                    // The Box-Muller transform.
                    Distribution::Normal => Complex64::from_polar((-variance * (1.0 - u).ln()).sqrt(), TAU * v),
                };
                // SAFETY: the array is new and packed, and each task has its own indices.
                unsafe { *elements.offset(index as isize).get() = cast(pair) };
            }
        });
        Ok(())
    }

    /// The two uniform numbers for element `index`. They have as many bits as `T` holds exactly, so that neither rounds up to 1.
    fn uniform_pair<T: Inexact>(&self, index: u64) -> [f64; 2] {
        let words = |counter: u64| threefry(halves(self.seed), halves(self.drawn.wrapping_add(counter)));
        if is_double_precision::<T>() {
            [fraction_of_53_bits(words(2 * index)), fraction_of_53_bits(words(2 * index + 1))]
        } else {
            words(index).map(fraction_of_24_bits)
        }
    }
}

fn is_double_precision<T: Inexact>() -> bool {
    size_of::<T::Real>() == size_of::<f64>()
}

/// The number from 0 up to 1 whose binary digits are the highest 24 of `word`.
#[inline]
fn fraction_of_24_bits(word: u32) -> f64 {
    f64::from(word >> 8) / f64::from(1 << 24)
}

/// The number from 0 up to 1 whose binary digits are the highest 53 of two words.
#[inline]
fn fraction_of_53_bits([low, high]: [u32; 2]) -> f64 {
    let bits = u64::from(high) << 32 | u64::from(low);
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// The variance to draw a complex Gaussian with. A real Gaussian is one part of it, and so has only half that variance.
fn variance_of_pair(is_complex: bool) -> f64 {
    if is_complex { 1.0 } else { 2.0 }
}

/// The kernel that fills an array.
#[derive(PartialEq, Eq, Hash)]
struct RandomRecipe {
    distribution: Distribution,
    is_complex: bool,
}

impl Recipe for RandomRecipe {
    fn label(&self) -> &'static str {
        "random"
    }

    fn wgsl(&self) -> String {
        let pair = match self.distribution {
            Distribution::Uniform => "uniform_pair(index)".into(),
            Distribution::Normal => format!("normal_pair(index, {:?})", variance_of_pair(self.is_complex)),
        };
        let parts = if self.is_complex { "xy" } else { "x" };
        format!(
            "fn visit(index: u32) {{ store_output(index, {pair}.{parts}); }}\n{}",
            include_str!("../../shaders/random.wgsl")
        )
    }
}

/// The low and the high 32 bits of `value`.
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Salmon, Moraes, Dror and Shaw's generator, from "Parallel random numbers: as easy as 1, 2, 3" (2011).
fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    const KEY_PARITY: u32 = 0x1bd1_1bda;
    const ROTATIONS_OF_ODD_BLOCKS: [u32; 4] = [13, 15, 26, 6];
    const ROTATIONS_OF_EVEN_BLOCKS: [u32; 4] = [17, 29, 16, 24];

    let keys = [key[0], key[1], key[0] ^ key[1] ^ KEY_PARITY];
    let mut a = counter[0].wrapping_add(keys[0]);
    let mut b = counter[1].wrapping_add(keys[1]);
    // The twenty rounds are five blocks of four, and the keys are added again after each block.
    for block in 1..=5 {
        let rotations = if block % 2 == 1 { ROTATIONS_OF_ODD_BLOCKS } else { ROTATIONS_OF_EVEN_BLOCKS };
        for rotation in rotations {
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
