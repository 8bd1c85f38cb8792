//! Estimating the coil maps of a scan, and writing them.

use std::collections::BTreeSet;

use super::input::OpenScan;
use super::needs::Needs;
use super::{Job, Outcome, Output, Runner};
use crate::io::Writer;
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::{Complex32, Error, Result};

/// Writes the maps of the scan of `job` to `output`, and says what was found.
pub(super) fn write(job: &Job, mut output: Output, runner: &mut Runner) -> Result<(Writer, Outcome)> {
    if job.maps.is_some() || job.is_for_opencliper || !job.reconstruction.corrections.is_empty() {
        return Err(Error::invalid("a job that writes coil maps takes no maps, corrections or OpenCLIPER's forms"));
    }
    let job = &job.with_basis_read()?;
    let espirit = &job.reconstruction.espirit;
    let mut scan = OpenScan::for_maps(job, runner.host_limit())?;
    scan.correct_delays(job, None)?;
    let stored = &scan.stored;
    let arrangement = Arrangement::new(&scan.coil_images, scan.dialect, output.format(), Coils::Kept);
    output.default_name = "maps".into();
    output.picture = Some(arrangement.picture.clone());

    let pipeline = Needs::of_maps(&scan, espirit)?.pipeline(&arrangement, runner.memory_limit());
    let mut folded = BTreeSet::new();
    let writer = runner.save::<Complex32, _>(&stored.kspace, &pipeline, &output, |block, kspace| {
        let maps = espirit.estimate(&stored.complete(block, kspace)?)?;
        let numbers = scan.pieces_in(block);
        folded.extend(maps.folded_pieces.iter().map(|&piece| numbers[piece]));
        arrangement.apply(maps.values)
    })?;

    let mut outcome = Outcome::new(stored, None);
    outcome.warn_of_folding(job, &Vec::from_iter(folded), espirit.sets);
    Ok((writer, outcome))
}
