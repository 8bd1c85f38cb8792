//! Reading the k-spaces that a multi-band scan is calibrated from. Each is centred, and is coils × y × x.

use std::collections::{BTreeSet, HashMap};

use super::ghosts::{self, SliceGhosts};
use super::groups::Groups;
use super::sampling::Sampling;
use crate::io::Variable;
use crate::mri::read::readouts::cartesian;
use crate::mri::read::readouts::epi::Corrected;
use crate::mri::read::readouts::frames::{FrameTable, LEADING_AXES, SLICE};
use crate::mri::read::readouts::log::Assembled;
use crate::mri::read::readouts::measurement::Measurement;
use crate::{Complex32, Error, NDArray, Result};

/// The axes of a scan's k-space for the coils and the slices.
const COIL_AXIS: usize = 3;
pub(super) const SLICE_AXIS: usize = LEADING_AXES + SLICE;

/// The k-spaces of an unfolded scan, which all have its slices in the same sequence.
pub(super) struct Slices<'a> {
    pub groups: &'a Groups,
    /// From one measured line of the images to the next.
    pub spacing: usize,
    /// The least index along y of each set of evenly spaced lines that some image has.
    pub first_lines: Vec<usize>,
    pub collapsed: Variable,
    pub references: Variable,
    /// The lines for in-plane calibration, if they are a scan besides the references.
    pub own_calibration: Option<Variable>,
    /// For each group, the ghosts that its slices keep in the collapsed data, if they do.
    pub ghosts: Vec<Option<SliceGhosts>>,
    /// The index on the slices' axis of each slice counter.
    indices: HashMap<u16, usize>,
}

impl<'a> Slices<'a> {
    /// The k-spaces of `assembled`, which is the `corrected` scan with a copy of its readouts for each band.
    pub fn new(
        corrected: &Corrected,
        assembled: &Assembled,
        frames: &FrameTable,
        groups: &'a Groups,
        sampling: &Sampling,
    ) -> Result<Self> {
        let measurement = &corrected.measurement;
        let unfolded = &assembled.scan;
        let shape = unfolded.kspace.shape();
        let mut indices = HashMap::new();
        for slice in &groups.stack {
            let index = frames.index(SLICE, slice.counter).ok_or_else(|| Error::invalid("a group has no lines"))?;
            indices.insert(slice.counter, index);
        }

        let centre_line = centre_line(measurement, assembled);
        let first_line_of = |&remainder: &usize| {
            (remainder as isize - centre_line + shape[1] as isize / 2).rem_euclid(sampling.spacing as isize) as usize
        };
        let first_lines: BTreeSet<usize> = sampling.remainders.values().map(first_line_of).collect();

        let rows = &groups.reference_rows;
        let references = cartesian::single_band_kspace(measurement, rows, &indices, centre_line, shape[0])?;
        let has_own_calibration =
            measurement.readouts[rows[0]].is_single_band() && groups.are_all_calibrated(measurement);
        Ok(Self {
            groups,
            spacing: sampling.spacing,
            first_lines: Vec::from_iter(first_lines),
            collapsed: unfolded.kspace.clone(),
            references,
            own_calibration: unfolded.calibration.clone().filter(|_| has_own_calibration),
            ghosts: ghosts::of_groups(corrected, groups, sampling, centre_line, shape[0])?,
            indices,
        })
    }

    /// The index on the slices' axis of `band` of `group`.
    pub fn index(&self, group: usize, band: usize) -> usize {
        self.indices[&self.groups.slice(group, band).counter]
    }

    /// The first image that `kspace` has of `band` of `group`.
    pub fn read(&self, kspace: &Variable, group: usize, band: usize) -> Result<NDArray<Complex32>> {
        let mut image = kspace.clone().index_axis(SLICE_AXIS, self.index(group, band))?;
        for axis in (2..SLICE_AXIS).rev().filter(|&axis| axis != COIL_AXIS) {
            image = image.index_axis(axis, 0)?;
        }
        let image = image.read_cast::<Complex32>()?.permute(&[2, 1, 0])?;
        if image.is_finite().min(..).item()? == 0 {
            return Err(Error::invalid("its samples hold NaN or infinity"));
        }
        Ok(image)
    }

    /// The first image that `kspace` has of each band of `group`.
    pub fn read_bands(&self, kspace: &Variable, group: usize) -> Result<Vec<NDArray<Complex32>>> {
        (0..self.groups.factor()).map(|band| self.read(kspace, group, band)).collect()
    }

    /// The `references` of each band of `group`, with the ghosts that those have in the collapsed data.
    pub fn read_bands_with_ghosts(&self, references: &Variable, group: usize) -> Result<Vec<NDArray<Complex32>>> {
        let mut bands = self.read_bands(references, group)?;
        if let Some(ghosts) = &self.ghosts[group] {
            for (band, reference) in bands.iter_mut().enumerate() {
                *reference = ghosts.added_to(band, reference, self.spacing)?;
            }
        }
        Ok(bands)
    }
}

/// The line counter that the assembly has put at the centre of k-space, as the line that is nearest to that shows.
fn centre_line(measurement: &Measurement, assembled: &Assembled) -> isize {
    let centre = assembled.scan.kspace.shape()[1] as isize / 2;
    let mut least_distance = isize::MAX;
    let mut centre_line = 0;
    assembled.arrangement.each_footprint(&mut |footprint| {
        let [_, (_, along_y), _] = &footprint.within_frame;
        let offset = along_y.start as isize - centre;
        if offset.abs() < least_distance {
            least_distance = offset.abs();
            centre_line = measurement.readouts[footprint.row].counters.line as isize - offset;
        }
    });
    centre_line
}
