//! What a reconstruction must know of a whole scan before it starts on any piece.

use crate::mri::calibrate::centre::{Centre, coverage};
use crate::mri::calibrate::measured;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SPACE, TIME, narrowed};
use crate::mri::pieces::division::{Division, LONGEST_BATCH};
use crate::mri::scan::gaps::{Gaps, Reported};
use crate::mri::{Acquisition, CoilMatrix};
use crate::ops::Axes;
use crate::{ArrayRef, Error, Result};

/// The side of the centre that the peak is estimated from.
const CENTRE: usize = 24;

/// How fully a scan is sampled, and how bright its image is. Those of the parts of a scan [merge](Self::merge) to the whole's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Survey {
    /// `None` until there is a piece with any sample.
    sampled_fraction: Option<f64>,
    peak: f32,
    /// That of the centre of k-space, as it is and after whitening.
    energies: [f64; 2],
    gaps: Gaps,
    reported: Reported,
}

impl Survey {
    /// That of `scan`.
    pub fn of(scan: &Acquisition) -> Result<Self> {
        // The centre of non-Cartesian data is found in a copy of them.
        Self::of_parts(scan, true, if scan.axes.is_cartesian() { LONGEST_BATCH } else { 1 })
    }

    /// The samples take longest to count.
    pub(crate) fn of_parts(scan: &Acquisition, counts_samples: bool, pieces_at_once: usize) -> Result<Self> {
        let layout = scan.check()?;
        let whitening = scan.whitening()?;
        let mut division = Division::new(scan, &layout, pieces_at_once)?;
        let mut survey = Self { reported: scan.internal.reported, ..Self::default() };
        while let Some((block, batch)) = division.next_batch()? {
            match Self::of_batch(&batch, counts_samples, whitening.as_ref()) {
                Err(Error::OutOfMemory { .. } | Error::Limit { .. }) if batch.len() > 1 => {
                    division.put_back_in_halves(block);
                }
                found => {
                    let gaps = if counts_samples { measured::gaps(scan, &batch)? } else { Gaps::default() };
                    survey = survey.merge(Self { gaps, ..found? });
                }
            }
        }
        Ok(survey)
    }

    fn of_batch(batch: &Batch, counts_samples: bool, whitening: Option<&CoilMatrix>) -> Result<Self> {
        let sampled_fraction = if counts_samples { least_sampled_fraction(batch)? } else { None };
        let mut survey = Self::default();
        for (piece, centre) in batch.centres(CENTRE, None)?.iter().enumerate() {
            let peak = peak(batch, piece, centre)?;
            let energies = energies(centre, whitening)?;
            survey = survey.merge(Self { sampled_fraction, peak, energies, ..Self::default() });
        }
        Ok(survey)
    }

    /// What gives the whitened image its earlier scale.
    pub(crate) fn whitening_gain(&self) -> f32 {
        Some((self.energies[0] / self.energies[1]).sqrt() as f32).filter(|gain| gain.is_normal()).unwrap_or(1.0)
    }

    /// That of both together.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            sampled_fraction: self.sampled_fraction.into_iter().chain(other.sampled_fraction).reduce(f64::min),
            peak: self.peak.max(other.peak),
            energies: [0, 1].map(|stage| self.energies[stage] + other.energies[stage]),
            gaps: self.gaps.merge(other.gaps),
            reported: if self.reported == Reported::default() { other.reported } else { self.reported },
        }
    }

    /// Whether the scan lacks one side of k-space, a few lines, or a part of some slice or frame, which is not undersampling.
    pub fn is_incomplete(&self) -> bool {
        self.reported != Reported::default() || !self.remarks().is_empty()
    }

    /// What an [incomplete](Self::is_incomplete) scan lacks, and in which slices or frames, unless [its own
    /// remarks](Acquisition::remarks) say so already.
    pub fn remarks(&self) -> Vec<String> {
        self.gaps.remarks(self.reported)
    }

    /// The share of k-space that is sampled, in the piece with the least that is not empty. Margins without any sample, from
    /// partial Fourier or zero padding, do not count.
    /// For non-Cartesian data, it is the share of the grid points within their reach that have a sample near them.
    pub fn sampled_fraction(&self) -> f64 {
        self.sampled_fraction.unwrap_or(0.0)
    }

    /// An estimate of the image's peak that a few bright pixels do not sway: the 99th percentile of a blurred root sum of
    /// squares, in the brightest piece.
    pub fn peak(&self) -> f32 {
        self.peak
    }
}

