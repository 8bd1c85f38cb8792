//! Estimating the coil maps of a scan, and writing them.

use std::collections::BTreeSet;

use super::further::{Further, Gathering};
use super::input::OpenScan;
use super::needs::Needs;
use super::{ArrayPath, Job, Outcome, Output, Runner};
use crate::io::Writer;
use crate::layout::Block;
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::{Acquisition, Reconstruction};
use crate::{Complex32, Error, Result};

/// The maps that are written beside an image.
const MAPS: Further =
    Further { setting: "write_maps", name: "maps", coils: Coils::Kept, is_complex: true, series_offset: 0 };

impl Job {
    /// Also writes the coil maps of [the method nlinv](crate::mri::Method::Nlinv) to `place`. Any other method is an error.
    ///
    /// They are those of [`Product::Maps`](super::Product::Maps): of the scan's own coils, before prewhitening and compression, so
    /// that they can be given to a later job.
    pub fn write_maps(self, place: impl Into<ArrayPath>) -> Self {
        self.with_further(MAPS, place.into())
    }
}

/// Adds the maps of `part`, which is `block` of the scan or all of it, to the `further` outputs if `job` asks for them.
pub(super) fn add_if_asked(
    job: &Job,
    settings: &Reconstruction,
    block: Option<&Block>,
    part: &Acquisition,
    further: &mut Gathering,
) -> Result<()> {
    if !job.writes(MAPS) {
        return Ok(());
    }
    if !settings.replaces_maps() {
        return Err(Error::invalid(format!("{} is for {} nlinv", job.spell(MAPS.setting), job.spell("method"))));
    }
    further.add(MAPS, block, settings.map_estimator().estimate(part)?.values)
}

/// Writes the maps of the scan of `job` to `output`, and says what was found.
pub(super) fn write(job: &Job, mut output: Output, runner: &mut Runner) -> Result<(Writer, Outcome)> {
    if job.maps.is_some() || job.is_for_opencliper || !job.reconstruction.corrections.is_empty() {
        return Err(Error::invalid("a job that writes coil maps takes no maps, corrections or OpenCLIPER's forms"));
    }
    let job = &job.with_basis_read()?;
    let estimator = job.reconstruction.named_map_estimator();
    let mut scan = OpenScan::for_maps(job, runner.host_limit())?;
    scan.correct_delays(job, None)?;
    let stored = &scan.stored;
    let arrangement = Arrangement::new(&scan.coil_images, scan.dialect, output.format(), Coils::Kept);
    output.default_name = "maps".into();
    output.picture = Some(arrangement.picture.clone());

    let pipeline = Needs::of_maps(&scan, estimator.espirit())?.pipeline(&arrangement, runner.memory_limit());
    let mut outcome = Outcome::new(stored, None);
    let mut folded = BTreeSet::new();
    let writer = runner.save::<Complex32, _>(&stored.kspace, &pipeline, &output, |block, kspace| {
        let maps = estimator.estimate(&stored.complete(block, kspace)?)?;
        let numbers = scan.pieces_in(block);
        folded.extend(maps.folded_pieces.iter().map(|&piece| numbers[piece]));
        outcome.add(Vec::new(), maps.remarks, &numbers);
        arrangement.apply(maps.values)
    })?;

    outcome.warn_of_folding(job, &Vec::from_iter(folded), estimator.sets());
    Ok((writer, outcome))
}
