//! Coil compression as a step of a reconstruction: fewer virtual coils, which hold nearly all of the signal.

use std::sync::OnceLock;

use super::geometric::{self, PlaneMatrices};
use crate::Result;
use crate::mri::{Acquisition, Axis, CoilMatrix, Correction, Scope};

/// Compresses each slice, echo or the like by itself, since the coils that see one slice need not see another.
pub(crate) struct Compression {
    pub virtual_coils: usize,
}

/// Compresses every scan to the virtual coils of the first that it is given, which is one slice, echo or the like.
pub(crate) struct HeldCompression {
    count: usize,
    virtual_coils: OnceLock<VirtualCoils>,
}

/// What turns the coils of one slice, echo or the like into virtual ones.
enum VirtualCoils {
    Matrix(CoilMatrix),
    Geometric(PlaneMatrices),
}

impl VirtualCoils {
    /// The `count` virtual coils that hold the most of `scan`.
    fn of(scan: &Acquisition, count: usize) -> Result<Self> {
        let coil_axis = scan.axes.position(Axis::Coil).expect("there are more coils than virtual coils");
        if let Some(readout_axis) = geometric::readout_axis(scan)? {
            return PlaneMatrices::of(scan, readout_axis, coil_axis, count).map(Self::Geometric);
        }
        // Echoes and repetitions that share their reference lines then share their virtual coils.
        CoilMatrix::compression(scan.calibration.as_ref().unwrap_or(&scan.kspace), coil_axis, count).map(Self::Matrix)
    }

    fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
        match self {
            Self::Matrix(matrix) => scan.mix_coils(matrix),
            Self::Geometric(matrices) => matrices.apply(scan),
        }
    }
}

impl Correction for Compression {
    fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
        let count = self.virtual_coils;
        let virtual_coils = VirtualCoils::of(&scan, count)?;
        let mut remark = format!("the {} coils are compressed to {count}", scan.len_of(Axis::Coil));
        if let VirtualCoils::Geometric(matrices) = &virtual_coils {
            remark += &format!(", geometrically along {}", scan.axes.as_slice()[matrices.readout_axis()]);
        }

        let mut compressed = virtual_coils.apply(scan)?;
        compressed.remarks.push(remark);
        Ok(compressed)
    }
}

impl HeldCompression {
    /// A compression to `count` virtual coils, which are still to be found.
    pub fn new(count: usize) -> Self {
        Self { count, virtual_coils: OnceLock::new() }
    }

    /// Its one matrix, once that has been found. Geometric compression has none.
    pub fn matrix(&self) -> Option<&CoilMatrix> {
        match self.virtual_coils.get() {
            Some(VirtualCoils::Matrix(matrix)) => Some(matrix),
            _ => None,
        }
    }
}

impl Correction for HeldCompression {
    fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
        if let Some(known) = self.virtual_coils.get() {
            return known.apply(scan);
        }
        let found = VirtualCoils::of(&scan, self.count)?;
        self.virtual_coils.get_or_init(|| found).apply(scan)
    }

    fn scope(&self) -> Scope {
        Scope::ManyPieces
    }
}
