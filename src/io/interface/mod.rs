//! What a format has to give, and the parts that formats are built from.
//!
//! Each format gives a [`Description`]. Through it, a file is listed with a [`Reader`] for its arrays, and written
//! through a [`Sink`].

mod description;
mod packed;
mod packed_target;
mod reader;
mod runs;
mod sink;
mod slabs;
mod spool;

pub(crate) use description::{Description, Evidence, InputFile, Naming, OutputFile, Recogniser, Setting, Writing};
pub(crate) use packed::{ExtraBytes, Packed};
pub(crate) use packed_target::begin_packed;
pub(crate) use reader::{Listing, Reader};
#[cfg(feature = "hdf5")]
pub(crate) use sink::BlockTarget;
pub(crate) use sink::{
    Access, Destination, DraftedArray, NewArray, OneArraySink, Sink, is_made_of_chunks, stored_name,
};
pub(crate) use slabs::Slabs;
pub(crate) use spool::Spool;
