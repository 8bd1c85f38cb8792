//! Reading the samples of readouts, in runs of neighbours.

use super::bytes::{Bytes, u32_at};
use super::coils::{self, CoilSelection};
use super::packet::{PACKET_NUMBER, Packet, flag};
use super::table::Layout;
use crate::mri::read::readouts::RowVisitor;
use crate::{Complex32, Error, Result};

/// One read fetches neighbouring readouts up to this many bytes, which stay in the processor's cache while they are used.
const RUN_BYTES: u64 = 1 << 20;
/// Reading so many bytes between two readouts costs no more than another call to the system.
const MOST_GAP_BYTES: u64 = 8 << 10;
const NUMBER_BYTES: usize = size_of::<f32>();

/// Where the samples of a readout are, and what is to be done to them. One is held for each, so it is small.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Where its packet starts in the file.
    offset: u64,
    pub channels: u16,
    samples: u16,
    pub coil_selection: u16,
    /// Whether it gets the raw-data correction.
    pub is_corrected: bool,
    is_negated: bool,
}

impl Place {
    /// The place of the readout at `offset`, whose header is `packet`.
    pub fn new(offset: u64, packet: &Packet) -> Self {
        Self {
            offset,
            channels: packet.channels(),
            samples: packet.samples(),
            coil_selection: packet.coil_selection(),
            is_corrected: packet.has(flag::RAW_DATA_CORRECTION),
            is_negated: packet.has(flag::SIGN_REVERSAL),
        }
    }
}

/// The samples of a scan's readouts, which are still in their file.
pub(super) struct Samples {
    file: Bytes,
    layout: Layout,
    /// The place of each row.
    places: Vec<Place>,
    coils: Vec<CoilSelection>,
}

impl Samples {
    pub fn new(file: Bytes, layout: Layout, places: Vec<Place>, coils: Vec<CoilSelection>) -> Self {
        Self { file, layout, places, coils }
    }

    /// Gives `visit` the samples of each of `rows`, channel after channel.
    pub fn read(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        let mut buffer: Vec<f32> = Vec::new();
        let mut done = 0;
        while done < rows.len() {
            let run = self.first_run(&rows[done..]);
            let start = self.places[run[0]].offset;
            let index_of = |offset: u64| (offset - start) as usize / NUMBER_BYTES;
            let len = index_of(self.end_of(run[run.len() - 1]));
            if buffer.len() < len {
                buffer = vec![0.0; len];
            }
            self.file.fill(start, bytemuck::cast_slice_mut(&mut buffer[..len]))?;

            for &row in run {
                let place = &self.places[row];
                let packet = &mut buffer[index_of(place.offset)..index_of(self.end_of(row))];
                let numbers = self.without_headers(place, packet)?;
                self.correct(place, bytemuck::cast_slice_mut(numbers));
                visit(done, numbers)?;
                done += 1;
            }
        }
        Ok(())
    }

    /// Where the packet of `row` ends.
    fn end_of(&self, row: usize) -> u64 {
        let place = &self.places[row];
        place.offset + self.layout.readout_bytes(place.channels, place.samples)
    }

    /// As many of the first of `rows` as one read fetches, which is at least one.
    fn first_run<'a>(&self, rows: &'a [usize]) -> &'a [usize] {
        let start = self.places[rows[0]].offset;
        let joins = |pair: &&[usize]| {
            let gap = self.places[pair[1]].offset.checked_sub(self.end_of(pair[0]));
            let is_near = gap.is_some_and(|gap| gap <= MOST_GAP_BYTES && gap.is_multiple_of(NUMBER_BYTES as u64));
            is_near && self.end_of(pair[1]) - start <= RUN_BYTES
        };
        &rows[..1 + rows.windows(2).take_while(joins).count()]
    }

    /// Moves the channels of `packet` together over their headers, and gives that part of it.
    fn without_headers<'a>(&self, place: &Place, packet: &'a mut [f32]) -> Result<&'a mut [f32]> {
        let before_channels = self.layout.bytes_before_channels() / NUMBER_BYTES;
        let header_len = self.layout.channel_header_bytes() / NUMBER_BYTES;
        let len = 2 * usize::from(place.samples);
        let number_at = |packet: &[f32], start: usize| u32_at(bytemuck::cast_slice(&packet[start..]), PACKET_NUMBER);
        let packet_number = number_at(packet, 0);

        let channels = usize::from(place.channels);
        let first = before_channels + header_len;
        for channel in 1..channels {
            let header = before_channels + channel * (header_len + len);
            // In VB each channel has a whole header, so a wrong count of them leads to a sound header all the same.
            if self.layout == Layout::Vb && number_at(packet, header) != packet_number {
                let fault =
                    format!("it is damaged: the readout at byte {} lacks its {channels} channels", place.offset);
                return Err(Error::file(&self.file.path, fault));
            }
            packet.copy_within(header + header_len..header + header_len + len, first + channel * len);
        }
        Ok(&mut packet[first..first + channels * len])
    }

    /// Does to the `samples` of a readout what its flags ask for.
    fn correct(&self, place: &Place, samples: &mut [Complex32]) {
        if place.is_negated {
            for sample in samples.iter_mut() {
                *sample = -*sample;
            }
        }
        if place.is_corrected
            && let Some(elements) = coils::of_readout(&self.coils, place.coil_selection, place.channels)
        {
            for (of_channel, element) in samples.chunks_mut(place.samples.into()).zip(elements) {
                for sample in of_channel {
                    *sample *= element.correction;
                }
            }
        }
    }
}
