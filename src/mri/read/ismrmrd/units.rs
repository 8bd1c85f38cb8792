//! The units of a trajectory, which ISMRMRD leaves to each writer, and the grid that it is reconstructed on.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::mri::read::header::Encoding;
use crate::ops::Units;
use crate::{Error, Result};

/// How far beyond the matrix's band a trajectory may reach. What lies there is left out.
const OVERSHOOT: f64 = 1.5;
/// The shares of the band that a trajectory spans if it was made for it, and those that leave its units a fair guess.
const FULL_BAND: Range<f64> = 0.9..1.06;
const ROUGHLY_FULL_BAND: Range<f64> = 0.3..OVERSHOOT;
/// An axis that spans less of its band than this is reported.
const LEAST_SHARE: f64 = 0.8;

pub(super) struct Scaling {
    /// To cycles per field of view of `size`.
    factors: [f64; 3],
    /// The encoded field of view in reconstructed pixels, and the part of it that is wanted.
    pub size: [usize; 3],
    pub crop: [usize; 3],
    pub remarks: Vec<String>,
}

impl Scaling {
    /// For points that reach `extent`. The partitions of a stack are in cycles per encoded field of view already.
    pub fn new(encoding: &Encoding, extent: [f64; 3], is_stack: bool, given: Option<Units>) -> Result<Self> {
        let is_volume = !is_stack && extent[2] > 0.0 && encoding.encoded.matrix[2].max(encoding.recon.matrix[2]) > 1;
        let crop =
            [0, 1, 2].map(|axis| if axis < 2 || is_volume || is_stack { encoding.recon.matrix[axis] } else { 1 });
        let band = Band::new(encoding, extent, 2 + usize::from(is_volume));
        let reading = match given {
            Some(units) => band.reading_in_proportion(units),
            None => band.infer()?,
        };
        if band.filling(&reading) > OVERSHOOT {
            return Err(Error::invalid(format!(
                "its trajectory reaches {:.3}, which in the units {} is far outside the band of the matrix {crop:?}",
                band.farthest(),
                reading.name
            )));
        }

        // A readout's oversampling widens the field of view in each direction that it turns through.
        let widening = [band.oversampling[0], band.oversampling[0].max(band.oversampling[1]), band.oversampling[2]];
        let mut size = [1; 3];
        let mut factors = [0.0; 3];
        for axis in 0..band.axes {
            size[axis] = crop[axis] + 2 * (crop[axis] as f64 * (widening[axis] - 1.0) / 2.0).round() as usize;
            factors[axis] = reading.factors[axis] * size[axis] as f64 / crop[axis] as f64;
        }
        if is_stack {
            size[2] = encoding.grid()[2];
            factors[2] = 1.0;
        }

        let mut remarks = Vec::new();
        if given.is_none_or(|units| units.to_string() != reading.name) {
            let farthest = band.farthest();
            remarks
                .push(format!("the trajectory reaches {farthest:.3}, so its units are taken to be {}", reading.name));
        }
        remarks.extend(band.doubt(&reading));
        if extent[2] > 0.0 && !is_volume {
            remarks.push("the trajectory's third column holds no z, and is left unused".into());
        }
        Ok(Self { factors, size, crop, remarks })
    }

    /// Whether `point` is a sample within the band. If not, it goes to a corner, where it hardly sways the others' density.
    pub fn apply(&self, point: &mut [f32; 3]) -> bool {
        let scaled = [0, 1, 2].map(|axis| f64::from(point[axis]) * self.factors[axis]);
        let edge = self.size.map(|len| len as f64 / 2.0);
        let is_inside = (0..3).all(|axis| scaled[axis].abs() <= edge[axis] * (1.0 + 1e-4));
        let corner = |axis: usize| (self.size[axis] / 2) as f64;
        *point = [0, 1, 2]
            .map(|axis| if is_inside { scaled[axis].clamp(-edge[axis], edge[axis]) } else { corner(axis) } as f32);
        is_inside
    }
}

/// One way to understand a trajectory's numbers.
struct Reading {
    name: String,
    /// To cycles per reconstructed field of view.
    factors: [f64; 3],
}

/// How far a trajectory reaches, and how far the header says that it should.
struct Band {
    extent: [f64; 3],
    axes: usize,
    /// The encoded pixels in the reconstructed field of view.
    pixels: [f64; 3],
    oversampling: [f64; 3],
    /// That field of view, or 0 where it is not stated.
    millimetres: [f64; 3],
}

impl Band {
    fn new(encoding: &Encoding, extent: [f64; 3], axes: usize) -> Self {
        let mut oversampling = [0, 1, 2].map(|axis| encoding.oversampling(axis));
        let mut pixels = [0, 1, 2].map(|axis| encoding.encoded.matrix[axis] as f64 / oversampling[axis]);
        // A radial scan's encoded y is often its number of spokes. Then the readout speaks for it.
        let recon = encoding.recon.matrix.map(|len| len as f64);
        let like_x = pixels[0] / recon[0] * recon[1];
        if (pixels[1] / like_x - 1.0).abs() > 0.02 {
            pixels[1] = like_x;
            oversampling[1] = oversampling[0];
        }
        Self {
            extent,
            axes,
            pixels,
            oversampling: oversampling.map(|ratio| ratio.max(1.0)),
            millimetres: encoding.recon.field_of_view,
        }
    }

