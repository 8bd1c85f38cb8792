//! Writing a scan's readouts as ISMRMRD's table, a batch of rows at a time. A readout's row is its number in the scan.

use std::ops::Range;
use std::path::Path;

use hdf5::types::VarLenArray;
use hdf5::{Extent, H5Type};

use super::encoding::{encoding_element, parameter};
use super::flags::flags_of;
use super::header::Header;
use super::records::ReadoutHead;
use super::{Drafted, create_dataset_group};
use crate::io::Hdf5Draft;
use crate::mri::read::ismrmrd::xml::ISOCENTRE_NAMES;
use crate::mri::read::readouts::{MeasuredReadouts, ReadoutHeader};
use crate::{Complex32, Error, Result};

/// A larger batch is written no faster, since it leaves the processor's caches.
const MOST_BATCH_BYTES: u64 = 2 << 20;
/// A batch is held once here, and once more while it is read or while libhdf5 writes it.
const BATCH_COPIES: u64 = 2;
/// The rows that HDF5 stores together. Only a table that is stored in chunks can be added to later.
const ROWS_PER_CHUNK: usize = 128;

/// A row of the table.
#[derive(H5Type)]
#[repr(C)]
struct Row {
    head: ReadoutHead,
    traj: VarLenArray<f32>,
    data: VarLenArray<f32>,
}

/// Drafts the ISMRMRD file at `path` that has all of `scan`, with no more of its samples in memory than `max_memory` allows.
pub(in crate::mri::write) fn draft_readouts(path: &Path, scan: &MeasuredReadouts, max_memory: u64) -> Result<Drafted> {
    let batches = batches(&scan.readouts, max_memory)?;
    let flags = flags_of(&scan.readouts);
    let header = header_of(scan);

    let file = Hdf5Draft::new(path)?;
    file.write(|file| {
        let group = create_dataset_group(file, &header)?;
        let builder = group.new_dataset::<Row>().packed(true).obj_track_times(false).chunk(ROWS_PER_CHUNK);
        let table = builder.shape(Extent::resizable(scan.readouts.len())).create("data")?;
        for batch in batches {
            table.write_slice(&read_batch(scan, &flags, batch.clone())?[..], batch)?;
        }
        Ok(table.flush()?)
    })?;
    Ok(Drafted { drafts: file.finish()?, remarks: header.remarks })
}

fn header_of(scan: &MeasuredReadouts) -> Header {
    let mut encodings = Vec::new();
    for (number, encoding) in scan.header.encodings.iter().enumerate() {
        let is_in_it = |readout: &&ReadoutHeader| usize::from(readout.encoding) == number;
        let readouts: Vec<&ReadoutHeader> = scan.readouts.iter().filter(is_in_it).collect();
        encodings.push(encoding_element(encoding, &readouts));
    }

    // The vendor's name is all that tells a reader the Fourier sign, and with it which way round the image lies.
    let mut metadata = scan.header.metadata.clone();
    let names_siemens = metadata.scanner.vendor.as_ref().is_some_and(|name| name.to_lowercase().contains("siemens"));
    if scan.header.has_opposite_fourier_sign && !names_siemens {
        metadata.scanner.vendor = Some("SIEMENS".into());
    }

    let mut parameters = Vec::new();
    if scan.header.isocentre != [0.0; 3] {
        for (name, coordinate) in ISOCENTRE_NAMES.into_iter().zip(scan.header.isocentre) {
            parameters.push(parameter("userParameterDouble", name, coordinate));
        }
    }
    Header::new(&metadata, Some(scan.coils), encodings, parameters)
}

/// The rows of each batch of `readouts`.
fn batches(readouts: &[ReadoutHeader], max_memory: u64) -> Result<Vec<Range<usize>>> {
    let needed = BATCH_COPIES * readouts.iter().map(bytes_of).max().unwrap_or(0);
    if needed > max_memory {
        return Err(Error::above_memory_limit("writing its longest readout needs", needed, max_memory));
    }

    let room = MOST_BATCH_BYTES.min(max_memory / BATCH_COPIES);
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut bytes = 0;
    for (row, readout) in readouts.iter().enumerate() {
        bytes += bytes_of(readout);
        match batches.last_mut() {
            Some(batch) if bytes <= room => batch.end += 1,
            _ => {
                batches.push(row..row + 1);
                bytes = bytes_of(readout);
            }
        }
    }
    Ok(batches)
}

/// The memory that the row of `readout` takes.
fn bytes_of(readout: &ReadoutHeader) -> u64 {
    let of_coils = usize::from(readout.channels) * size_of::<Complex32>();
    let of_position = usize::from(readout.trajectory_columns) * size_of::<f32>();
    size_of::<Row>() as u64 + u64::from(readout.samples) * (of_coils + of_position) as u64
}

/// Reads the readouts in `batch`. All readouts of the scan have their `flags`.
fn read_batch(scan: &MeasuredReadouts, flags: &[u64], batch: Range<usize>) -> Result<Vec<Row>> {
    let mut rows = Vec::with_capacity(batch.len());
    for row in batch.clone() {
        let head = ReadoutHead::new(&scan.readouts[row], flags[row], row, scan.header.isocentre);
        rows.push(Row { head, traj: VarLenArray::default(), data: VarLenArray::default() });
    }
    scan.each_samples(batch.clone(), |row, numbers| rows[row - batch.start].data = VarLenArray::from_slice(numbers))?;
    scan.each_trajectory(batch.clone(), |row, numbers| {
        rows[row - batch.start].traj = VarLenArray::from_slice(numbers)
    })?;
    Ok(rows)
}
