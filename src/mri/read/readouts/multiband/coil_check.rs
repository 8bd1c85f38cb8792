//! Asking the samples whether images are collapsed, where the header does not say and the counters only suggest it.
//!
//! Each slice has its own pattern of signal among the coils, which is their covariance. That hardly depends on the contrast, the
//! sampling, the blips or the ghosts. Collapsed data have the sum of their slices' patterns.

use super::groups::{Groups, first_image_of_each};
use crate::mri::read::readouts::measurement::Measurement;
use crate::ops::MatMul;
use crate::{Complex64, NDArray, Result};

/// Whether the images in `image_rows` are more like the sums of `factor` of the slices in `reference_rows` than like their own alone.
pub(super) fn are_collapsed(
    measurement: &Measurement,
    image_rows: &[usize],
    reference_rows: Vec<usize>,
    factor: usize,
) -> Result<bool> {
    let Ok(groups) = Groups::of_rows(measurement, image_rows, reference_rows, factor) else { return Ok(false) };
    let image_rows = first_image_of_each(measurement, image_rows.to_vec());
    let of_reference = |counter: u16| covariance(measurement, &groups.reference_rows, counter);

    let mut likeness_to_own = 0.0;
    let mut likeness_to_sum = 0.0;
    for (group, &counter) in groups.collapsed_counters.iter().enumerate() {
        let of_image = covariance(measurement, &image_rows, counter)?;
        let mut sum = of_reference(groups.slice(group, 0).counter)?;
        for band in 1..factor {
            let of_band = of_reference(groups.slice(group, band).counter)?;
            sum.update(|sum| sum + &of_band)?;
        }
        likeness_to_own += likeness(&of_image, &of_reference(counter)?)?;
        likeness_to_sum += likeness(&of_image, &sum)?;
    }
    // A single coil has no pattern, and its likenesses differ only by rounding.
    Ok(measurement.coils > 1 && likeness_to_sum > likeness_to_own)
}

/// The coils' covariance in those of `rows` that have the slice `counter`. Double precision holds the squares of any raw numbers.
fn covariance(measurement: &Measurement, rows: &[usize], counter: u16) -> Result<NDArray<Complex64>> {
    let mut rows = rows.to_vec();
    rows.retain(|&row| measurement.readouts[row].counters.slice == counter);
    let mut by_coil = vec![Vec::new(); measurement.coils];
    measurement.each_coil(&rows, &mut |_, coil, samples| by_coil[coil].extend_from_slice(samples))?;

    let samples = NDArray::from_vec([measurement.coils, by_coil[0].len()], by_coil.concat())?;
    let samples = samples.cast::<Complex64>().eval()?;
    MatMul::default().conj_right().apply(&samples, &samples.view().transpose()?)
}

/// The cosine of the angle between two covariances, which is 1 if they have one pattern, and 0 if either has no signal.
fn likeness(one: &NDArray<Complex64>, other: &NDArray<Complex64>) -> Result<f64> {
    let product = (one.conj() * other).sum(..).item()?;
    let cosine = product.re / (one.norm().item()? * other.norm().item()?);
    Ok(if cosine.is_finite() { cosine } else { 0.0 })
}
