//! NIfTI-1 and -2: a header and then column-major numbers, in one file or two, either of which may be gzipped.

mod geometry;
mod header;
mod read;
mod write;

pub use self::geometry::Geometry;
pub(super) use self::read::{has_header, header_beside, list};
pub(super) use self::write::begin;
use crate::DType;

const MOST_AXES: usize = 7;

const CODES: [(i32, DType); 12] = [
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
