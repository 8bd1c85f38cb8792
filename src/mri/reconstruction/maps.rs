//! How a reconstruction comes by its coil maps, and the setting that makes them NLINV's.

use super::Reconstruction;
use crate::Result;
use crate::mri::calibrate::estimator::MapEstimator;
use crate::mri::{Acquisition, Algorithm, Method, Nlinv};

impl Reconstruction {
    /// Has NLINV estimate the coil maps that are needed and absent, whatever the method. By default ESPIRiT does that, and NLINV only for
    /// the slices, echoes or the like whose calibration region is too small for ESPIRiT.
    ///
    /// ```
    /// use larmor::mri::{Method, Nlinv, Reconstruction};
    /// let settings = Reconstruction::default().method(Method::CompressedSensing).nlinv(Nlinv::default());
    /// ```
    pub fn nlinv(self, nlinv: Nlinv) -> Self {
        Self { nlinv: Some(nlinv), ..self }
    }

    /// What estimates the maps for an image.
    pub(crate) fn map_estimator(&self) -> MapEstimator<'_> {
        let mut nlinv = self.nlinv;
        if self.replaces_maps() {
            let chosen = nlinv.unwrap_or_default();
            nlinv = Some(self.solving.iterations.map_or(chosen, |steps| chosen.newton_steps(steps)));
        }
        match nlinv {
            Some(nlinv) => MapEstimator::Nlinv(nlinv, &self.espirit),
            None => MapEstimator::EspiritOrNlinv(&self.espirit),
        }
    }

    /// What estimates maps that are themselves the result. A user who has asked for ESPIRiT's gets no others.
    pub(crate) fn named_map_estimator(&self) -> MapEstimator<'_> {
        match self.map_estimator() {
            MapEstimator::EspiritOrNlinv(espirit) => MapEstimator::Espirit(espirit),
            named => named,
        }
    }

    /// Whether the method estimates its maps even if the scan has some.
    pub(crate) fn replaces_maps(&self) -> bool {
        self.chosen_method() == Some(Method::Nlinv)
    }

    /// Takes away the maps of `scan` if the method has no use for them, and says so.
    pub(super) fn drop_unused_maps(&self, scan: &mut Acquisition) -> Result<()> {
        if self.replaces_maps()
            && let Some(sets) = scan.sets_of_maps()
        {
            // The image would lack the sets that the caller expects of it.
            Nlinv::default().check(sets)?;
            scan.maps = None;
            scan.remarks.push("the method nlinv estimates its own coil maps, and leaves the given ones unused".into());
        }
        Ok(())
    }

    /// A remark if the user has asked for NLINV's maps, and `algorithm` will estimate none for `scan`.
    pub(super) fn remark_on_unused_nlinv(&self, algorithm: &dyn Algorithm, scan: &Acquisition) -> Option<String> {
        if self.nlinv.is_none() {
            None
        } else if !algorithm.uses_maps() {
            Some(format!("the method {} has no use for coil maps, so NLINV estimates none", algorithm.name()))
        } else if scan.maps.is_some() {
            Some("the scan has coil maps, so NLINV estimates none".into())
        } else {
            None
        }
    }
}