/// The [peak](Survey::peak) of each piece by itself.
pub(crate) fn piece_peaks(batch: &Batch) -> Result<Vec<f32>> {
    batch.centres(CENTRE, None)?.iter().enumerate().map(|(piece, centre)| peak(batch, piece, centre)).collect()
}

fn peak(batch: &Batch, piece: usize, centre: &Centre) -> Result<f32> {
    let peak = centre.peak(batch.size)?;
    if peak != 0.0 {
        return Ok(peak);
    }
    // Nothing is known of the centre, so this is the root mean square of the zero-filled image.
    let pixels = batch.image_shape(1, 1).iter().product::<usize>() / batch.len();
    Ok(batch.norm_of(piece)? / (pixels as f32).sqrt())
}

fn energies(centre: &Centre, whitening: Option<&CoilMatrix>) -> Result<[f64; 2]> {
    let Some(matrix) = whitening else { return Ok([0.0; 2]) };
    let norms = [centre.data.norm().item()?, matrix.apply(&centre.data, 0)?.norm().item()?];
    Ok(norms.map(|norm| f64::from(norm).powi(2)))
}

/// `None` if no piece has any sample.
fn least_sampled_fraction(batch: &Batch) -> Result<Option<f64>> {
    let mut counts = Vec::new();
    if let Some(points) = &batch.points {
        counts.push(count_covered_points(batch, points)?);
    } else {
        let sampled = batch.sampled()?;
        for piece in 0..sampled.shape()[PIECES] {
            counts.push(count_samples(&narrowed(sampled.view(), PIECES, piece..piece + 1)?)?);
        }
    }
    Ok(counts.into_iter().filter(|[sampled, _]| *sampled > 0.0).map(|[sampled, all]| sampled / all).reduce(f64::min))
}

/// The sampled positions of one piece's `mask`, and all that count.
fn count_samples(mask: &ArrayRef<u32>) -> Result<[f64; 2]> {
    let sampled = mask.not_equal(0).max(Axes::keep(&[COILS])).eval()?;
    let mut counts = [f64::from(sampled.cast::<f32>().sum(..).item()?), sampled.shape()[TIME] as f64];
    for axis in SPACE.into_iter().filter(|&axis| sampled.shape()[axis] > 1) {
        let others: Vec<usize> = (0..sampled.rank()).filter(|&other| other != axis).collect();
        let along = sampled.max(&others).eval()?.to_vec()?;
        let first = along.iter().position(|&any| any != 0);
        let last = along.iter().rposition(|&any| any != 0);
        counts[1] *= first.zip(last).map_or(0, |(first, last)| last - first + 1) as f64;
    }
    Ok(counts)
}

/// The grid points that have one of a trajectory's samples near them, and all that are within its reach.
fn count_covered_points(batch: &Batch, points: &ArrayRef<f32>) -> Result<[f64; 2]> {
    let positions = batch.positions(points)?;
    let [nx, ny, nz] = batch.size;
    let reach = [0, 1, 2].map(|axis| {
        positions.iter().filter(|(_, is_taken)| *is_taken).map(|(point, _)| point[axis].abs()).fold(0.5, f32::max)
    });
    // A stack of discs reaches less of the ellipsoid's outside than a ball does, so the ellipsoid serves for both.
    let is_inside = |cell: usize| {
        let from_centre = [(cell / (ny * nz), nx), (cell / nz % ny, ny), (cell % nz, nz)]
            .map(|(index, len)| index as f32 - (len / 2) as f32);
        from_centre.iter().zip(reach).map(|(distance, reach)| (distance / reach).powi(2)).sum::<f32>() <= 1.0
    };
    let mut counts = [0.0; 2];
    for frame in positions.chunks(positions.len() / batch.kspace.shape()[TIME]) {
        let is_covered = coverage(frame.iter().filter(|(_, is_taken)| *is_taken).map(|(point, _)| *point), batch.size);
        for (_, is_covered) in is_covered.into_iter().enumerate().filter(|&(cell, _)| is_inside(cell)) {
            counts = [counts[0] + f64::from(is_covered), counts[1] + 1.0];
        }
    }
    Ok(counts)
}
