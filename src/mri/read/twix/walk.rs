//! Walking from one packet's header to the next, to list the readouts of a measurement without reading their samples.
//!
//! A measurement is *aborted* if it stops after a whole packet, without the one that marks its end. A file that stops within a
//! packet is *cut*.

use super::bytes::Bytes;
use super::coils::{self, CoilElement, CoilSelection};
use super::packet::{Packet, flag};
use super::protocol::Protocol;
use super::samples::Place;
use super::table::{Entry, Layout};
use crate::mri::ReadoutPurpose;
use crate::mri::read::readouts::ReadoutHeader;
use crate::{Error, Result};

const MOST_CHANNELS: u16 = 1024;
/// Samples that are mistaken for the flags of a packet without any have many more bits set than this.
const MOST_FLAGS: u32 = 12;
/// The protocol has a dwell time for each of at most so many contrasts.
const MOST_CONTRASTS: usize = 128;

/// The readouts of a measurement, in the sequence of the file.
pub(super) struct Readouts {
    pub headers: Vec<ReadoutHeader>,
    /// Where the samples of each are.
    pub places: Vec<Place>,
    pub coils: Vec<CoilSelection>,
    pub is_aborted: bool,
    pub remarks: Vec<String>,
}

impl Readouts {
    /// Reads the headers of the packets of the measurement at `entry`, which has `protocol`.
    pub fn read(file: &Bytes, layout: Layout, entry: &Entry, protocol: &Protocol) -> Result<Self> {
        let isocentre = protocol.isocentre();
        let dwell_times_us = dwell_times_us(protocol);
        let mut headers = Vec::new();
        let mut places = Vec::new();
        let mut walk = Walk { file, layout, entry, offset: entry.start + protocol.len, measurement_id: 0 };
        let is_complete = walk.each_readout(&mut |offset, packet| {
            let mut header = packet.decode(isocentre);
            // Noise is sampled at a rate of its own.
            if header.purpose != ReadoutPurpose::Noise {
                let of_contrast = dwell_times_us.get(usize::from(header.counters.contrast));
                header.dwell_time_us = of_contrast.or(dwell_times_us.first()).copied().unwrap_or(0.0);
            }
            headers.push(header);
            places.push(Place::new(offset, packet));
        })?;
        headers.shrink_to_fit();
        places.shrink_to_fit();

        let mut remarks = Vec::new();
        if !is_complete {
            let is_short = entry.stated_end.is_some_and(|end| end > file.len());
            let cause = if is_short { "was aborted, or its file is cut short" } else { "was aborted" };
            remarks
                .push(format!("warning: the scan {cause}: its end packet is missing after {} readouts", headers.len()));
        }
        if is_complete && entry.stated_end.is_some_and(|stated_end| stated_end != entry.end) {
            remarks.push("its table gives the measurement a wrong length, so that is read up to its end packet".into());
        }
        remarks.extend(check_corrections(&mut places, &protocol.coils));
        Ok(Self { headers, places, coils: protocol.coils.clone(), is_aborted: !is_complete, remarks })
    }
}

/// The way through the packets of one measurement.
struct Walk<'a> {
    file: &'a Bytes,
    layout: Layout,
    entry: &'a Entry,
    /// Where the next packet starts.
    offset: u64,
    /// What the readouts so far know their measurement by, or 0.
    measurement_id: u32,
}

