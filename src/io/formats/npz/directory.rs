//! Reads the directory of a zip archive, and finds each member's bytes.

use std::io::{BufReader, Read};

use super::records::{END, LOCAL_HEADER, Member, RECORD, SEE_ZIP64, ZIP64_END, ZIP64_FIELD, ZIP64_LOCATOR};
use crate::io::bytes::{Digest, Section};
use crate::io::common::{FileResult, Limits, refuse};

const END_BYTES: usize = 22;
const LOCATOR_BYTES: u64 = 20;
const LOCAL_HEADER_BYTES: u64 = 30;

/// A reader of little-endian fields.
struct Fields<R>(R);

/// What an archive's end says of its directory.
struct Directory {
    count: u64,
    bytes: u64,
    start: u64,
}

/// The members of the archive `whole`, in the order of its directory.
pub(super) fn members(whole: &Section, limits: &Limits) -> FileResult<Vec<Member>> {
    let directory = find_directory(whole)?;
    limits.check_nesting(0, usize::try_from(directory.count).unwrap_or(usize::MAX))?;
    if directory.start.saturating_add(directory.bytes) > whole.len() {
        refuse!("it is truncated or damaged: the archive's directory lies beyond its end");
    }

    let mut fields = Fields(BufReader::new(whole.part(directory.start, directory.bytes)));
    let mut members = Vec::new();
    let mut taken = 0u64;
    for _ in 0..directory.count {
        let member = read_record(&mut fields)?;
        taken = taken.saturating_add(member.stored_bytes).saturating_add(LOCAL_HEADER_BYTES);
        members.push(member);
    }

    if fields.bytes(1).is_ok() {
        refuse!("it is damaged: the archive's directory has more than its {} members", directory.count);
    }
    // Members that share their bytes would let a small file hold any amount.
    if taken > directory.start {
        refuse!("it is damaged: the archive's members claim {taken} bytes, and there are {}", directory.start);
    }
    Ok(members)
}

/// The bytes of `member` as the archive `whole` stores them.
pub(super) fn stored_bytes(whole: &Section, member: &Member) -> FileResult<Section> {
    let rest = whole.after(member.position);
    let header = rest.head(LOCAL_HEADER_BYTES + member.file_name.len() as u64)?;
    let mut fields = Fields(&header[..]);
    fields.expect(LOCAL_HEADER, "a member's header")?;
    // Some writers leave these fields blank, and the directory has them all.
    fields.bytes(22)?;
    let name_bytes = fields.u16()?;
    let extra_bytes = fields.u16()?;
    if usize::from(name_bytes) != member.file_name.len() || fields.0 != member.file_name {
        refuse!("it is damaged: a member has another name than the archive's directory says");
    }

    let bytes = rest.part(header.len() as u64 + u64::from(extra_bytes), member.stored_bytes);
    if bytes.len() < member.stored_bytes {
        refuse!("it is truncated or damaged: a member runs past the archive's end");
    }
    Ok(bytes)
}

/// Reads the archive's end, which only a comment of up to 64 KiB may follow.
fn find_directory(whole: &Section) -> FileResult<Directory> {
    let tail_start = whole.len().saturating_sub(END_BYTES as u64 + u64::from(u16::MAX));
    let tail = whole.after(tail_start).head(u64::MAX)?;
    let Some(place) = tail.windows(END_BYTES).rposition(|end| end.starts_with(END)) else {
        refuse!("it is truncated or damaged: the zip archive has no directory");
    };

    if let Some(position) = (tail_start + place as u64).checked_sub(LOCATOR_BYTES) {
        let locator = whole.after(position).head(LOCATOR_BYTES)?;
        if let Some(rest) = locator.strip_prefix(ZIP64_LOCATOR) {
            let mut fields = Fields(rest);
            let _disk = fields.u32()?;
            return read_zip64_end(whole.after(fields.u64()?));
        }
    }

    let mut fields = Fields(&tail[place + END.len()..]);
    // The numbers of two disks, and of the members on this one.
    fields.bytes(6)?;
    Ok(Directory { count: fields.u16()?.into(), bytes: fields.u32()?.into(), start: fields.u32()?.into() })
}

fn read_zip64_end(section: Section) -> FileResult<Directory> {
    let mut fields = Fields(section);
    fields.expect(ZIP64_END, "the archive's zip64 end")?;
    // Its own length, two versions, and the numbers of two disks and of the members on this one.
    fields.bytes(28)?;
    Ok(Directory { count: fields.u64()?, bytes: fields.u64()?, start: fields.u64()? })
}

fn read_record(fields: &mut Fields<impl Read>) -> FileResult<Member> {
    fields.expect(RECORD, "a record of the archive's directory")?;
    let made_by = fields.u16()?;
    let _needed_version = fields.u16()?;
    let flags = fields.u16()?;
    let method = fields.u16()?;
    let time = fields.u32()?;
    let crc = fields.u32()?;
    let stored_bytes = fields.u32()?;
    let bytes = fields.u32()?;
    let name_bytes = fields.u16()?;
    let extra_bytes = fields.u16()?;
    let comment_bytes = fields.u16()?;
    let _disk_and_hints = fields.u32()?;
    let attributes = fields.u32()?;
    let position = fields.u32()?;

    let file_name = fields.bytes(name_bytes)?;
    let extra = fields.bytes(extra_bytes)?;
    fields.bytes(comment_bytes)?;

    // Zip64's field has just the values that did not fit, in this order.
    let mut wide = Fields(zip64_values(&extra));
    let digest = Digest { bytes: wide.or_narrow(bytes)?, crc };
    let stored_bytes = wide.or_narrow(stored_bytes)?;
    let position = wide.or_narrow(position)?;
    Ok(Member { file_name, made_by, flags, method, time, attributes, digest, stored_bytes, position })
}

/// The content of zip64's field among the `extra` ones, or nothing. Each field starts with its number and its length.
fn zip64_values(mut extra: &[u8]) -> &[u8] {
    while let Some((&[a, b, c, d], rest)) = extra.split_first_chunk()
        && let Some((content, later)) = rest.split_at_checked(u16::from_le_bytes([c, d]).into())
    {
        if u16::from_le_bytes([a, b]) == ZIP64_FIELD {
            return content;
        }
        extra = later;
    }
    &[]
}

impl<R: Read> Fields<R> {
    fn array<const N: usize>(&mut self) -> FileResult<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn bytes(&mut self, count: u16) -> FileResult<Vec<u8>> {
        let mut bytes = vec![0; count.into()];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn u16(&mut self) -> FileResult<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> FileResult<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> FileResult<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The next of zip64's values if the `narrow` one refers to it, and otherwise that one.
    fn or_narrow(&mut self, narrow: u32) -> FileResult<u64> {
        if narrow == SEE_ZIP64 { self.u64() } else { Ok(narrow.into()) }
    }

    /// Reads the `signature` that `what` starts with.
    fn expect(&mut self, signature: &[u8], what: &str) -> FileResult<()> {
        if self.array::<4>()? != signature {
            refuse!("it is damaged: {what} is not where it should be");
        }
        Ok(())
    }
}
