//! Converting a trajectory from whatever units its writer chose, and the grid that it is then reconstructed on.

use super::band::{Band, OVERSHOOT};
use crate::mri::read::readouts::scan_header::Encoding;
use crate::ops::Units;
use crate::{Error, Result};

/// A point that rounding has put beyond the grid's edge by this share is still on it.
const EDGE_SLACK: f64 = 1e-4;

/// How a trajectory is converted, and the image that goes with it.
pub(super) struct Scaling {
    /// What turns each coordinate into cycles per field of view of `size`.
    factors: [f64; 3],
    /// The encoded field of view, in reconstructed pixels.
    pub size: [usize; 3],
    /// The part of `size` that is wanted.
    pub crop: [usize; 3],
    pub remarks: Vec<String>,
}

impl Scaling {
    /// The scaling of points that `reach` so far along each axis, in the `given` units or in those that fit best. The partitions of a
    /// stack of planes are in cycles per encoded field of view already.
    pub fn new(encoding: &Encoding, reach: [f64; 3], is_stack: bool, given: Option<Units>) -> Result<Self> {
        let is_volume = !is_stack && reach[2] > 0.0 && encoding.encoded.matrix[2].max(encoding.recon.matrix[2]) > 1;
        let mut crop = encoding.recon.matrix;
        if !is_volume && !is_stack {
            crop[2] = 1;
        }

        let band = Band::new(encoding, reach, if is_volume { 3 } else { 2 });
        let units = match given {
            Some(units) => band.in_proportion(units),
            None => band.infer_units()?,
        };
        let farthest = band.farthest();
        if band.fullest_share(&units) > OVERSHOOT {
            return Err(far_outside(farthest, &units.name, crop));
        }

        // A readout's oversampling widens the field of view in each direction that it turns through.
        let widening = [band.oversampling[0], band.oversampling[0].max(band.oversampling[1]), band.oversampling[2]];
        let mut size = [1; 3];
        let mut factors = [0.0; 3];
        for axis in 0..band.axes {
            size[axis] = crop[axis] + 2 * (crop[axis] as f64 * (widening[axis] - 1.0) / 2.0).round() as usize;
            factors[axis] = units.factors[axis] * size[axis] as f64 / crop[axis] as f64;
        }
        if is_stack {
            size[2] = encoding.grid()[2];
            factors[2] = 1.0;
        }

        let mut remarks = Vec::new();
        if given.is_none_or(|given| given.to_string() != units.name) {
            remarks.push(format!("the trajectory reaches {farthest:.3}, so its units are taken to be {}", units.name));
        }
        remarks.extend(band.warning(&units));
        if reach[2] > 0.0 && !is_volume {
            remarks.push("the trajectory's third column holds no z, and is left unused".into());
        }
        Ok(Self { factors, size, crop, remarks })
    }

    /// The scaling of points that are known to be in cycles per field of view of the matrix of `encoding`.
    pub fn none(encoding: &Encoding) -> Self {
        Self { factors: [1.0; 3], size: encoding.recon.matrix, crop: encoding.recon.matrix, remarks: Vec::new() }
    }

    /// Converts `point`, and returns whether it is a sample within the grid's band. If it is not, it goes to a corner, where it hardly
    /// sways the others' density.
    pub fn apply(&self, point: &mut [f32; 3]) -> bool {
        let scaled = [0, 1, 2].map(|axis| f64::from(point[axis]) * self.factors[axis]);
        let edge = self.size.map(|len| len as f64 / 2.0);
        let is_inside = (0..3).all(|axis| scaled[axis].abs() <= edge[axis] * (1.0 + EDGE_SLACK));
        *point = if is_inside {
            [0, 1, 2].map(|axis| scaled[axis].clamp(-edge[axis], edge[axis]) as f32)
        } else {
            self.size.map(|len| (len / 2) as f32)
        };
        is_inside
    }
}

/// The steps of the encoded grid in one unit of positions along x that `reach` so far, in the `given` units or in those that fit best.
/// What is chosen or doubtful gets one of the `remarks`.
pub(in crate::mri::read::readouts) fn steps_per_unit_along_x(
    encoding: &Encoding,
    reach: f64,
    given: Option<Units>,
    remarks: &mut Vec<String>,
) -> Result<f64> {
    if encoding.is_from_sequence {
        return Ok(1.0);
    }
    let band = Band::new(encoding, [reach, 0.0, 0.0], 1);
    let units = match given {
        Some(units) => band.in_proportion(units),
        None => band.infer_units()?,
    };
    if band.fullest_share(&units) > OVERSHOOT {
        return Err(far_outside(reach, &units.name, encoding.recon.matrix));
    }
    if given.is_none() {
        remarks.push(format!("the trajectory reaches {reach:.3}, so its units are taken to be {}", units.name));
    }
    remarks.extend(band.warning(&units));
    Ok(units.factors[0] * encoding.oversampling(0))
}

/// The refusal of a trajectory whose `reach` in `units` is far beyond the band of `matrix`.
fn far_outside(reach: f64, units: &str, matrix: [usize; 3]) -> Error {
    Error::invalid(format!(
        "its trajectory reaches {reach:.3}, which in the units {units} is far outside the band of the matrix {matrix:?}"
    ))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::mri::read::readouts::scan_header::Space;

    fn encoding(matrix: [usize; 3], voxel: [f64; 3]) -> Encoding {
        let space = Space { matrix, field_of_view: [0, 1, 2].map(|axis| matrix[axis] as f64 * voxel[axis]) };
        Encoding { encoded: space, recon: space, ..Encoding::default() }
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
