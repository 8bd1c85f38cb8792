//! What a zip archive says of each member, and the bytes of the headers and records that say it. All numbers are little-endian.

use crate::io::bytes::Digest;

// The signatures that start each part of an archive.
pub(super) const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
pub(super) const RECORD: &[u8] = b"PK\x01\x02";
pub(super) const ZIP64_END: &[u8] = b"PK\x06\x06";
pub(super) const ZIP64_LOCATOR: &[u8] = b"PK\x06\x07";
pub(super) const END: &[u8] = b"PK\x05\x06";

// The methods of compression that NumPy uses.
pub(super) const STORED: u16 = 0;
pub(super) const DEFLATED: u16 = 8;

// The bits of a member's flags.
const IS_ENCRYPTED: u16 = 1;
/// The local header lacks the sizes, which follow the bytes instead.
const HAS_TRAILER: u16 = 1 << 3;
const HAS_UTF8_NAME: u16 = 1 << 11;

/// The number of the extra field that holds zip64's values.
pub(super) const ZIP64_FIELD: u16 = 1;
/// What stands in a field of 32 bits whose value is in that extra field.
pub(super) const SEE_ZIP64: u32 = u32::MAX;
/// Version 4.5 of the format, which brought zip64.
const VERSION: u16 = 45;
/// That version, with Unix's attributes.
const MADE_ON_UNIX: u16 = (3 << 8) | VERSION;
/// A regular file that its owner may write and all may read.
const USUAL_ATTRIBUTES: u32 = 0o100644 << 16;
/// The start of 1980, the earliest time that there is. With it, equal arrays give equal files.
const EARLIEST_TIME: u32 = 0x21 << 16;

/// One file in an archive.
#[derive(Clone)]
pub(super) struct Member {
    pub file_name: Vec<u8>,
    pub made_by: u16,
    pub flags: u16,
    pub method: u16,
    pub time: u32,
    pub attributes: u32,
    pub digest: Digest,
    /// What it takes in the archive, after its local header.
    pub stored_bytes: u64,
    /// Where its local header is.
    pub position: u64,
}

impl Member {
    /// A member for the array `name`, which has no bytes or position yet.
    pub fn for_array(name: &str, method: u16) -> Self {
        Self {
            file_name: format!("{name}.npy").into_bytes(),
            made_by: MADE_ON_UNIX,
            flags: if name.is_ascii() { 0 } else { HAS_UTF8_NAME },
            method,
            time: EARLIEST_TIME,
            attributes: USUAL_ATTRIBUTES,
            digest: Digest::default(),
            stored_bytes: 0,
            position: 0,
        }
    }

    /// The name that NumPy knows it by.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.file_name.strip_suffix(b".npy").unwrap_or(&self.file_name)).into_owned()
    }

    pub fn is_encrypted(&self) -> bool {
        self.flags & IS_ENCRYPTED != 0
    }

    /// Its local header. As in NumPy's files, that has zip64's sizes however small they are, so its length does not depend on them.
    pub fn local_header(&self) -> Vec<u8> {
        let extra = zip64_field(&[self.digest.bytes, self.stored_bytes]);
        [LOCAL_HEADER, &self.shared_fields(&extra), &self.file_name, &extra].concat()
    }

    /// Its record in the directory.
    fn record(&self) -> Vec<u8> {
        let extra = zip64_field(&[self.digest.bytes, self.stored_bytes, self.position]);
        // The length of a comment, the number of a disk, and a hint that the member is text.
        let unused = [0; 6];
        [
            RECORD,
            &self.made_by.to_le_bytes(),
            &self.shared_fields(&extra),
            &unused,
            &self.attributes.to_le_bytes(),
            &SEE_ZIP64.to_le_bytes(),
            &self.file_name,
            &extra,
        ]
        .concat()
    }

    /// The fields that a local header and a record both have, before their `extra` field.
    fn shared_fields(&self, extra: &[u8]) -> Vec<u8> {
        let kind = [VERSION, self.flags & !HAS_TRAILER, self.method].map(u16::to_le_bytes).concat();
        let content = [self.time, self.digest.crc, SEE_ZIP64, SEE_ZIP64].map(u32::to_le_bytes).concat();
        let lengths = [self.file_name.len() as u16, extra.len() as u16].map(u16::to_le_bytes).concat();
        [kind, content, lengths].concat()
    }
}

/// The extra field that holds `values`.
fn zip64_field(values: &[u64]) -> Vec<u8> {
    let mut field = [ZIP64_FIELD, size_of_val(values) as u16].map(u16::to_le_bytes).concat();
    field.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    field
}

/// All that follows the `members` of an archive, from the position `start` on: the directory, and what tells where that is.
pub(super) fn directory(members: &[Member], start: u64) -> Vec<u8> {
    let mut bytes: Vec<u8> = members.iter().flat_map(Member::record).collect();
    let count = members.len() as u64;
    let len = bytes.len() as u64;

    // NumPy tells an empty archive by its plain end.
    if count > 0 {
        const REST_OF_ZIP64_END: u64 = 44;
        let this_disk = [0; 4];
        bytes.extend([ZIP64_END, &REST_OF_ZIP64_END.to_le_bytes()].concat());
        bytes.extend([MADE_ON_UNIX, VERSION].map(u16::to_le_bytes).concat());
        bytes.extend([this_disk, this_disk].concat());
        bytes.extend([count, count, len, start].map(u64::to_le_bytes).concat());

        let disks = 1u32.to_le_bytes();
        bytes.extend([ZIP64_LOCATOR, &this_disk, &(start + len).to_le_bytes(), &disks].concat());
    }

    let count = u16::try_from(count).unwrap_or(u16::MAX);
    let comment_bytes = [0; 2];
    bytes.extend(END);
    bytes.extend([0, 0, count, count].map(u16::to_le_bytes).concat());
    bytes.extend([len, start].map(|value| u32::try_from(value).unwrap_or(SEE_ZIP64).to_le_bytes()).concat());
    bytes.extend(comment_bytes);
    bytes
}
