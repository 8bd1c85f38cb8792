//! The source that gives the lines of EPI on the grid, forward and without their ghosts. Other readouts pass as they are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::ghosts::Ghosts;
use super::profiles::Profiles;
use crate::mri::read::readouts::{ReadoutHeader, ReadoutSource, RowVisitor, ScanHeader};
use crate::ops::Fft;
use crate::{Complex32, NDArray, Result};

/// Lines are corrected in batches of about so many samples, which is a megabyte.
const SAMPLES_PER_BATCH: usize = 1 << 17;

/// A measurement of EPI, seen as a Cartesian one.
pub(super) struct CorrectedSource {
    pub header: ScanHeader,
    pub readouts: Vec<ReadoutHeader>,
    pub profiles: Arc<Profiles>,
    pub ghosts: Arc<Ghosts>,
}

impl ReadoutSource for CorrectedSource {
    fn scan_header(&self) -> ScanHeader {
        self.header.clone()
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        Ok(std::mem::take(&mut self.readouts))
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        let measured = &self.profiles.measured;
        let is_corrected = |row: usize| self.profiles.span_of_line(row).is_some();
        let rows_per_batch = SAMPLES_PER_BATCH.div_ceil(measured.coils * self.profiles.longest_sweep());

        let mut first_place = 0;
        for run in rows.chunk_by(|&a, &b| is_corrected(a) == is_corrected(b)) {
            for batch in run.chunks(rows_per_batch) {
                let visit: RowVisitor = &mut |place, numbers| visit(first_place + place, numbers);
                if is_corrected(batch[0]) {
                    self.read_lines(batch, visit)?;
                } else {
                    measured.each_as_measured(batch, visit)?;
                }
                first_place += batch.len();
            }
        }
        Ok(())
    }

    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.profiles.measured.each_trajectory(rows, visit)
    }
}

impl CorrectedSource {
    /// Gives `visit` the corrected samples of each of `rows`, which are lines with sweeps.
    fn read_lines(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        let coils = self.profiles.measured.coils;
        let width = self.profiles.width;
        let mut profiles = self.profiles.read(rows)?;
        self.remove_ghosts(rows, &mut profiles)?;

        let mut kspace = NDArray::from_vec([rows.len() * coils, width], profiles)?;
        Fft::forward(&[1]).centered().apply_in_place(&mut kspace)?;
        let kspace = kspace.host()?;
        let kspace = kspace.as_slice().expect("a new array has no gaps");

        let mut samples = Vec::new();
        for (place, line) in kspace.chunks_exact(coils * width).enumerate() {
            let span = self.profiles.span_of_line(rows[place]).expect("only lines with sweeps are corrected");
            // The transform is periodic, so a span that passes the end goes on at the start.
            let start = (span.start + width as isize / 2).rem_euclid(width as isize) as usize;
            let before_end = span.len().min(width - start);
            samples.clear();
            for of_coil in line.chunks_exact(width) {
                samples.extend_from_slice(&of_coil[start..start + before_end]);
                samples.extend_from_slice(&of_coil[..span.len() - before_end]);
            }
            visit(place, bytemuck::cast_slice(&samples))?;
        }
        Ok(())
    }

    /// Corrects the `profiles` of `rows`.
    fn remove_ghosts(&self, rows: &[usize], profiles: &mut [Complex32]) -> Result<()> {
        let mut known_factors = HashMap::new();
        for (&row, profile) in rows.iter().zip(profiles.chunks_exact_mut(self.profiles.len_per_row())) {
            let Some(origin) = self.ghosts.origin_of(row) else { continue };
            let is_reversed = self.profiles.sweeps.is_reversed(row);
            let factors = match known_factors.entry((origin, is_reversed)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let ghost = self.ghosts.ghost(origin, &self.profiles)?;
                    unknown.insert(ghost.remedy(is_reversed, self.profiles.measured.coils, self.profiles.width))
                }
            };
            for (value, factor) in profile.iter_mut().zip(factors) {
                *value *= *factor;
            }
        }
        Ok(())
    }
}