impl Walk<'_> {
    /// Gives `visit` each readout with its offset, and tells whether the end packet follows them.
    fn each_readout(&mut self, visit: &mut dyn FnMut(u64, &Packet)) -> Result<bool> {
        let mut buffer = vec![0; self.layout.header_bytes()];
        loop {
            let room = self.entry.end - self.offset;
            buffer.truncate(room.min(buffer.len() as u64) as usize);
            self.file.fill(self.offset, &mut buffer)?;
            // Zeros pad a measurement.
            if buffer.iter().all(|&byte| byte == 0) {
                return Ok(false);
            }
            if buffer.len() < self.layout.header_bytes() {
                return self.stop_within_packet(true);
            }

            let packet = Packet { layout: self.layout, bytes: &buffer };
            self.check(&packet)?;
            if packet.has(flag::END) {
                return Ok(true);
            }
            let is_readout = !packet.has(flag::SYNCHRONISATION);
            let len = if is_readout { packet.readout_len() } else { packet.stated_len() };
            if len > room {
                return self.stop_within_packet(is_readout && len == packet.stated_len());
            }
            if is_readout && packet.channels() > 0 && packet.samples() > 0 {
                visit(self.offset, &packet);
                self.measurement_id = packet.measurement_id();
            }
            self.offset += len;
        }
    }

    /// Refuses a header that cannot be one. That is where a wrong length in the one before it leads.
    fn check(&self, packet: &Packet) -> Result<()> {
        let id = packet.measurement_id();
        let is_foreign = id != 0 && self.measurement_id != 0 && id != self.measurement_id;
        let has_few_flags = packet.flags().count_ones() <= MOST_FLAGS;
        let is_sound = if packet.has(flag::END) {
            has_few_flags && (!is_foreign || packet.flags() == 1 << flag::END)
        } else if packet.has(flag::SYNCHRONISATION) {
            has_few_flags && packet.stated_len() >= self.layout.header_bytes() as u64
        } else {
            let has_sizes = (1..=MOST_CHANNELS).contains(&packet.channels()) && packet.samples() > 0;
            let has_own_length = packet.stated_len() == packet.readout_len() && packet.stated_len() > 0;
            has_own_length || (has_sizes && !is_foreign)
        };
        if is_sound {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "it is damaged: what should be the header of a twix packet, at byte {}, is none, or has {} channels of {} samples",
            self.offset,
            packet.channels(),
            packet.samples()
        )))
    }

    /// Ends at a packet that the measurement has no room for. If that `is_sound` as far as it goes, and the file is as long as its
    /// table says, the scanner left it so.
    fn stop_within_packet(&self, is_sound: bool) -> Result<bool> {
        let Entry { end, stated_end, .. } = *self.entry;
        if is_sound && stated_end == Some(end) {
            return Ok(false);
        }
        Err(Error::invalid(format!(
            "it is cut short or damaged: its twix measurement ends at byte {end}, within the packet at byte {offset}; \
             its first {offset} bytes alone can be read as an aborted scan",
            offset = self.offset
        )))
    }
}

/// The microseconds between samples, for each contrast that the protocol has them for. Those of Pulseq's are not what it plays.
fn dwell_times_us(protocol: &Protocol) -> Vec<f32> {
    if protocol.is_pulseq() {
        return Vec::new();
    }
    let in_nanoseconds =
        (0..MOST_CONTRASTS).map_while(|index| protocol.setting(&format!("sRXSPEC.alDwellTime[{index}]")));
    in_nanoseconds.map(|time| (time / 1000.0) as f32).collect()
}

/// Leaves the readouts uncorrected for which `coils` have no factors, and says what becomes of those that ask for the correction.
fn check_corrections(places: &mut [Place], coils: &[CoilSelection]) -> Option<String> {
    let mut flagged = 0;
    let mut without_factors = 0;
    for place in places.iter_mut().filter(|place| place.is_corrected) {
        let elements = coils::of_readout(coils, place.coil_selection, place.channels);
        place.is_corrected = elements.is_some_and(|elements| elements.iter().all(CoilElement::has_correction));
        flagged += 1;
        without_factors += usize::from(!place.is_corrected);
    }
    if without_factors > 0 {
        return Some(format!(
            "warning: {without_factors} readouts need the raw-data correction, and the file has no factors for their channels"
        ));
    }
    (flagged > 0).then(|| format!("{flagged} readouts are scaled by the raw-data correction"))
}
