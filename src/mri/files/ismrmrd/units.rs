//! The units of a trajectory, which ISMRMRD leaves to each writer, and the grid that it is reconstructed on.

use std::f64::consts::{PI, TAU};

use crate::mri::files::header::Encoding;
use crate::ops::Units;
use crate::{Error, Result};

/// How far beyond the matrix's band a trajectory may reach. What lies there is left out.
const OVERSHOOT: f64 = 1.5;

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
        let is_volume = extent[2] > 0.0 && encoding.encoded.matrix[2].max(encoding.recon.matrix[2]) > 1;
        let (crop, axes) = (
            [0, 1, 2].map(|axis| if axis < 2 || is_volume || is_stack { encoding.recon.matrix[axis] } else { 1 }),
            2 + usize::from(is_volume),
        );
        // A radial scan's encoded y is often its number of spokes, so the readout speaks for every axis that it turns through.
        let oversampling = encoding.oversampling(0).max(1.0);
        let pixels = encoding.encoded.matrix[0] as f64 / encoding.oversampling(0) / crop[0] as f64;
        let reach = |factors: [f64; 3]| {
            (0..axes).map(|axis| 2.0 * extent[axis] * factors[axis] / crop[axis] as f64).fold(0.0, f64::max)
        };
        // Each gives cycles per reconstructed field of view.
        let of_units = |units: Units| match units {
            Units::FieldOfView if reach([1.0; 3]) > 1.1 => [oversampling.recip(); 3],
            Units::FieldOfView => [1.0; 3],
            _ => crop.map(|len| units.scale(len) * pixels),
        };
        let per_metre = |turn: f64| encoding.recon.field_of_view.map(|millimetres| millimetres / 1000.0 / turn);
        let fills = |factors: [f64; 3]| (0.9..1.1).contains(&(reach(factors) / pixels));
        let farthest = extent[..axes].iter().copied().fold(0.0, f64::max);
        let (name, factors) = match given {
            Some(units) => (units.to_string(), of_units(units)),
            None if (0.1..0.75).contains(&farthest) => ("cycles".into(), of_units(Units::Cycles)),
            None if (0.5..1.5).contains(&(farthest / PI)) && crop[0] > 16 => {
                ("radians".into(), of_units(Units::Radians))
            }
            None if (0.3..1.1 * pixels.max(1.0)).contains(&reach(of_units(Units::FieldOfView))) => {
                ("fov".into(), of_units(Units::FieldOfView))
            }
            None if fills(per_metre(1.0)) => ("cycles per metre".into(), per_metre(1.0)),
            None if fills(per_metre(TAU)) => ("radians per metre".into(), per_metre(TAU)),
            None if (1.0..OVERSHOOT).contains(&reach([1.0; 3])) => ("fov".into(), [1.0; 3]),
            None => {
                return Err(Error::invalid(format!(
                    "its trajectory reaches {farthest:.3}, which tells no units for the matrix {crop:?}; state them, as with --traj-units"
                )));
            }
        };
        if reach(factors) > OVERSHOOT * pixels.max(1.0) {
            return Err(Error::invalid(format!(
                "its trajectory reaches {farthest:.3}, which in the units {name} is far outside the band of the matrix {crop:?}"
            )));
        }
        let mut size = [0, 1, 2].map(|axis| {
            if axis < axes {
                crop[axis] + 2 * (crop[axis] as f64 * (oversampling - 1.0) / 2.0).round() as usize
            } else {
                1
            }
        });
        let mut factors =
            [0, 1, 2].map(|axis| if axis < axes { factors[axis] * size[axis] as f64 / crop[axis] as f64 } else { 0.0 });
        if is_stack {
            (size[2], factors[2]) = (encoding.grid()[2], 1.0);
        }
        let remarks = [
            given
                .is_none()
                .then(|| format!("the trajectory reaches {farthest:.3}, so its units are taken to be {name}")),
            (extent[2] > 0.0 && !is_volume)
                .then(|| "the scan is 2-D, so the trajectory's third column is left unused".into()),
        ];
        Ok(Self { factors, size, crop, remarks: remarks.into_iter().flatten().collect() })
    }

    /// Whether `point` is a sample within the band. If not, it goes to a corner, where it hardly sways the others' density.
    pub fn apply(&self, point: &mut [f32; 3]) -> bool {
        let (scaled, edge) =
            ([0, 1, 2].map(|axis| f64::from(point[axis]) * self.factors[axis]), self.size.map(|len| len as f64 / 2.0));
        let is_inside = (0..3).all(|axis| scaled[axis].abs() <= edge[axis] * (1.0 + 1e-4));
        let corner = |axis: usize| (self.size[axis] / 2) as f64;
        *point = [0, 1, 2]
            .map(|axis| if is_inside { scaled[axis].clamp(-edge[axis], edge[axis]) } else { corner(axis) } as f32);
        is_inside
    }
}
