//! Opens a zip archive with the `zip` crate, and finds each member's bytes.

use std::io::{self, Read, Seek, SeekFrom};

use zip::read::{ArchiveOffset, Config, ZipFile};
use zip::result::ZipError;
use zip::{ExtraField, ZipArchive};

use crate::io::bytes::Section;
use crate::io::common::{Fault, FileResult, Limits, refuse};

// The signatures that start a local header, a record, and the archive's end.
const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const RECORD: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
/// What a local header takes before the member's name.
const LOCAL_HEADER_BYTES: u64 = 30;

pub(super) type Archive = ZipArchive<Cursor>;
pub(super) type Member<'a> = ZipFile<'a, Cursor>;

/// A reader of a whole file that can seek.
#[derive(Clone)]
pub(super) struct Cursor {
    whole: Section,
    position: u64,
}

/// Whether a file with this `head` starts with a member, or is an archive without any.
pub(super) fn is_archive(head: &[u8]) -> bool {
    head.starts_with(LOCAL_HEADER) || head.starts_with(END)
}

/// Reads the directory of the archive `whole`.
pub(super) fn open(whole: &Section, limits: &Limits) -> FileResult<Archive> {
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let archive = ZipArchive::with_config(config, Cursor { whole: whole.clone(), position: 0 })?;
    limits.check_nesting(0, archive.len())?;

    // The crate stops after as many records as the archive's end counts. In a file that was cut, it may find the end of an archive
    // that is inside a member.
    let after_records = whole.after(archive.clone().into_inner().position);
    if archive.offset() != 0 || after_records.head(RECORD.len() as u64)? == RECORD {
        refuse!("it is truncated or damaged: the archive has more than its {} members", archive.len());
    }

    // Members that share their bytes would let a small file hold any amount.
    let mut taken = 0u64;
    for index in 0..archive.len() {
        let stored_bytes = archive.by_index_data(index)?.compressed_size();
        taken = taken.saturating_add(stored_bytes).saturating_add(LOCAL_HEADER_BYTES);
    }
    let room = archive.central_directory_start();
    if taken > room {
        refuse!("it is damaged: the archive's members claim {taken} bytes, and there are {room}");
    }
    Ok(archive)
}

/// The name that NumPy knows the member `file_name` by.
pub(super) fn array_name(file_name: &str) -> &str {
    file_name.strip_suffix(".npy").unwrap_or(file_name)
}

/// The bytes of `member` as the archive `whole` stores them.
pub(super) fn stored_bytes(whole: &Section, member: &Member) -> FileResult<Section> {
    // No checksum covers a name, but it is there twice, unless the directory has it in another encoding.
    let name = member.name_raw();
    let is_recoded = member.extra_data_fields().any(|field| matches!(field, ExtraField::UnicodePath(_)));
    let after_header = whole.after(member.header_start()).after(LOCAL_HEADER_BYTES);
    if !is_recoded && after_header.head(name.len() as u64)? != name {
        refuse!("it is damaged: a member has another name than the archive's directory says");
    }

    let start = member.data_start().expect("opening a member finds its bytes");
    let bytes = whole.part(start, member.compressed_size());
    if bytes.len() < member.compressed_size() {
        refuse!("it is truncated or damaged: a member runs past the archive's end");
    }
    Ok(bytes)
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.whole.after(self.position).read(buffer)?;
        // The crate would take a file that shrinks while it is read for the end of a member.
        if count == 0 && !buffer.is_empty() && self.position < self.whole.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.whole.len().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(cause) => cause.into(),
            ZipError::InvalidArchive(reason) => {
                Self::Content(format!("it is a truncated or damaged zip archive ({reason})"))
            }
            other => Self::Content(other.to_string()),
        }
    }
}
