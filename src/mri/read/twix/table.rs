//! Telling a twix file by its first bytes, and finding its measurements.

use super::bytes::{Bytes, before_zero, latin1, u32_at, u64_at};
use super::protocol::{self, Protocol};
use crate::{Error, Result};

const MOST_MEASUREMENTS: usize = 64;
/// The table starts with a number below this, where a VB file has the length of its protocol.
const MARK_BELOW: u32 = 10_000;
/// The mark and the number of measurements come before the entries.
const FIRST_ENTRY: usize = 8;
const ENTRY_BYTES: usize = 152;
/// Where an entry has its measurement's offset, length and protocol name. The patient's name, before that, is never read.
const START_IN_ENTRY: usize = 8;
const LENGTH_IN_ENTRY: usize = 16;
const NAME_IN_ENTRY: usize = 88;
/// Where scanners put the first measurement.
const USUAL_START: u64 = 10_240;
/// Zeros pad each measurement to a multiple of so many bytes.
const ALIGNMENT: u64 = 512;

/// The two ways in which a file and its packets are laid out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// VB's: one measurement, and a whole header before each channel of a readout.
    Vb,
    /// That of VD, VE and XA: a table of measurements, one header for a readout, and a short one before each channel.
    Vd,
}

/// Where one measurement is.
pub(super) struct Entry {
    /// The name of its protocol.
    pub name: String,
    pub start: u64,
    /// Where it ends, as far as the file goes.
    pub end: u64,
    /// Where the table says that it ends. VB has no table, and some writers leave the length at 0.
    pub stated_end: Option<u64>,
}

/// The measurements of a file, of which there is at least one.
pub(super) struct Table {
    pub layout: Layout,
    pub entries: Vec<Entry>,
}

impl Table {
    /// Reads the table of `file`, or gives `None` if that is not twix.
    pub fn read(file: &Bytes) -> Result<Option<Self>> {
        let head = file.up_to(0, USUAL_START)?;
        if protocol::starts(&head) {
            let mut only = Entry { name: String::new(), start: 0, end: file.len(), stated_end: None };
            only.name = Protocol::read(file, &only)?.name().unwrap_or_default().to_owned();
            return Ok(Some(Self { layout: Layout::Vb, entries: vec![only] }));
        }
        if !has_table(file, &head)? {
            return Ok(None);
        }

        let count = u32_at(&head, 4) as usize;
        if !(1..=MOST_MEASUREMENTS).contains(&count) {
            return Err(Error::invalid(format!(
                "it is damaged: its twix table lists {count} measurements, and has room for 1 to {MOST_MEASUREMENTS}"
            )));
        }
        let Some(listed) = head.get(FIRST_ENTRY..FIRST_ENTRY + count * ENTRY_BYTES) else {
            return Err(Error::invalid("it is cut short: it ends within its twix table of measurements"));
        };
        let mut entries: Vec<Entry> =
            listed.chunks(ENTRY_BYTES).map(|entry| Entry::decode(entry, file.len())).collect();
        let starts: Vec<u64> = entries.iter().map(|entry| entry.start).collect();
        for entry in &mut entries {
            let next_start = starts.iter().copied().filter(|&start| start > entry.start).min();
            entry.end_before(next_start.unwrap_or(u64::MAX));
        }
        Ok(Some(Self { layout: Layout::Vd, entries }))
    }

    /// The index of the measurement that has `name` for its number, counted from 1, or for its name. Without a name it is the last.
    pub fn choose(&self, name: Option<&str>) -> Result<usize> {
        let count = self.entries.len();
        let Some(name) = name.map(|name| name.trim_start_matches('/')) else { return Ok(count - 1) };
        if let Ok(number) = name.parse::<usize>()
            && (1..=count).contains(&number)
        {
            return Ok(number - 1);
        }

        let named: Vec<usize> = (0..count).filter(|&index| self.entries[index].name == name).collect();
        let fault = match named[..] {
            [only] => return Ok(only),
            [] => "no measurement",
            _ => "several measurements",
        };
        Err(Error::invalid(format!(
            "it has {fault} '{}', so choose one by its number, as in FILE:{count}: {}",
            name.escape_debug(),
            self.listed(0..count)
        )))
    }

    /// Says which measurements there are besides the `chosen` one, if there are any.
    pub fn remark_on_others(&self, chosen: usize) -> Option<String> {
        let others = self.listed((0..self.entries.len()).filter(|&index| index != chosen));
        (!others.is_empty()).then(|| format!("its measurement {} is read, and not {others}", self.listed([chosen])))
    }

    /// The measurements at `indices` in words, such as `1 (AdjCoilSens), 2 (gre)`.
    pub fn listed(&self, indices: impl IntoIterator<Item = usize>) -> String {
        let in_words = |index: usize| format!("{} ({})", index + 1, self.entries[index].name.escape_debug());
        indices.into_iter().map(in_words).collect::<Vec<_>>().join(", ")
    }
}

impl Entry {
    fn decode(bytes: &[u8], file_len: u64) -> Self {
        let start = u64_at(bytes, START_IN_ENTRY);
        let len = u64_at(bytes, LENGTH_IN_ENTRY);
        let stated_end = (len > 0).then(|| start.saturating_add(len));
        Self { name: latin1(before_zero(&bytes[NAME_IN_ENTRY..])), start, end: file_len, stated_end }
    }

    /// Ends it where the next measurement starts, or before the padding that leads up to that. A stated length that leaves more than
    /// padding is not believed, so that no readout is lost to it.
    fn end_before(&mut self, next_start: u64) {
        self.end = self.end.min(next_start);
        if let Some(stated_end) = self.stated_end
            && self.end.checked_sub(stated_end).is_some_and(|padding| padding < ALIGNMENT)
        {
            self.end = stated_end;
        }
    }
}

/// Whether `file`, which starts with `head`, has a table of measurements. A table has no signature, so a damaged one is told by
/// what is still right.
fn has_table(file: &Bytes, head: &[u8]) -> Result<bool> {
    if u32_at(head, 0) >= MARK_BELOW {
        return Ok(false);
    }
    let first_start = u64_at(head, FIRST_ENTRY + START_IN_ENTRY);
    let has_count = (1..=MOST_MEASUREMENTS).contains(&(u32_at(head, 4) as usize));
    let has_protocol_at = |start| Ok::<_, Error>(protocol::starts(&file.up_to(start, protocol::SIGNATURE_BYTES)?));
    Ok((has_count && (first_start == USUAL_START || has_protocol_at(first_start)?)) || has_protocol_at(USUAL_START)?)
}
