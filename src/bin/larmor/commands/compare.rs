//! `larmor compare`, which tells how far two arrays differ.

use std::path::PathBuf;

use larmor::io::Variable;
use larmor::picture::{Similarity, compare};
use larmor::{Complex, DType, Error, Float, NDArray, Result};

use crate::messages::print;
use crate::options::{array_path, values};
use crate::shapes::without_ones;

#[derive(clap::Args)]
pub struct Arguments {
    /// The array to judge, as FILE or FILE:NAME
    a: PathBuf,
    /// The reference, whose shape may differ in axes of length 1
    b: PathBuf,
    /// Exit with status 1 if the NRMSE is above this
    #[arg(long, value_name = "T", value_parser = values::not_negative)]
    tolerance: Option<f64>,
    /// Compare the magnitudes
    #[arg(long)]
    magnitude: bool,
    /// First multiply A by the complex number that brings it closest to B
    #[arg(long)]
    scale: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let judged = array_path::open(&arguments.a)?;
    let reference = array_path::open(&arguments.b)?;
    if without_ones(judged.shape()) != without_ones(reference.shape()) {
        return Err(Error::invalid(format!("the shapes differ: {:?} and {:?}", judged.shape(), reference.shape())));
    }
    let judged = judged.with_shape(reference.shape())?;

    let are_single = judged.dtype().widens_to(DType::C32) && reference.dtype().widens_to(DType::C32);
    let Similarity { nrmse, psnr, ssim, .. } = if are_single && !arguments.scale {
        measure::<f32>(arguments, &judged, &reference)?
    } else {
        measure::<f64>(arguments, &judged, &reference)?
    };
    let shown_nrmse = if nrmse > 0.0 && nrmse < 1e-3 { format!("{nrmse:.4e}") } else { format!("{nrmse:.7}") };
    print(&format!("NRMSE {shown_nrmse}\nPSNR  {psnr:.2} dB\nSSIM  {ssim:.6}\n"))?;

    if ssim.is_nan() {
        return Err(Error::invalid("one array holds NaN or infinity where the other does not"));
    }
    if let Some(tolerance) = arguments.tolerance
        && nrmse > tolerance
    {
        return Err(Error::invalid(format!("the NRMSE is above the tolerance of {tolerance}")));
    }
    Ok(())
}

/// Reads both arrays in the precision of `F`, and compares them as the `arguments` say.
fn measure<F: Float>(arguments: &Arguments, judged: &Variable, reference: &Variable) -> Result<Similarity> {
    let mut judged = judged.read_cast::<Complex<F>>()?;
    let mut reference = reference.read_cast::<Complex<F>>()?;
    if arguments.magnitude {
        judged.update(|values| values.abs().cast())?;
        reference.update(|values| values.abs().cast())?;
    }
    if arguments.scale {
        scale_to_fit(&mut judged, &reference)?;
    }
    compare(&judged, &reference)
}

/// Multiplies the finite elements of `judged` by the complex number that brings them closest to `reference`.
fn scale_to_fit<F: Float>(judged: &mut NDArray<Complex<F>>, reference: &NDArray<Complex<F>>) -> Result<()> {
    let overlap = (judged.conj() * reference).masked(judged.is_finite() * reference.is_finite()).sum(..).item()?;
    let energy = judged.abs2().masked(judged.is_finite()).sum(..).item()?;
    if energy == F::default() {
        return Ok(());
    }
    judged.update(|values| values.is_finite().select(values * (overlap / energy), values))
}
