//! Stencils: operations in which each element of the result comes from a window of its neighbours.
//!
//! `pad`, `convolve`, `smooth` and `rank` have the public operations, and `filter` their settings. Each describes its work as a list
//! of stages (`stage`), which this file hands to a back end. A separable filter has a stage for each axis.

mod by_fft;
mod convolve;
mod cpu;
mod factors;
mod filter;
mod gpu;
mod keys;
mod network;
mod pad;
mod rank;
mod smooth;
mod stage;

pub use self::filter::{Filter, FilterMethod};
use self::stage::Stage;
use crate::Result;
use crate::array::{Placement, RawArray, RawRef};

/// Applies `stages` to `image` one after another, into a new array of its shape and memory order. No stages make a copy.
fn apply_stages(stages: &[Stage], image: &RawRef, placement: &Placement) -> Result<RawArray> {
    if stages.is_empty() {
        return apply_stages(&[Stage::copy(image.shape().len())], image, placement);
    }

    let (mut result, mut done) = apply_first_stages(stages, image, image.shape(), placement)?;
    while done < stages.len() {
        let (next, count) = apply_first_stages(&stages[done..], &result, image.shape(), placement)?;
        result = next;
        done += count;
    }
    Ok(result)
}

/// Applies as many of `stages` as one pass over memory can, into a new array of `shape`. Returns that array, and their number.
fn apply_first_stages(
    stages: &[Stage],
    input: &RawRef,
    shape: &[usize],
    placement: &Placement,
) -> Result<(RawArray, usize)> {
    let mut output = RawArray::zeros(input.dtype(), input.layout().packed_like(shape)?, placement.0.clone())?;
    if output.layout().len() == 0 {
        return Ok((output, stages.len()));
    }

    let device = placement.device();
    let count = match device.as_gpu() {
        Some(gpu) => {
            gpu::Launch { device: &device, gpu, stage: &stages[0], unless: None }.run(input, &mut output)?;
            1
        }
        None => cpu::run(stages, input, &mut output)?,
    };
    Ok((output, count))
}