    fn farthest(&self) -> f64 {
        self.extent[..self.axes].iter().copied().fold(0.0, f64::max)
    }

    /// The share of the band that the trajectory spans along `axis`.
    fn share(&self, axis: usize, factors: [f64; 3]) -> f64 {
        2.0 * self.extent[axis] * factors[axis] / self.pixels[axis]
    }

    /// The share along `axis` with the half cycle by which samples on a grid may end short of the edge, which counts on a short axis.
    fn generous_share(&self, axis: usize, factors: [f64; 3]) -> f64 {
        self.share(axis, factors) + self.pixels[axis].recip()
    }

    /// The share on the fullest axis.
    fn filling(&self, reading: &Reading) -> f64 {
        (0..self.axes).map(|axis| self.share(axis, reading.factors)).fold(0.0, f64::max)
    }

    /// The axis with the least share, of those that the trajectory moves along.
    fn emptiest_axis(&self, factors: [f64; 3]) -> Option<usize> {
        let by_share =
            |a: &usize, b: &usize| self.generous_share(*a, factors).total_cmp(&self.generous_share(*b, factors));
        (0..self.axes).filter(|&axis| self.extent[axis] > 0.0).min_by(by_share)
    }

    /// The share of the emptiest axis over that of the fullest, which is 1 if the trajectory has the band's proportions.
    fn evenness(&self, reading: &Reading) -> f64 {
        let Some(axis) = self.emptiest_axis(reading.factors) else { return 1.0 };
        (self.generous_share(axis, reading.factors) / self.filling(reading)).min(1.0)
    }

    /// How much less of its band the emptiest axis spans than the fullest does, as a share of that.
    fn spread(&self, reading: &Reading) -> f64 {
        let shares = (0..self.axes).map(|axis| self.share(axis, reading.factors));
        1.0 - shares.fold(f64::INFINITY, f64::min) / self.filling(reading)
    }

