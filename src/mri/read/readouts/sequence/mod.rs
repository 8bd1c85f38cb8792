//! Placing a scan's readouts by the Pulseq sequence that they were measured with, rather than by their own headers.
//!
//! An *event* is a readout as the sequence has it, and is known by its index there. The whole sequence is laid out first, so that an
//! aborted scan has the matrix and the frames that were meant. Then each of the scan's rows gets the header of its event.

mod axes;
mod counters;
mod doubts;
mod events;
mod grid;
mod layout;
mod mapping;
mod matching;
mod navigators;
mod planes;
mod repeats;
mod slices;
mod timing;

use std::sync::Arc;

use self::axes::Axes;
use self::counters::Counters;
use self::events::Events;
use self::layout::Layout;
use self::mapping::Mapping;
use self::matching::Part;
use self::slices::Slices;
use super::measurement::Measurement;
use super::multiband::Multiband;
use super::readout_header::ReadoutHeader;
use super::scan_header::ScanHeader;
use super::source::{ReadoutSource, RowVisitor};
use crate::Result;
use crate::mri::read::pulseq::{Playout, Pulseq};

/// Words of the remarks that the twix reader has on its own matrix and counters, which the sequence's replace.
const OUTDATED_REMARKS: [&str; 4] =
    ["the protocol states a matrix", "may be a multi-band scan", "it is a Pulseq scan", "is counted with the sets"];

/// The readouts of `measurement`, with the headers and the positions that `sequence` gives them.
pub(super) fn adapt(measurement: &Arc<Measurement>, sequence: &Pulseq) -> Result<Measurement> {
    let playout = &sequence.playout;
    let mut remarks: Vec<String> = playout.remarks.iter().cloned().collect();
    let parts = matching::match_rows(measurement, sequence, &mut remarks)?;

    let mut events = Events::new(playout, measurement, &parts)?;
    let axes = Axes::new(&events, Mapping::new(playout, &measurement.header)?)?;
    navigators::find(&mut events, &axes, &mut remarks);
    let slices = Slices::new(&events, &axes, &mut remarks);
    let is_segmented = parts.iter().any(|part| part.first_sample > 0);
    let mut layout = Layout::new(&events, axes, is_segmented)?;
    let counters = Counters::new(&events, &layout, &slices, &mut remarks)?;
    layout.note_polarities(&events, &counters);
    remarks.insert(0, layout.describe());

    let mut readouts = measurement.readouts.to_vec();
    for part in &parts {
        let readout = &mut readouts[part.row];
        readout.purpose = events.purposes[part.event];
        readout.counters = counters.of(part)?;
        readout.dwell_time_us = (1e6 * playout.adc(&playout.adc_events[part.event]).dwell) as f32;
        layout.place(readout, &events.track(part.event));
    }
    planes::set(&mut readouts, &parts, &events, &layout, &slices, &mut remarks);
    remarks.extend(doubts::phase_modulation(&events));
    remarks.extend(doubts::field_of_view(&events, &layout, &measurement.header));

    let mut header = measurement.header.clone();
    let mut encoding = layout.encoding(slices.thickness);
    encoding.counter_limits = counters.limits();
    let stated_bands = header.encodings.iter().find_map(|encoding| encoding.multiband);
    encoding.multiband = stated_bands.or(slices.are_simultaneous.then(Multiband::default));
    header.encodings = vec![encoding];
    header.centre_counters = None;
    timing::describe(&mut header.metadata.sequence, &events, &counters);
    header.remarks.retain(|remark| !OUTDATED_REMARKS.iter().any(|words| remark.contains(words)));
    header.remarks.extend(remarks);

    let source = SequencedScan { scan: measurement.clone(), playout: playout.clone(), parts, layout, header, readouts };
    Measurement::new(&measurement.path, Box::new(source))
}

/// A scan together with its sequence.
struct SequencedScan {
    scan: Arc<Measurement>,
    playout: Arc<Playout>,
    /// The rows that the sequence has events for, which ascend.
    parts: Vec<Part>,
    layout: Layout,
    header: ScanHeader,
    /// They are handed over once.
    readouts: Vec<ReadoutHeader>,
}

impl ReadoutSource for SequencedScan {
    fn scan_header(&self) -> ScanHeader {
        self.header.clone()
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        Ok(std::mem::take(&mut self.readouts))
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.scan.each_as_measured(rows, visit)
    }

    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        let mut coordinates = Vec::new();
        for (place, &row) in rows.iter().enumerate() {
            coordinates.clear();
            if let Ok(index) = self.parts.binary_search_by_key(&row, |part| part.row) {
                let part = &self.parts[index];
                let event = &self.playout.adc_events[part.event];
                for sample in 0..usize::from(self.scan.readouts[row].samples) {
                    self.layout.push_point(self.playout.position(event, part.first_sample + sample), &mut coordinates);
                }
            }
            visit(place, &coordinates)?;
        }
        Ok(())
    }
}
