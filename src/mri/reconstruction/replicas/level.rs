//! How strong the noise of a scan's readouts is, and how it is correlated between the coils.
//!
//! A readout is what all coils receive in one go, such as one line of k-space. Its dwell time is the time from one sample to the next,
//! and its noise's power is in inverse proportion to that.

use crate::mri::Acquisition;
use crate::mri::calibrate::dense::{covariance, eigenpairs};
use crate::ops::concatenate;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// The spectrum of noise samples is taken over stretches of this length.
const STRETCH: usize = 64;
/// The middle of that spectrum counts as stronger than the whole if it is so by this many standard errors.
const STANDARD_ERRORS: f32 = 4.0;

/// What is known of the noise of a whole scan.
pub(super) struct Level {
    /// The root mean square of one coil's complex noise in one sample of one readout. Without it, each slice has an estimate.
    pub deviation: Option<f32>,
    /// The dwell time in microseconds that the deviation is for, unless it is for that of every readout.
    pub dwell_time_us: Option<f32>,
    /// A matrix that turns white noise into noise with the coils' correlations and the same mean power, if those are known.
    pub mixing: Option<NDArray<Complex32>>,
    /// A few noise samples with the covariance of all that the scan has. They prewhiten it alike, and sooner.
    pub few_samples: Option<NDArray<Complex32>>,
    /// Where all this is from, in a sentence for the user.
    pub remark: String,
}

impl Level {
    /// The noise of `scan`, by its noise `samples` and by the level that the user may have `given`.
    pub fn of(samples: Option<&NDArray<Complex32>>, scan: &Acquisition, given: Option<f32>) -> Result<Self> {
        let mut level =
            Self { deviation: given, dwell_time_us: None, mixing: None, few_samples: None, remark: String::new() };
        let samples = samples.map(|samples| samples.copy().map(|copy| copy.on(&Device::cpu()))).transpose()?;
        let mut measured = 0.0;
        if let Some(samples) = &samples {
            measured = samples.norm().item()? / (samples.len() as f32).sqrt();
        }

        match (samples.filter(|_| measured > 0.0), given) {
            (Some(samples), _) => level.take_from(&samples, measured, scan)?,
            (None, Some(_)) => {
                level.remark = "the replicas' noise has the given level, and is uncorrelated between the coils".into();
            }
            (None, None) if scan.internal.bands.separation().is_some() => {
                return Err(Error::invalid(
                    "the noise of a multi-band scan cannot be estimated from its separated slices; give its level, or noise samples",
                ));
            }
            (None, None) => {
                level.remark =
                    "there are no noise samples, so the replicas' noise is estimated from the edge of k-space, \
                                and is taken to be uncorrelated between the coils"
                        .into();
            }
        }
        if let Some(deviation) = &mut level.deviation {
            *deviation *= scan.internal.noise_notes.regridding_gain.unwrap_or(1.0);
        }
        Ok(level)
    }

    /// Takes the correlations from the noise `samples` of `scan`, whose root mean square is `measured`, and the level unless it is given.
    fn take_from(&mut self, samples: &ArrayRef<Complex32>, measured: f32, scan: &Acquisition) -> Result<()> {
        let mixing = mixing_of(samples)?;
        let once = (&mixing * (measured * (mixing.shape()[0] as f32).sqrt())).eval()?;
        self.few_samples = Some(concatenate(&[&once, &once], 1)?);
        self.mixing = Some(mixing);
        if self.deviation.is_some() {
            self.remark = "the replicas' noise has the given level, and the correlations of the noise samples".into();
            return Ok(());
        }

        let deviation = measured * passband_gain(samples, measured)?;
        self.deviation = Some(deviation);
        self.remark = format!("the replicas' noise is that of the noise samples, {deviation:.3e} in a sample");
        let knows_own_dwell_time = scan.internal.noise_notes.image_dwell_time_us.is_some();
        self.dwell_time_us = scan.internal.noise_notes.dwell_time_us.filter(|_| knows_own_dwell_time);
        match self.dwell_time_us {
            Some(time) => self.remark += &format!(" at a dwell time of {time:.3} µs"),
            None => self.remark += ", which are taken to have the dwell time of the image's samples",
        }
        Ok(())
    }
}

/// A square root of the covariance of noise `samples`, which are coils × samples, scaled to a mean power of 1.
fn mixing_of(samples: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let (powers, vectors) = eigenpairs(&covariance(samples, 0)?)?;
    let mean = powers.iter().sum::<f32>() / powers.len() as f32;
    let roots = NDArray::from_vec(powers.len(), powers.iter().map(|power| (power.max(0.0) / mean).sqrt()).collect())?;
    (&vectors * &roots).eval()
}

/// How much stronger noise `samples` are in the middle half of their spectrum than their root mean square, which is `measured`.
///
/// A receiver's filter weakens the ends of the spectrum. Readouts are oversampled twice, so that the image lies in the middle half.
fn passband_gain(samples: &ArrayRef<Complex32>, measured: f32) -> Result<f32> {
    let coils = samples.shape()[0];
    let stretches = samples.shape()[1] / STRETCH;
    if stretches == 0 {
        return Ok(1.0);
    }
    let whole_stretches = samples.view().slice(1, ..stretches * STRETCH)?;
    let spectra = whole_stretches.reshaped([coils, stretches, STRETCH])?.fft_centered(&[2])?;
    let middle = spectra.view().slice(2, STRETCH / 4..3 * STRETCH / 4)?;
    let power_ratio = (middle / measured).abs2().mean(..).item()?;

    let standard_error = ((stretches * STRETCH) as f32).sqrt().recip();
    Ok(if power_ratio > 1.0 + STANDARD_ERRORS * standard_error { power_ratio.sqrt() } else { 1.0 })
}
