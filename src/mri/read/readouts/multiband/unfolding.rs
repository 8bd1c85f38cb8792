//! Giving each slice of a multi-band scan a copy of its group's readouts.

use std::collections::HashMap;
use std::sync::Arc;

use super::groups::Groups;
use super::sampling::{Sampling, spacing_of};
use crate::Result;
use crate::mri::ReadoutPurpose;
use crate::mri::read::readouts::log::{Arrangement, Footprint};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::ScanHeader;
use crate::mri::read::readouts::source::{ReadoutSource, RowVisitor};

/// The readouts of `collapsed`, whose image readouts stand for the lowest bands, followed by a copy of those for each other band.
/// With them comes the row that each has in `collapsed`.
pub(super) fn unfold(
    collapsed: &Arc<Measurement>,
    groups: &Groups,
    sampling: &Sampling,
) -> Result<(Arc<Measurement>, Vec<usize>)> {
    let mut unfolded = Unfolded {
        collapsed: collapsed.clone(),
        header: collapsed.header.clone(),
        rows: Vec::new(),
        readouts: Vec::new(),
    };
    let group_of: HashMap<u16, usize> = groups.collapsed_counters.iter().copied().zip(0..).collect();
    let has_calibration = groups.are_all_calibrated(collapsed);
    let mut left_out = 0;

    for band in 0..groups.factor() {
        for (row, mut readout) in collapsed.readouts.iter().copied().enumerate() {
            let is_collapsed_image = readout.is_image() && usize::from(readout.channels) == collapsed.coils;
            let is_collapsed_calibration = readout.is_only_calibration() && !has_calibration;
            if is_collapsed_calibration || (is_collapsed_image && !sampling.has(&readout)) {
                left_out += usize::from(band == 0);
                continue;
            }
            if is_collapsed_image {
                let slice = groups.slice(group_of[&readout.counters.slice], band);
                readout.purpose = ReadoutPurpose::Image;
                readout.counters.slice = slice.counter;
                readout.plane = slice.plane;
            } else if band > 0 {
                continue;
            }
            unfolded.rows.push(row);
            unfolded.readouts.push(readout);
        }
    }

    if !has_calibration && sampling.spacing > 1 {
        unfolded.calibrate_by(&groups.reference_rows);
    }
    if left_out > 0 {
        let remark = format!("{left_out} collapsed calibration lines are left out, as no kernel can separate them");
        unfolded.header.remarks.push(remark);
    }
    let original_rows = unfolded.rows.clone();
    Ok((Arc::new(Measurement::new(&collapsed.path, Box::new(unfolded))?), original_rows))
}

/// The arrangement of an unfolded scan, with the rows that its readouts had before. So each is there once for each band.
pub(super) struct Renumbered {
    pub arrangement: Arc<dyn Arrangement>,
    pub original_rows: Vec<usize>,
}

impl Arrangement for Renumbered {
    fn each_footprint(&self, visit: &mut dyn FnMut(Footprint)) {
        self.arrangement
            .each_footprint(&mut |footprint| visit(Footprint { row: self.original_rows[footprint.row], ..footprint }));
    }
}

/// A source whose rows are those of another, and some of them more than once.
struct Unfolded {
    collapsed: Arc<Measurement>,
    header: ScanHeader,
    /// For each row, the one of `collapsed` that has its samples.
    rows: Vec<usize>,
    readouts: Vec<ReadoutHeader>,
}

impl Unfolded {
    /// Makes the references the lines for in-plane calibration too, unless they are undersampled. `reference_rows` ascend.
    fn calibrate_by(&mut self, reference_rows: &[usize]) {
        let lines = self.collapsed.headers_of(reference_rows).map(|readout| readout.counters.line.into()).collect();
        if spacing_of(&lines) != Some(1) {
            return;
        }
        for (row, readout) in self.rows.iter().zip(&mut self.readouts) {
            if reference_rows.binary_search(row).is_ok() {
                readout.purpose = ReadoutPurpose::Calibration;
            }
        }
    }

    /// Has `read` give `visit` what the collapsed scan has for `rows`. It is called for each run of its own rows that ascends.
    fn relay(
        &self,
        rows: &[usize],
        visit: RowVisitor,
        read: fn(&Measurement, &[usize], RowVisitor) -> Result<()>,
    ) -> Result<()> {
        let own_rows: Vec<usize> = rows.iter().map(|&row| self.rows[row]).collect();
        let mut first_place = 0;
        for run in own_rows.chunk_by(|a, b| a < b) {
            read(&self.collapsed, run, &mut |place, numbers| visit(first_place + place, numbers))?;
            first_place += run.len();
        }
        Ok(())
    }
}

impl ReadoutSource for Unfolded {
    fn scan_header(&self) -> ScanHeader {
        self.header.clone()
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        Ok(std::mem::take(&mut self.readouts))
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.relay(rows, visit, Measurement::each_as_measured)
    }

    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.relay(rows, visit, Measurement::each_trajectory)
    }
}
