//! Telling a trajectory's units from how far it reaches.
//!
//! The band is the range of frequencies that the header's matrix holds. In the right units, a trajectory about fills it on each axis.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::mri::read::readouts::scan_header::Encoding;
use crate::ops::Units;
use crate::{Error, Result};

/// How far beyond the band a trajectory may reach. What lies there is left out.
pub(super) const OVERSHOOT: f64 = 1.5;
/// The shares of the band that a trajectory spans if it was made for it.
const FULL_BAND: Range<f64> = 0.9..1.06;
/// The shares of the band that leave a trajectory's units a fair guess.
const ROUGHLY_FULL_BAND: Range<f64> = 0.3..OVERSHOOT;
/// An axis that spans less of its band than this is reported.
const LEAST_SHARE: f64 = 0.8;
/// The shares of two axes are the same if they differ by less than this.
const SAME_SHARE: f64 = 0.003;
/// The shares of two axes are plainly not the same if they differ by more than this.
const OTHER_SHARE: f64 = 0.01;
/// The share by which the encoded pixels along y may differ from those that x implies.
const PIXEL_SLACK: f64 = 0.02;

/// Units that a trajectory's numbers could be in.
pub(super) struct CandidateUnits {
    pub name: String,
    /// What turns each coordinate into cycles per reconstructed field of view.
    pub factors: [f64; 3],
}

/// How far a trajectory reaches, and how far the header says that it should.
pub(super) struct Band {
    /// The greatest magnitude of each coordinate, in the trajectory's own units.
    reach: [f64; 3],
    /// How many of the coordinates count: 2, or 3 in a volume.
    pub axes: usize,
    /// The encoded pixels in the reconstructed field of view.
    pixels: [f64; 3],
    pub oversampling: [f64; 3],
    /// The reconstructed field of view, or 0 where it is not stated.
    millimetres: [f64; 3],
}

impl Band {
    pub fn new(encoding: &Encoding, reach: [f64; 3], axes: usize) -> Self {
        let mut oversampling = [0, 1, 2].map(|axis| encoding.oversampling(axis));
        let mut pixels = [0, 1, 2].map(|axis| encoding.encoded.matrix[axis] as f64 / oversampling[axis]);
        // A radial scan's encoded y is often its number of spokes. Then the readout speaks for it.
        let recon = encoding.recon.matrix.map(|len| len as f64);
        let like_x = pixels[0] / recon[0] * recon[1];
        if (pixels[1] / like_x - 1.0).abs() > PIXEL_SLACK {
            pixels[1] = like_x;
            oversampling[1] = oversampling[0];
        }
        Self {
            reach,
            axes,
            pixels,
            oversampling: oversampling.map(|ratio| ratio.max(1.0)),
            millimetres: encoding.recon.field_of_view,
        }
    }

    /// The trajectory's greatest reach on any axis.
    pub fn farthest(&self) -> f64 {
        self.reach[..self.axes].iter().copied().fold(0.0, f64::max)
    }

    /// The share of the band that the trajectory spans along `axis`, once it is multiplied by `factors`.
    fn share(&self, axis: usize, factors: [f64; 3]) -> f64 {
        2.0 * self.reach[axis] * factors[axis] / self.pixels[axis]
    }

    /// The share along `axis` with the half cycle by which samples on a grid may end short of the edge, which counts on a short axis.
    fn generous_share(&self, axis: usize, factors: [f64; 3]) -> f64 {
        self.share(axis, factors) + self.pixels[axis].recip()
    }

    /// The share on the axis that the trajectory fills most.
    pub fn fullest_share(&self, units: &CandidateUnits) -> f64 {
        (0..self.axes).map(|axis| self.share(axis, units.factors)).fold(0.0, f64::max)
    }

    /// The least generous share on any axis that the trajectory moves along.
    fn emptiest_share(&self, units: &CandidateUnits) -> Option<f64> {
        let moving_axes = (0..self.axes).filter(|&axis| self.reach[axis] > 0.0);
        moving_axes.map(|axis| self.generous_share(axis, units.factors)).min_by(f64::total_cmp)
    }

    /// The share of the emptiest axis over that of the fullest, which is 1 if the trajectory has the band's proportions.
    fn evenness(&self, units: &CandidateUnits) -> f64 {
        let Some(emptiest) = self.emptiest_share(units) else { return 1.0 };
        (emptiest / self.fullest_share(units)).min(1.0)
    }

    /// How much less of its band the emptiest axis spans than the fullest does, as a share of that.
    fn spread(&self, units: &CandidateUnits) -> f64 {
        let shares = (0..self.axes).map(|axis| self.share(axis, units.factors));
        1.0 - shares.fold(f64::INFINITY, f64::min) / self.fullest_share(units)
    }

