//! A job's noise map and g-factor.

use super::further::{Further, Gathering};
use super::{ArrayPath, Job, Outcome};
use crate::layout::Block;
use crate::mri::Replicas;
use crate::mri::reconstruction::replicas::{NoiseMaps, Request};
use crate::mri::write::arrangement::Coils;
use crate::{Error, Result};

const NOISE_MAP: Further =
    Further { setting: "noise_map", name: "noise", coils: Coils::Combined, is_complex: false, series_offset: 2 };
const G_FACTOR: Further =
    Further { setting: "g_factor", name: "gfactor", coils: Coils::Combined, is_complex: false, series_offset: 3 };

impl Job {
    /// Also writes the image's [noise map](crate::mri::Reconstruction::noise_map) to `place`, which is a path or an [`ArrayPath`]. It
    /// is the standard deviation of the image as that is written: of its complex values, or of its magnitude.
    ///
    /// The map has the image's axes and geometry, in the format that its own extension names, and appears together with the image. With
    /// [`dicom`](Self::dicom), a path without such an extension is a folder for a series of its own.
    pub fn noise_map(self, place: impl Into<ArrayPath>) -> Self {
        self.with_further(NOISE_MAP, place.into())
    }

    /// Also writes the image's [g-factor](crate::mri::Reconstruction::g_factor) to `place`, in the way that
    /// [`noise_map`](Self::noise_map) writes its map. The two share their replicas where they can.
    pub fn g_factor(self, place: impl Into<ArrayPath>) -> Self {
        self.with_further(G_FACTOR, place.into())
    }

    /// Sets the replicas that the [noise map](Self::noise_map) and the [g-factor](Self::g_factor) are measured by. A job that has
    /// these and writes neither fails.
    pub fn replicas(mut self, replicas: Replicas) -> Self {
        self.replicas = Some(replicas);
        self
    }

    /// The job with memory planned for its replicas, if it has any.
    pub(super) fn planned_for_replicas(&self) -> Result<Self> {
        let mut job = self.clone();
        job.reconstruction.has_replicas = self.writes(NOISE_MAP) || self.writes(G_FACTOR);
        match &self.replicas {
            Some(_) if !job.reconstruction.has_replicas => Err(Error::invalid(format!(
                "the replicas and their noise's level are for {} and {}, and neither is asked for",
                self.spell(NOISE_MAP.setting),
                self.spell(G_FACTOR.setting)
            ))),
            Some(replicas) => replicas.check().map(|()| job),
            None => Ok(job),
        }
    }

    /// What it asks of replicas, if anything, for an image that `is_magnitude` or complex.
    pub(super) fn request_of_replicas(&self, is_magnitude: bool) -> Option<Request> {
        self.reconstruction.has_replicas.then(|| Request {
            replicas: self.replicas.unwrap_or_default().magnitude(is_magnitude),
            wants_noise: self.writes(NOISE_MAP),
            wants_g_factor: self.writes(G_FACTOR),
            combines_sets: self.combines_sets,
        })
    }
}

/// Adds the `maps` of `block`, or of all of the scan, to the `further` outputs, and their remarks to `outcome`.
pub(super) fn gather(
    maps: NoiseMaps,
    block: Option<&Block>,
    further: &mut Gathering,
    outcome: &mut Outcome,
) -> Result<()> {
    for (kind, map) in [(NOISE_MAP, maps.noise), (G_FACTOR, maps.g_factor)] {
        if let Some(map) = map {
            outcome.add(Vec::new(), map.remarks, &[]);
            further.add(kind, block, map.values)?;
        }
    }
    Ok(())
}
