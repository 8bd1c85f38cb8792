//! The fields of a NIfTI header, which versions 1 and 2 keep in different places and widths.

use crate::DType::{self, F32, F64, I16, I32, I64, U8};
use crate::io::bytes::StoredType;

pub(super) const MOST_AXES: usize = 7;
/// The fourth axis, which viewers take to be time. The three before it are those of space.
pub(super) const TIME: usize = 3;

/// NIfTI's code for each element type.
pub(super) const CODES: [(i32, DType); 12] = [
    (2, DType::U8),
    (4, DType::I16),
    (8, DType::I32),
    (16, DType::F32),
    (32, DType::C32),
    (64, DType::F64),
    (256, DType::I8),
    (512, DType::U16),
    (768, DType::U32),
    (1024, DType::I64),
    (1280, DType::U64),
    (1792, DType::C64),
];

/// A field's offset and type in version 1, and in version 2. A field of several numbers goes on from there.
#[derive(Clone, Copy)]
pub(super) struct Field([(usize, DType); 2]);

const SIZE: Field = Field([(0, I32), (0, I32)]);
/// The number of axes, and then the length of each.
pub(super) const DIMENSIONS: Field = Field([(40, I16), (16, I64)]);
pub(super) const INTENT: Field = Field([(68, I16), (504, I32)]);
pub(super) const DATA_TYPE: Field = Field([(70, I16), (12, I16)]);
pub(super) const BITS: Field = Field([(72, I16), (14, I16)]);
/// The handedness, and then a step for each axis.
pub(super) const STEPS: Field = Field([(76, F32), (104, F64)]);
pub(super) const DATA_OFFSET: Field = Field([(108, F32), (168, I64)]);
/// The slope and the intercept.
pub(super) const SCALING: Field = Field([(112, F32), (176, F64)]);
pub(super) const UNITS: Field = Field([(123, U8), (500, I32)]);
/// Whose coordinates the quaternion gives, and whose the affine does. 0 means that it is absent.
pub(super) const SPACES: Field = Field([(252, I16), (344, I32)]);
/// Three parts of a quaternion, and the origin.
pub(super) const QUATERNION: Field = Field([(256, F32), (352, F64)]);
pub(super) const AFFINE: Field = Field([(280, F32), (400, F64)]);

/// Codes for [`UNITS`], which holds the sum of one for space and one for the fourth axis.
pub(super) const METRES: u8 = 1;
pub(super) const MILLIMETRES: u8 = 2;
pub(super) const MICROMETRES: u8 = 3;
pub(super) const SECONDS: u8 = 8;
pub(super) const MILLISECONDS: u8 = 16;
pub(super) const MICROSECONDS: u8 = 24;
/// The bits of [`UNITS`] that are about space, and those that are about the fourth axis.
pub(super) const SPACE_UNIT_BITS: u8 = 0x07;
pub(super) const TIME_UNIT_BITS: u8 = 0x38;

/// The size of the larger header, that of version 2.
pub(super) const MOST_BYTES: u64 = SIZES[1] as u64;

// Each of these has an entry for version 1 and one for version 2.
const SIZES: [usize; 2] = [348, 540];
const MAGIC_AT: [usize; 2] = [344, 4];
const MAGIC: [&[u8]; 2] = [b"n+1\0", b"n+2\0\r\n\x1a\n"];
const PAIR_MAGIC: [&[u8]; 2] = [b"ni1\0", b"ni2\0"];
/// The bytes after the header that say whether extensions follow.
const EXTENSION_FLAG_BYTES: usize = 4;

/// The bytes of a header, whose fields are read and written as `f64`.
pub(super) struct Header {
    pub bytes: Vec<u8>,
    /// 0 for NIfTI-1, and 1 for NIfTI-2.
    version: usize,
    pub big_endian: bool,
}

impl Header {
    /// The header that `head` starts with, which may be cut short. Its first number is its own size, which tells the
    /// version and the byte order.
    pub fn recognise(head: &[u8]) -> Option<Self> {
        let first = *head.first_chunk()?;
        for big_endian in [false, true] {
            let size = if big_endian { u32::from_be_bytes(first) } else { u32::from_le_bytes(first) };
            if let Some(version) = SIZES.iter().position(|&known| known == size as usize) {
                let bytes = head[..head.len().min(SIZES[version])].to_vec();
                return Some(Self { bytes, version, big_endian });
            }
        }
        None
    }

    /// An empty header for a `.nii` file, up to where the data start.
    pub fn new(is_version_2: bool) -> Self {
        let version = usize::from(is_version_2);
        let mut header = Self { bytes: vec![0; SIZES[version] + EXTENSION_FLAG_BYTES], version, big_endian: false };
        header.bytes[MAGIC_AT[version]..][..MAGIC[version].len()].copy_from_slice(MAGIC[version]);
        header.set(SIZE, &[SIZES[version] as f64]);
        header.set(DATA_OFFSET, &[header.first_data_offset() as f64]);
        header
    }

    pub fn is_complete(&self) -> bool {
        self.bytes.len() >= SIZES[self.version]
    }

    /// The earliest position at which the data of a `.nii` file can start.
    pub fn first_data_offset(&self) -> u64 {
        (SIZES[self.version] + EXTENSION_FLAG_BYTES) as u64
    }

    /// Whether the data follow the header, rather than being in an `.img` file.
    pub fn has_data(&self) -> bool {
        self.bytes[MAGIC_AT[self.version]..].starts_with(&MAGIC[self.version][..4])
    }

    /// Whether it is a header of Analyze 7.5, which NIfTI-1 grew from, and which has no magic string and no orientation.
    pub fn is_analyze(&self) -> bool {
        !self.has_data() && !self.bytes[MAGIC_AT[self.version]..].starts_with(PAIR_MAGIC[self.version])
    }

    /// The first `N` numbers of `field`. The header must be complete.
    pub fn get<const N: usize>(&self, field: Field) -> [f64; N] {
        let (offset, dtype) = field.0[self.version];
        let mut numbers = [0.0; N];
        let stored = StoredType::new(dtype, self.big_endian);
        let target = bytemuck::cast_slice_mut(&mut numbers[..]);
        stored
            .encoding
            .decode(&mut &self.bytes[offset..], target, F64, stored.parts())
            .expect("the header is complete");
        numbers
    }

    /// Writes `numbers` to `field`, little-endian.
    pub fn set(&mut self, field: Field, numbers: &[f64]) {
        let (offset, dtype) = field.0[self.version];
        let encoded = numbers.iter().flat_map(|&number| match dtype {
            F32 => (number as f32).to_le_bytes().to_vec(),
            F64 => number.to_le_bytes().to_vec(),
            _ => (number as i64).to_le_bytes()[..dtype.size()].to_vec(),
        });
        for (slot, byte) in self.bytes[offset..].iter_mut().zip(encoded) {
            *slot = byte;
        }
    }
}
