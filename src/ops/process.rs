//! Work that is planned once and launched often.

use super::Fft;
use crate::{ArrayRef, Complex, Element, Float, Result};

/// Work from an array of `I` to an array of `O` that can be launched again and again.
///
/// A process owns its kernels and constants, never its operands. Built on larmor's `_into` operations, `assign` and
/// [`Kernel`](super::Kernel)s, it allocates, compiles and transfers nothing after its first launch.
pub trait Process<I: Element, O: Element>: Send + Sync {
    /// What the process is called in timings.
    fn name(&self) -> &str;

    /// The shape of the output for an input of `shape`. By default that is `shape` itself.
    ///
    /// # Errors
    /// If the process cannot take an input of `shape`.
    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(shape.to_vec())
    }

    /// Overwrites all of `output` with the result for `input`. On a GPU this only queues the work.
    ///
    /// # Errors
    /// If the shapes of `input` and `output` do not suit the process, or one of its operations fails.
    fn launch(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<()>;
}

/// Lets one plan serve several stages, or several chains.
impl<I: Element, O: Element, P: Process<I, O> + ?Sized> Process<I, O> for &P {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        (**self).output_shape(shape)
    }

    fn launch(&self, input: &ArrayRef<I>, output: &mut ArrayRef<O>) -> Result<()> {
        (**self).launch(input, output)
    }
}

impl<F: Float> Process<Complex<F>, Complex<F>> for Fft {
    fn name(&self) -> &str {
        "fft"
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        if self.has_lengths() { self.transformed_shape(shape) } else { Ok(shape.to_vec()) }
    }

    fn launch(&self, input: &ArrayRef<Complex<F>>, output: &mut ArrayRef<Complex<F>>) -> Result<()> {
        self.apply_into(input, output)
    }
}