    /// Those of `candidates` with which each axis comes closest to filling the band.
    fn best_factors(&self, candidates: impl IntoIterator<Item = [f64; 3]>) -> [f64; 3] {
        let misfit = |factors: &[f64; 3]| {
            (0..self.axes).map(|axis| self.share(axis, *factors).max(1e-9).ln().abs()).sum::<f64>()
        };
        candidates.into_iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b))).expect("there are candidates")
    }

    /// With each axis in `units` of its own pixel or field of view.
    fn reading(&self, units: Units) -> Reading {
        let [x, y, z] = self.oversampling.map(f64::recip);
        let factors = match units {
            // A field of view may be the reconstructed one or the encoded one.
            Units::FieldOfView => {
                self.best_factors([[1.0; 3], [1.0, 1.0, z], [x, y, 1.0], [x, y, z], [x, x, 1.0], [x, x, z], [x; 3]])
            }
            _ => self.pixels.map(|pixels| units.scale(1) * pixels),
        };
        Reading { name: units.to_string(), factors }
    }

    /// With each axis in `units` of its own, unless the trajectory has the band's proportions only if one axis's serve for all.
    /// KomaMRI, for one, divides all the coordinates by one number, so that only the axis with the finest voxel side reaches 0.5.
    fn reading_in_proportion(&self, units: Units) -> Reading {
        let own = self.reading(units);
        if self.millimetres[..self.axes].contains(&0.0) {
            return own;
        }
        let with_scale_of =
            |axis: usize| self.millimetres.map(|width| own.factors[axis] * width / self.millimetres[axis]);
        let shared = Reading {
            name: format!("{units}, with one scale for all axes"),
            factors: self.best_factors((0..self.axes).map(with_scale_of)),
        };
        let is_better = self.evenness(&shared) > (self.evenness(&own) + 0.01).max(FULL_BAND.start);
        // The half cycle that `evenness` forgives would hide sides that differ by only a few per cent.
        let is_exact = self.spread(&shared) < 0.003 && self.spread(&own) > 0.01;
        if is_better || is_exact { shared } else { own }
    }

    /// The first units in which the trajectory fills the band, or else the usual ones in which it comes closest.
    fn infer(&self) -> Result<Reading> {
        let usual = || {
            [Units::Cycles, Units::FieldOfView, Units::Radians]
                .into_iter()
                .map(|units| self.reading_in_proportion(units))
        };
        let mut others = Vec::new();
        for (length, millimetres) in [("metre", 1000.0), ("millimetre", 1.0), ("centimetre", 10.0)] {
            for (angle, turn) in [("cycles", 1.0), ("radians", TAU)] {
                let factors = self.millimetres.map(|width| width / millimetres / turn);
                others.push(Reading { name: format!("{angle} per {length}"), factors });
            }
        }
        // A length fixes the axes' proportions, so it counts only where they are the band's.
        others.push(self.reading_in_proportion(Units::Nyquist));
        others.sort_by_key(|reading| self.evenness(reading) < FULL_BAND.start);
        if let Some(exact) = usual().chain(others).find(|reading| FULL_BAND.contains(&self.filling(reading))) {
            return Ok(exact);
        }

        let distance = |reading: &Reading| self.filling(reading).ln().abs();
        let rough = usual()
            .chain([self.reading_in_proportion(Units::Nyquist)])
            .filter(|reading| ROUGHLY_FULL_BAND.contains(&self.filling(reading)));
        rough.min_by(|a, b| distance(a).total_cmp(&distance(b))).ok_or_else(|| {
            Error::invalid(format!(
                "its trajectory reaches {:.3}, which tells no units for its matrix; state them, as with --traj-units",
                self.farthest()
            ))
        })
    }

    /// A warning, if with `reading` the trajectory is not the one that the header's matrix calls for.
    fn doubt(&self, reading: &Reading) -> Option<String> {
        let emptiest = self.emptiest_axis(reading.factors)?;
        let is_short = self.generous_share(emptiest, reading.factors) < LEAST_SHARE;
        let is_long = self.filling(reading) > LEAST_SHARE.recip();
        let shares: Vec<String> =
            (0..self.axes).map(|axis| format!("{:.0}%", 100.0 * self.share(axis, reading.factors))).collect();
        (is_short || is_long).then(|| {
            format!(
                "warning: the trajectory spans {} of the matrix's band; if its units are not {}, the image has a wrong size or shape",
                shares.join(" x "),
                reading.name
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::mri::read::header::{CalibrationMode, Space};

    fn encoding(matrix: [usize; 3], voxel: [f64; 3]) -> Encoding {
        let space = Space { matrix, field_of_view: [0, 1, 2].map(|axis| matrix[axis] as f64 * voxel[axis]) };
        Encoding {
            encoded: space,
            recon: space,
            centres: [None; 2],
            step_limits: Default::default(),
            counter_limits: Default::default(),
            trajectory: "other".into(),
            is_described_as_epi: false,
            ramp_time: None,
            delay_time: 0.0,
            calibration_mode: CalibrationMode::Unknown,
        }
    }

    /// Checks that a trajectory that reaches `extent` ends at the band's edge on each axis, and returns the remarks.
    #[track_caller]
    fn remarks_on(encoding: &Encoding, extent: [f64; 3], given: Option<Units>) -> String {
        let scaling = Scaling::new(encoding, extent, false, given).unwrap();
        let mut corner = extent.map(|reach| reach as f32);
        assert!(scaling.apply(&mut corner), "{extent:?}");
        for (reach, len) in corner.into_iter().zip(encoding.recon.matrix) {
            assert!((reach - (len / 2) as f32).abs() < 1e-3, "{extent:?} became {corner:?}: {:?}", scaling.remarks);
        }
        scaling.remarks.join("\n")
    }

    #[test]
    fn unequal_voxels_may_have_one_scale_or_one_for_each_axis() {
        let cases = [
            ([24, 24, 12], [10.0, 10.0, 2.5]),
            ([64, 48, 16], [1.0, 1.5, 5.0]),
            ([32, 24, 1], [2.0, 2.06, 5.0]),
            ([128, 64, 1], [3.0, 1.0, 0.5]),
        ];
        for (matrix, voxel) in cases {
            let encoding = encoding(matrix, voxel);
            let frequencies = [0, 1, 2].map(|axis| if matrix[axis] > 1 { 1.0 / voxel[axis] } else { 0.0 });
            let highest = frequencies.into_iter().fold(0.0, f64::max);
            for (units, edge) in [(Units::Cycles, 0.5), (Units::Radians, PI), (Units::Nyquist, 1.0)] {
                let shared = frequencies.map(|frequency| edge * frequency / highest);
                let own = matrix.map(|len| if len > 1 { edge } else { 0.0 });
                assert!(!remarks_on(&encoding, shared, None).contains("warning"));
                assert!(remarks_on(&encoding, shared, Some(units)).contains("one scale for all axes"));
                assert!(remarks_on(&encoding, own, None).ends_with(&format!("taken to be {units}")));
                assert_eq!(remarks_on(&encoding, own, Some(units)), "");
            }
        }
    }

    #[test]
    fn a_reach_that_fits_no_units_is_a_warning_or_an_error() {
        let encoding = encoding([64, 64, 1], [3.0, 3.0, 5.0]);
        for extent in [[0.5, 0.2, 0.0], [2.0, 2.0, 0.0], [0.7, 0.7, 0.0]] {
            let remarks = Scaling::new(&encoding, extent, false, None).unwrap().remarks;
            assert!(remarks.iter().any(|remark| remark.starts_with("warning")), "{extent:?}: {remarks:?}");
        }
        assert!(Scaling::new(&encoding, [7000.0, 7000.0, 0.0], false, None).is_err());
        assert!(Scaling::new(&encoding, [32.0, 32.0, 0.0], false, Some(Units::Cycles)).is_err());
    }
}
