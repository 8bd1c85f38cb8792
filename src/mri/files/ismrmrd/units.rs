//! The units of a trajectory, which ISMRMRD leaves to each writer, and the grid that it is reconstructed on.

use std::f64::consts::TAU;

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
        let is_volume = !is_stack && extent[2] > 0.0 && encoding.encoded.matrix[2].max(encoding.recon.matrix[2]) > 1;
        let crop =
            [0, 1, 2].map(|axis| if axis < 2 || is_volume || is_stack { encoding.recon.matrix[axis] } else { 1 });
        let band = Band::new(encoding, extent, 2 + usize::from(is_volume));
        let (name, factors) =
            given.map_or_else(|| band.infer(), |units| Ok((units.to_string(), band.factors(units))))?;
        if band.filling(factors) > OVERSHOOT {
            return Err(Error::invalid(format!(
                "its trajectory reaches {:.3}, which in the units {name} is far outside the band of the matrix {crop:?}",
                band.farthest()
            )));
        }
        // A readout's oversampling widens the field of view in each direction that it turns through.
        let widening = [band.oversampling[0], band.oversampling[0].max(band.oversampling[1]), band.oversampling[2]];
        let widened =
            |axis: usize| crop[axis] + 2 * (crop[axis] as f64 * (widening[axis] - 1.0) / 2.0).round() as usize;
        let mut size = [0, 1, 2].map(|axis| if axis < band.axes { widened(axis) } else { 1 });
        let mut factors = [0, 1, 2]
            .map(|axis| if axis < band.axes { factors[axis] * size[axis] as f64 / crop[axis] as f64 } else { 0.0 });
        if is_stack {
            (size[2], factors[2]) = (encoding.grid()[2], 1.0);
        }
        let remarks = [
            given
                .is_none()
                .then(|| format!("the trajectory reaches {:.3}, so its units are taken to be {name}", band.farthest())),
            (extent[2] > 0.0 && !is_volume)
                .then(|| "the trajectory's third column holds no z, and is left unused".into()),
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

/// How far a trajectory reaches, and how far the header says that it should. Factors give cycles per reconstructed field of view.
struct Band {
    extent: [f64; 3],
    axes: usize,
    /// The encoded pixels in the reconstructed field of view.
    pixels: [f64; 3],
    oversampling: [f64; 3],
    millimetres: [f64; 3],
}

impl Band {
    fn new(encoding: &Encoding, extent: [f64; 3], axes: usize) -> Self {
        let (mut oversampling, recon) =
            ([0, 1, 2].map(|axis| encoding.oversampling(axis)), encoding.recon.matrix.map(|len| len as f64));
        let mut pixels = [0, 1, 2].map(|axis| encoding.encoded.matrix[axis] as f64 / oversampling[axis]);
        // A radial scan's encoded y is often its number of spokes. Then the readout speaks for it.
        let like_x = pixels[0] / recon[0] * recon[1];
        if (pixels[1] / like_x - 1.0).abs() > 0.02 {
            (pixels[1], oversampling[1]) = (like_x, oversampling[0]);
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

    fn share(&self, axis: usize, factor: f64) -> f64 {
        2.0 * self.extent[axis] * factor / self.pixels[axis]
    }

    /// The share of the band that the trajectory spans.
    fn filling(&self, factors: [f64; 3]) -> f64 {
        (0..self.axes).map(|axis| self.share(axis, factors[axis])).fold(0.0, f64::max)
    }

    /// A field of view may be the reconstructed one or the encoded one, whichever makes the trajectory fill the band.
    fn factors(&self, units: Units) -> [f64; 3] {
        let [x, y, z] = self.oversampling.map(f64::recip);
        let misfit = |factors: &[f64; 3]| {
            (0..self.axes).map(|axis| self.share(axis, factors[axis]).max(1e-9).ln().abs()).sum::<f64>()
        };
        let readings = [[1.0; 3], [1.0, 1.0, z], [x, y, 1.0], [x, y, z], [x, x, 1.0], [x, x, z], [x; 3]];
        match units {
            Units::FieldOfView => {
                readings.into_iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap_or([1.0; 3])
            }
            _ => self.pixels.map(|pixels| units.scale(1) * pixels),
        }
    }

    /// The first units in which the trajectory fills the band, or else the first of the usual ones in which it roughly does.
    fn infer(&self) -> Result<(String, [f64; 3])> {
        let usual =
            [Units::Cycles, Units::FieldOfView, Units::Radians].map(|units| (units.to_string(), self.factors(units)));
        let physical = [("metre", 1000.0), ("millimetre", 1.0), ("centimetre", 10.0)].into_iter().flat_map(
            |(length, millimetres)| {
                [("cycles", 1.0), ("radians", TAU)].map(|(angle, turn)| {
                    (format!("{angle} per {length}"), self.millimetres.map(|width| width / millimetres / turn))
                })
            },
        );
        let exact = usual
            .clone()
            .into_iter()
            .chain(physical)
            .find(|(_, factors)| (0.9..1.06).contains(&self.filling(*factors)));
        exact.or_else(|| usual.into_iter().find(|(_, factors)| (0.3..OVERSHOOT).contains(&self.filling(*factors)))).ok_or_else(|| {
            Error::invalid(format!("its trajectory reaches {:.3}, which tells no units for its matrix; state them, as with --traj-units", self.farthest()))
        })
    }
}
