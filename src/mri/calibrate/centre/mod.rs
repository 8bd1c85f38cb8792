//! The centre of k-space, on a Cartesian grid and averaged over time, which gives the coil maps and the image's scale.
//!
//! Cartesian data are cropped to it (`cartesian`), and non-Cartesian data are gridded onto it (`gridded`). Either way the result is
//! a [`Centre`], which finds its own fully sampled ACS region. With a basis, a fit takes the place of the average (`subspace`).
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

mod cartesian;
mod echo;
pub(super) mod gridded;
mod positions;
mod region;
mod subspace;

pub(crate) use self::positions::coverage;
pub(crate) use self::region::Centre;
use crate::mri::pieces::batch::Batch;
use crate::{Complex32, Result, View};

impl Batch<'_> {
    /// The centre of each piece's k-space, with up to `side` points along each axis. It is taken from the Cartesian `calibration`
    /// scan if there is one, and otherwise from the batch's own data.
    pub fn centres(&self, side: usize, calibration: Option<&View<Complex32>>) -> Result<Vec<Centre>> {
        let extent = self.size.map(|len| len.min(side));
        if calibration.is_none()
            && let Some(basis) = self.basis
        {
            return subspace::centres(self, basis, extent);
        }
        if calibration.is_none()
            && let Some(trajectory) = &self.points
        {
            return gridded::centres(self, trajectory, extent);
        }
        cartesian::centres(self, calibration, extent)
    }
}
