//! The basis of a subspace, in a file of its own, and the outputs that can hold its coefficients.

use super::destination::Destination;
use super::input::OpenScan;
use super::{ArrayPath, Job};
use crate::io::Format;
use crate::mri::write::arrangement::BART_COEFFICIENT_AXIS;
use crate::mri::{Axis, Basis, ImageLayout};
use crate::{Complex32, Error, Result};

/// No basis comes near this many values. A larger array is k-space or the like, and is not read.
const MOST_VALUES: f64 = 1e7;

impl Job {
    /// Takes the reconstruction's [basis](crate::mri::Reconstruction::basis) from a file, as echoes or frames × coefficients. A `.cfl` has
    /// those on axis 5 or 10, and on axis 6.
    ///
    /// The output has the coefficients in place of the echoes or frames, and a `.cfl` has them on axis 6.
    pub fn basis(mut self, basis: impl Into<ArrayPath>) -> Self {
        self.basis = Some(basis.into());
        self
    }

    /// A copy of the job whose reconstruction has the basis of its file, if there is one.
    pub(super) fn with_basis_read(&self) -> Result<Self> {
        let mut job = self.clone();
        if let Some(place) = &self.basis {
            job.reconstruction = job.reconstruction.basis(read_basis(place).map_err(self.naming("basis"))?);
        }
        Ok(job)
    }

    /// The layout of the image that the job makes of `scan`, with its coils and before cropping.
    pub(super) fn image_layout(&self, scan: &OpenScan) -> ImageLayout {
        self.reconstruction.with_coefficients(scan.coil_images.clone(), scan.stored.series_axis())
    }

    /// Whether the image of `scan` is the coefficients of a basis.
    pub(super) fn makes_coefficients(&self, scan: &OpenScan) -> bool {
        self.image_layout(scan) != scan.coil_images
    }

    /// Refuses to write coefficients of `scan` where they would lose their meaning.
    pub(super) fn check_coefficients(&self, scan: &OpenScan, destination: &Destination) -> Result<()> {
        if !self.makes_coefficients(scan) {
            return Ok(());
        }
        let layout = self.image_layout(scan);
        let is_place_taken = layout.shape.get(BART_COEFFICIENT_AXIS).is_some_and(|&len| len > 1)
            && layout.axes.position(Axis::Coefficient) != Some(BART_COEFFICIENT_AXIS);
        let fault = if matches!(destination, Destination::Series(..)) || self.is_for_opencliper {
            "this kind of output has no axis for the coefficients of a basis".into()
        } else if self.combines_sets {
            format!("{} would take the signs from the coefficients of a basis", self.spell("combine_sets"))
        } else if destination.format() == Format::Cfl && scan.dialect.is_none() && is_place_taken {
            format!(
                "a .cfl has its coefficients on axis {BART_COEFFICIENT_AXIS}, and the data have several indices there"
            )
        } else {
            return Ok(());
        };
        let series = scan.stored.series_axis().plural();
        Err(Error::invalid(format!("{fault}; {} writes the {series} instead", self.spell("expand_basis"))))
    }
}

/// Reads the basis at `place`.
pub(crate) fn read_basis(place: &ArrayPath) -> Result<Basis> {
    let array = place.open_bare()?;
    let shape = array.shape();
    if shape.iter().map(|&len| len as f64).product::<f64>() > MOST_VALUES {
        return Err(Error::invalid(format!("an array of shape {shape:?} is too large to be a basis")));
    }
    let mut values = array.read_cast::<Complex32>()?;
    // BART's frames come after its coefficients, and a square matrix does not show that by its shape.
    if array.file().format() == Format::Cfl && shape.len() > BART_COEFFICIENT_AXIS + 1 {
        let mut coefficients_last: Vec<usize> = (0..shape.len()).collect();
        coefficients_last[BART_COEFFICIENT_AXIS..].rotate_left(1);
        values = values.permute(&coefficients_last)?;
    }
    Basis::new(&values)
}
