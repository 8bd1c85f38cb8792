//! Asking the samples whether images are collapsed, where the header does not say and the counters only suggest it.
//!
//! Each slice has its own pattern of signal among the coils, which is their covariance. That hardly depends on the contrast, the
//! sampling, the blips or the ghosts. Collapsed data have the sum of their slices' patterns.

use super::groups::{Groups, first_image_of_each};
use crate::mri::read::readouts::measurement::Measurement;
use crate::ops::{MatMul, eye, linalg};
use crate::{Complex64, NDArray, Result};

/// The images clearly have one pattern if their distance from it is under this share of that from the other.
const CLEARLY_NEARER: f64 = 0.5;

/// What the samples say of a scan's images.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Collapsed,
    SingleSlices,
    Unclear,
}

/// Whether the images in `image_rows` are like the sums of `factor` of the slices in `reference_rows`, or like their own slices alone.
pub(super) fn judge(
    measurement: &Measurement,
    image_rows: &[usize],
    reference_rows: Vec<usize>,
    factor: usize,
) -> Result<Verdict> {
    let Ok(groups) = Groups::of_rows(measurement, image_rows, reference_rows, factor) else {
        return Ok(Verdict::Unclear);
    };
    let image_rows = first_image_of_each(measurement, image_rows.to_vec());
    let of_reference = |counter: u16| pattern(measurement, &groups.reference_rows, counter);

    let mut from_own = 0.0;
    let mut from_sum = 0.0;
    for (group, &counter) in groups.collapsed_counters.iter().enumerate() {
        let of_image = pattern(measurement, &image_rows, counter)?;
        let mut sum = of_reference(groups.slice(group, 0).counter)?;
        for band in 1..factor {
            let of_band = of_reference(groups.slice(group, band).counter)?;
            sum.update(|sum| sum + &of_band)?;
        }
        from_own += distance(&of_image, &of_reference(counter)?)?;
        from_sum += distance(&of_image, &sum)?;
    }

    if from_sum < CLEARLY_NEARER * from_own {
        Ok(Verdict::Collapsed)
    } else if from_own < CLEARLY_NEARER * from_sum {
        Ok(Verdict::SingleSlices)
    } else {
        Ok(Verdict::Unclear)
    }
}

/// The coils' covariance in those of `rows` that have the slice `counter`. Double precision holds the squares of any raw numbers.
fn pattern(measurement: &Measurement, rows: &[usize], counter: u16) -> Result<NDArray<Complex64>> {
    let mut rows = rows.to_vec();
    rows.retain(|&row| measurement.readouts[row].counters.slice == counter);
    let mut by_coil = vec![Vec::new(); measurement.coils];
    measurement.each_coil(&rows, &mut |_, coil, samples| by_coil[coil].extend_from_slice(samples))?;

    let samples = NDArray::from_vec([measurement.coils, by_coil[0].len()], by_coil.concat())?;
    let samples = samples.cast::<Complex64>().eval()?;
    let covariance = MatMul::default().conj_right().apply(&samples, &samples.view().transpose()?)?;
    // Noise adds about the same all along the diagonal, so the mean of that is left out.
    let mean_power = linalg::trace(&covariance, 0)?.item()? / measurement.coils as f64;
    (&covariance - eye::<Complex64>(measurement.coils) * mean_power).eval()
}

/// One less the cosine of the angle between two patterns. It is 0 if they differ only in scale, and 1 if either is empty.
fn distance(one: &NDArray<Complex64>, other: &NDArray<Complex64>) -> Result<f64> {
    let product = (one.conj() * other).sum(..).item()?;
    let cosine = product.re / (one.norm().item()? * other.norm().item()?);
    Ok(if cosine.is_finite() { (1.0 - cosine).max(0.0) } else { 1.0 })
}
