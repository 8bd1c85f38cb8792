//! Drawing the noise of one piece's replicas: where the piece has samples, and as strong as each sample's own noise is.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use super::held::only_batch;
use super::level::Level;
use crate::layout::Block;
use crate::mri::calibrate::dense::along_axis;
use crate::mri::calibrate::noise::Noise;
use crate::mri::{Acquisition, Axis};
use crate::ops::{Axes, Random};
use crate::{Complex32, NDArray, Order, Result};

/// The seed of the first replica of the first piece. No simulation is likely to have drawn its own noise from the same.
const FIRST_SEED: u64 = 0x2008_0060_0895_0907;
/// Noise below this share of the samples' root mean square would drown in rounding, so this much is added, and the maps are scaled back.
const LEAST_NOISE: f32 = 3e-5;
/// An estimate that is this many times the noise in the background of lines is more than chance explains.
const MOST_OVER_BACKGROUND: f32 = 1.4;

/// The noise for the replicas of one piece.
pub(super) struct NoiseSource<'a> {
    pub level: &'a Level,
    /// The root mean square of one coil's complex noise in one sample, in the scan.
    pub true_deviation: f32,
    /// Whether that is an estimate which seems to have taken signal for noise.
    pub seems_too_high: bool,
    /// The standard deviation of the noise that is drawn, which is more if the scan has next to none.
    pub deviation: f32,
    /// What that is multiplied by in each sample: 0 where none was taken, and below 1 for an average. It has the k-space's axes.
    pub strengths: NDArray<f32>,
    seed: u64,
}

impl<'a> NoiseSource<'a> {
    /// The noise for `piece`, which is as it was measured, of a scan with this `level`.
    pub fn new(piece: &Acquisition, level: &'a Level) -> Result<Self> {
        let mut strengths = sampled(piece)?;
        let sample_count = strengths.sum(..).item()? * (piece.kspace.len() / strengths.len()) as f32;
        let least = LEAST_NOISE * piece.kspace.norm().item()? / sample_count.max(1.0).sqrt();

        // An estimate is of the samples as they are, with their averaging.
        let mut seems_too_high = false;
        let true_deviation = match level.deviation {
            Some(deviation) => deviation,
            None => {
                let estimate = Noise::of(&only_batch(piece)?, 0)?;
                seems_too_high = exceeds_background(&estimate, piece);
                estimate.deviation
            }
        };
        if level.deviation.is_some()
            && let Some(of_readouts) = strengths_of_readouts(piece, level.dwell_time_us)?
        {
            strengths = (&strengths * &of_readouts).eval()?;
        }
        let seed = FIRST_SEED.wrapping_add(number_in_scan(piece) << 32);
        Ok(Self { level, true_deviation, seems_too_high, deviation: true_deviation.max(least), strengths, seed })
    }

    /// The noise of the replica with `number`, with the shape and on the device of the k-space of `piece`.
    pub fn draw(&self, piece: &Acquisition, number: usize) -> Result<NDArray<Complex32>> {
        let kspace = &piece.kspace;
        let order = if kspace.is_packed(Order::RowMajor) { Order::RowMajor } else { Order::ColumnMajor };
        let mut random = Random::new(self.seed.wrapping_add(number as u64)).on(&piece.working_device());
        let mut noise = random.normal::<Complex32>((kspace.shape(), order))?;
        if let Some(mixing) = &self.level.mixing
            && let Some(coil_axis) = piece.axes.position(Axis::Coil)
        {
            noise = along_axis(mixing, &noise, coil_axis)?;
        }
        noise.update(|noise| noise * (&self.strengths * self.deviation))?;

        // The noise of a multi-band scan came before its slices were separated, which amplifies it.
        if let Some(separation) = piece.internal.bands.separation() {
            let part_of = piece.internal.part_of.as_ref().expect("a piece knows its place");
            separation
                .apply(Some(&Block { start: part_of.start.clone(), shape: kspace.shape().to_vec() }), &mut noise)?;
        }
        Ok(noise)
    }
}

/// Whether the `estimate` for `piece` is well above the noise in the background of its lines.
fn exceeds_background(estimate: &Noise, piece: &Acquisition) -> bool {
    // A scanner's filter weakens the ends of its readouts, so their background tells nothing.
    let is_from_scanner = piece.crop.is_some() || !piece.readouts().is_empty();
    let is_above = |background: f32| estimate.deviation > MOST_OVER_BACKGROUND * background;
    !is_from_scanner && estimate.background.is_some_and(is_above)
}

/// 1 where `piece` has a sample, and otherwise 0. It has the k-space's shape, but for one coil if all are alike.
fn sampled(piece: &Acquisition) -> Result<NDArray<f32>> {
    let coil_axis = piece.axes.position(Axis::Coil);
    let mut shape = piece.kspace.shape().to_vec();
    if let Some(mask) = &piece.mask {
        if let Some(axis) = coil_axis {
            shape[axis] = mask.shape()[axis];
        }
        return mask.view().broadcast(&shape)?.not_equal(0).cast().eval();
    }

    let has_value = || piece.kspace.not_equal(Complex32::ZERO);
    let in_any_coil = has_value().max(Axes::keep(coil_axis.as_slice())).eval()?;
    let other_axes: Vec<usize> = (0..shape.len()).filter(|&axis| Some(axis) != coil_axis).collect();
    let is_live = has_value().max(Axes::keep(&other_axes[..])).eval()?;
    if is_live.min(..).item()? == 0 { (&in_any_coil * &is_live).cast().eval() } else { in_any_coil.cast().eval() }
}

/// The noise in each sample of `piece`, relative to that of one readout with the dwell time `reference_us`. Readouts that meet have been
/// averaged. It is `None` unless the scan was assembled from readouts.
fn strengths_of_readouts(piece: &Acquisition, reference_us: Option<f32>) -> Result<Option<NDArray<f32>>> {
    let readouts = piece.readouts();
    let Some(coil_axis) = piece.axes.position(Axis::Coil).filter(|_| !readouts.is_empty()) else { return Ok(None) };
    let mut shape = piece.kspace.shape().to_vec();
    shape[coil_axis] = 1;

    let mut counts = NDArray::<f32>::zeros((&shape[..], Order::ColumnMajor))?;
    let mut powers = NDArray::<f32>::zeros((&shape[..], Order::ColumnMajor))?;
    for mut readout in readouts {
        readout.block.shape[coil_axis] = 1;
        let power = reference_us.zip(readout.dwell_time_us).map_or(1.0, |(reference, own)| reference / own);
        counts.view_mut().block(&readout.block)?.update(|counts| counts + 1.0)?;
        powers.view_mut().block(&readout.block)?.update(|powers| powers + power)?;
    }
    // A sample that no readout accounts for has been put there by the user.
    counts.equal(0.0).select(1.0, powers.sqrt() / &counts).eval().map(Some)
}

/// The number of `piece` among all those of its scan, however that is divided into blocks.
fn number_in_scan(piece: &Acquisition) -> u64 {
    let part_of = piece.internal.part_of.as_ref().expect("a piece knows its place");
    let mut number = 0;
    for axis in piece.axes.independent() {
        number = number * part_of.whole_shape[axis] + part_of.start[axis];
    }
    number as u64
}
