//! What a reconstruction must know of a whole scan before it starts on any piece.

use super::Acquisition;
use super::centre::coverage;
use super::piece::{self, COILS, Piece, SPACE, TIME};
use crate::Result;
use crate::ops::Axes;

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
}

impl Survey {
    /// That of `scan`.
    pub fn of(scan: &Acquisition) -> Result<Self> {
        Self::of_parts(scan, true)
    }

    /// The samples take longest to count.
    pub(super) fn of_parts(scan: &Acquisition, counts_samples: bool) -> Result<Self> {
        let (layout, whitening) = (scan.check()?, scan.whitening()?);
        piece::indices(scan)?.try_fold(Self::default(), |all, index| {
            let piece = Piece::new(scan, &layout, &index)?;
            let ([sampled, positions], centre) =
                (if counts_samples { count_samples(&piece)? } else { [0.0; 2] }, piece.centre(CENTRE, None)?);
            let peak = match centre.peak(piece.size)? {
                // Nothing is known of the centre, so this is the root mean square of the zero-filled image.
                0.0 => piece.kspace.norm().item()? / (piece.image_shape(1, 1).iter().product::<usize>() as f32).sqrt(),
                peak => peak,
            };
            let norms = whitening
                .as_ref()
                .map(|matrix| Result::Ok([centre.data.norm().item()?, matrix.apply(&centre.data, 0)?.norm().item()?]));
            let energies = norms.transpose()?.unwrap_or_default().map(|norm| f64::from(norm).powi(2));
            Ok(all.merge(Self { sampled_fraction: (sampled > 0.0).then(|| sampled / positions), peak, energies }))
        })
    }

    /// What gives the whitened image its earlier scale.
    pub(super) fn whitening_gain(&self) -> f32 {
        Some((self.energies[0] / self.energies[1]).sqrt() as f32).filter(|gain| gain.is_normal()).unwrap_or(1.0)
    }

    /// That of both together.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            sampled_fraction: self.sampled_fraction.into_iter().chain(other.sampled_fraction).reduce(f64::min),
            peak: self.peak.max(other.peak),
            energies: [0, 1].map(|stage| self.energies[stage] + other.energies[stage]),
        }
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

/// The sampled positions, and all that count.
fn count_samples(piece: &Piece) -> Result<[f64; 2]> {
    let Some(points) = &piece.points else {
        let sampled = piece.sampled()?.not_equal(0).max(Axes::keep(&[COILS])).eval()?;
        let mut counts = [f64::from(sampled.cast::<f32>().sum(..).item()?), sampled.shape()[TIME] as f64];
        for axis in SPACE.into_iter().filter(|&axis| sampled.shape()[axis] > 1) {
            let along = sampled
                .max(&(0..sampled.rank()).filter(|&other| other != axis).collect::<Vec<_>>())
                .eval()?
                .to_vec()?;
            let [first, last] = [along.iter().position(|&any| any != 0), along.iter().rposition(|&any| any != 0)];
            counts[1] *= first.zip(last).map_or(0, |(first, last)| last - first + 1) as f64;
        }
        return Ok(counts);
    };
    let (positions, [nx, ny, nz]) = (piece.positions(points)?, piece.size);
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
    for frame in positions.chunks(positions.len() / piece.kspace.shape()[TIME]) {
        let is_covered = coverage(frame.iter().filter(|(_, is_taken)| *is_taken).map(|(point, _)| *point), piece.size);
        for (_, is_covered) in is_covered.into_iter().enumerate().filter(|&(cell, _)| is_inside(cell)) {
            counts = [counts[0] + f64::from(is_covered), counts[1] + 1.0];
        }
    }
    Ok(counts)
}
