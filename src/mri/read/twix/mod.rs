//! Siemens' raw data, which is called twix, from the software lines VB, VD, VE and XA.
//!
//! A file holds one or more *measurements*. Each starts with its *protocol*, which is text, and goes on with *packets*, most of which
//! are readouts. This folder decodes them, and [`readouts`] assembles the scan.

mod bytes;
mod coils;
mod encoding;
mod extent;
mod heartbeats;
mod matrix;
mod metadata;
mod multiband;
mod noise;
mod packet;
mod protocol;
mod samples;
mod sets;
mod table;
mod tokens;
mod unplaced;
mod walk;

use std::path::Path;

use self::bytes::Bytes;
use self::protocol::Protocol;
use self::samples::Samples;
use self::table::Table;
use self::walk::Readouts;
use super::contents::Recognised;
use super::dialect::Dialect;
use super::readouts::{self, ReadoutHeader, ReadoutSource, RowVisitor, ScanHeader};
use crate::{Error, Result};

/// One measurement of a file.
struct TwixScan {
    header: ScanHeader,
    /// They are handed over when they are asked for.
    readouts: Vec<ReadoutHeader>,
    samples: Samples,
}

impl ReadoutSource for TwixScan {
    fn scan_header(&self) -> ScanHeader {
        self.header.clone()
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        Ok(std::mem::take(&mut self.readouts))
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.samples.read(rows, visit)
    }

    fn read_trajectories(&self, _: &[usize], _: RowVisitor) -> Result<()> {
        Err(Error::invalid("a twix file holds no positions of its samples"))
    }
}

/// Recognises the measurement that has `name` for its name or its number, or without a name the last.
pub(super) fn recognise(path: &Path, name: Option<&str>) -> Recognised {
    // What cannot be opened may be the stem of a pair, or gets its error from `io::open`.
    let Some(file) = Bytes::open(path) else { return Ok(None) };
    let Some(table) = Table::read(&file)? else { return Ok(None) };
    readouts::open(path, Dialect::Twix, TwixScan::open(file, &table, name)?).map(Some)
}

impl TwixScan {
    fn open(file: Bytes, table: &Table, name: Option<&str>) -> Result<Self> {
        let chosen = table.choose(name)?;
        let entry = &table.entries[chosen];
        let protocol = Protocol::read(&file, entry)?;
        let mut readouts = Readouts::read(&file, table.layout, entry, &protocol)?;
        if readouts.is_aborted && readouts.headers.is_empty() {
            return Err(Error::invalid(format!(
                "it is cut short, or was aborted at its start: its measurement {} has no readouts",
                table.listed([chosen])
            )));
        }
        let mut header = describe(&protocol, &mut readouts);

        header.measurements = table.entries.iter().map(|entry| entry.name.clone()).collect();
        if name.is_none() {
            header.remarks.extend(table.remark_on_others(chosen));
        }
        header.borrowed_noise = noise::borrow(&file, table, chosen, &mut readouts, &mut header.remarks);
        let is_adjustment = header.borrowed_noise > 0 || entry.name == noise::ADJUSTMENT;
        header.usual_noise_dwell_time_us = noise::usual_dwell_time_us(&readouts, is_adjustment);

        let samples = Samples::new(file, table.layout, readouts.places, readouts.coils);
        match unplaced::find(&protocol, &header.encodings[0], &readouts.headers, &samples)? {
            Some(found) => found.apply(&mut header.encodings[0], &mut readouts.headers),
            None => header.remarks.extend(unplaced::warning(&protocol, &readouts.headers)),
        }
        Ok(Self { header, readouts: readouts.headers, samples })
    }
}

/// What holds for all `readouts` of a measurement with `protocol`.
fn describe(protocol: &Protocol, readouts: &mut Readouts) -> ScanHeader {
    let mut remarks = std::mem::take(&mut readouts.remarks);
    remarks.extend(sets::give_free_counters_an_axis(&mut readouts.headers));
    let encoding = encoding::decode(protocol, &readouts.headers, readouts.is_aborted, &mut remarks);
    remarks.extend(heartbeats::align(protocol, encoding.calibration_mode, &mut readouts.headers));
    ScanHeader {
        encodings: vec![encoding],
        has_opposite_fourier_sign: true,
        metadata: metadata::decode(protocol, &readouts.headers),
        isocentre: protocol.isocentre(),
        pulseq_signature: protocol.parameter_text("tSequenceVariant").filter(|text| is_md5(text)).map(str::to_owned),
        remarks,
        ..ScanHeader::default()
    }
}

fn is_md5(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
