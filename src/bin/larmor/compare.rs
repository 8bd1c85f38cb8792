//! `larmor compare`.

use std::path::PathBuf;

use larmor::io::Variable;
use larmor::picture::{Similarity, compare};
use larmor::{Complex, DType, Error, Float, Result};

use crate::input::{self, without_ones};

#[derive(clap::Args)]
pub struct Arguments {
    /// The array to judge, as FILE or FILE:NAME
    a: PathBuf,
    /// The reference, whose shape may differ in axes of length 1
    b: PathBuf,
    /// Exit with status 1 if the NRMSE is above this
    #[arg(long, value_name = "T", value_parser = crate::values::not_negative)]
    tolerance: Option<f64>,
    /// Compare the magnitudes
    #[arg(long)]
    magnitude: bool,
    /// First multiply A by the complex number that brings it closest to B
    #[arg(long)]
    scale: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (a, b) = (input::open(&arguments.a)?, input::open(&arguments.b)?);
    if without_ones(a.shape()) != without_ones(b.shape()) {
        return Err(Error::invalid(format!("the shapes differ: {:?} and {:?}", a.shape(), b.shape())));
    }
    let a = a.with_shape(b.shape())?;
    let is_single = [&a, &b].iter().all(|array| array.dtype().widens_to(DType::C32)) && !arguments.scale;
    let Similarity { nrmse, psnr, ssim, .. } =
        if is_single { measure::<f32>(arguments, &a, &b) } else { measure::<f64>(arguments, &a, &b) }?;
    crate::print(&format!(
        "NRMSE {}\nPSNR  {psnr:.2} dB\nSSIM  {ssim:.6}\n",
        if nrmse > 0.0 && nrmse < 1e-3 { format!("{nrmse:.4e}") } else { format!("{nrmse:.7}") }
    ))?;
    match arguments.tolerance {
        _ if ssim.is_nan() => Err(Error::invalid("one array holds NaN or infinity where the other does not")),
        Some(tolerance) if nrmse > tolerance => {
            Err(Error::invalid(format!("the NRMSE is above the tolerance of {tolerance}")))
        }
        _ => Ok(()),
    }
}

fn measure<F: Float>(arguments: &Arguments, a: &Variable, b: &Variable) -> Result<Similarity> {
    let (mut a, mut b) = (a.read_cast::<Complex<F>>()?, b.read_cast::<Complex<F>>()?);
    if arguments.magnitude {
        [&mut a, &mut b].into_iter().try_for_each(|array| array.update(|array| array.abs().cast()))?;
    }
    if arguments.scale {
        let (shared, own) = (
            (a.conj() * &b).masked(a.is_finite() * b.is_finite()).sum(..).item()?,
            a.abs2().masked(a.is_finite()).sum(..).item()?,
        );
        if own != F::default() {
            a.update(|a| a.is_finite().select(a * (shared / own), a))?;
        }
    }
    compare(&a, &b)
}