    /// The factors among `candidates` with which each axis comes closest to filling the band.
    fn best_factors(&self, candidates: impl IntoIterator<Item = [f64; 3]>) -> [f64; 3] {
        let misfit = |factors: &[f64; 3]| {
            (0..self.axes).map(|axis| self.share(axis, *factors).max(1e-9).ln().abs()).sum::<f64>()
        };
        candidates.into_iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b))).expect("there are candidates")
    }

    /// Takes each axis to be in `units` of its own pixel or field of view.
    fn per_axis(&self, units: Units) -> CandidateUnits {
        let [x, y, z] = self.oversampling.map(f64::recip);
        let factors = match units {
            // A field of view may be the reconstructed one or the encoded one.
            Units::FieldOfView => {
                self.best_factors([[1.0; 3], [1.0, 1.0, z], [x, y, 1.0], [x, y, z], [x, x, 1.0], [x, x, z], [x; 3]])
            }
            _ => self.pixels.map(|pixels| units.scale(1) * pixels),
        };
        CandidateUnits { name: units.to_string(), factors }
    }

    /// Takes each axis to be in `units` of its own, unless the trajectory has the band's proportions only if one axis's serve for all.
    /// KomaMRI, for one, divides all the coordinates by one number, so that only the axis with the finest voxel side reaches 0.5.
    pub fn in_proportion(&self, units: Units) -> CandidateUnits {
        let own = self.per_axis(units);
        if self.millimetres[..self.axes].contains(&0.0) {
            return own;
        }
        let with_scale_of =
            |axis: usize| self.millimetres.map(|width| own.factors[axis] * width / self.millimetres[axis]);
        let shared = CandidateUnits {
            name: format!("{units}, with one scale for all axes"),
            factors: self.best_factors((0..self.axes).map(with_scale_of)),
        };

        let is_better = self.evenness(&shared) > (self.evenness(&own) + OTHER_SHARE).max(FULL_BAND.start);
        // The half cycle that `evenness` forgives would hide sides that differ by only a few per cent.
        let is_exact = self.spread(&shared) < SAME_SHARE && self.spread(&own) > OTHER_SHARE;
        if is_better || is_exact { shared } else { own }
    }

    /// The units that most writers use.
    fn usual_units(&self) -> impl Iterator<Item = CandidateUnits> {
        [Units::Cycles, Units::FieldOfView, Units::Radians].into_iter().map(|units| self.in_proportion(units))
    }

    /// The units that few writers use, with the likelier first.
    fn rare_units(&self) -> Vec<CandidateUnits> {
        let mut candidates = Vec::new();
        for (length, millimetres) in [("metre", 1000.0), ("millimetre", 1.0), ("centimetre", 10.0)] {
            for (angle, turn) in [("cycles", 1.0), ("radians", TAU)] {
                let factors = self.millimetres.map(|width| width / millimetres / turn);
                candidates.push(CandidateUnits { name: format!("{angle} per {length}"), factors });
            }
        }
        candidates.push(self.in_proportion(Units::Nyquist));
        // A length fixes the axes' proportions, so it comes last where they are not the band's.
        candidates.sort_by_key(|units| self.evenness(units) < FULL_BAND.start);
        candidates
    }

    /// The first units in which the trajectory fills the band, or else the usual ones in which it comes closest.
    pub fn infer_units(&self) -> Result<CandidateUnits> {
        let mut all = self.usual_units().chain(self.rare_units());
        if let Some(exact) = all.find(|units| FULL_BAND.contains(&self.fullest_share(units))) {
            return Ok(exact);
        }

        let distance = |units: &CandidateUnits| self.fullest_share(units).ln().abs();
        let rough = self
            .usual_units()
            .chain([self.in_proportion(Units::Nyquist)])
            .filter(|units| ROUGHLY_FULL_BAND.contains(&self.fullest_share(units)));
        rough.min_by(|a, b| distance(a).total_cmp(&distance(b))).ok_or_else(|| {
            Error::invalid(format!(
                "its trajectory reaches {:.3}, which tells no units for its matrix; state them, as with --traj-units",
                self.farthest()
            ))
        })
    }

    /// A warning, if in `units` the trajectory is not the one that the header's matrix calls for.
    pub fn warning(&self, units: &CandidateUnits) -> Option<String> {
        let is_short = self.emptiest_share(units)? < LEAST_SHARE;
        let is_long = self.fullest_share(units) > LEAST_SHARE.recip();
        if !is_short && !is_long {
            return None;
        }
        let shares: Vec<String> =
            (0..self.axes).map(|axis| format!("{:.0}%", 100.0 * self.share(axis, units.factors))).collect();
        Some(format!(
            "warning: the trajectory spans {} of the matrix's band; if its units are not {}, the image has a wrong size or shape",
            shares.join(" x "),
            units.name
        ))
    }
}
