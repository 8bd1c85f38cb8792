//! Getting bytes out of files and into them, compressed or not, and converting the numbers that they hold.

mod decode;
mod deflate;
mod digest;
mod encode;
mod section;
mod source;

pub(crate) use decode::{Encoding, Parts, StoredType, converted_copy};
pub(crate) use deflate::Deflater;
pub(crate) use digest::{Digest, Digesting};
pub(crate) use encode::{one_part, with_encoded, write_at};
pub(crate) use section::Section;
pub(crate) use source::{BEST_COMPRESSION, ByteSource, ByteStream, Compression, GZIP_SIGNATURE};
