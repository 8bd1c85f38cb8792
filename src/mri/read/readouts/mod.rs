//! Assembling a scan from its readouts, whatever file they come from.
//!
//! A readout is what all coils receive in one go, such as one line of k-space. A format's module implements [`ReadoutSource`], and
//! calls [`open`]. These words are used throughout:
//!
//! - A readout's *row* is its number in the source.
//! - Its *place* is its index in a list of rows that was asked for.
//! - A *frame* is one combination of contrast, set, phase, repetition and slice, and has an image of its own.

mod assembly;
mod cartesian;
mod completeness;
mod contents;
mod epi;
mod frame_log;
mod frames;
mod geometry;
mod log;
mod measured;
mod measurement;
mod multiband;
mod non_cartesian;
mod profile;
mod readout_header;
mod scan_header;
mod sequence;
mod source;
mod summary;
#[cfg(test)]
mod tests;
mod unplaced;

pub(super) use self::contents::open;
pub(super) use self::frame_log::frame_log;
pub(crate) use self::frames::{FRAME_AXES, FrameTable};
pub(crate) use self::geometry::{SlicePlane, orient};
pub(crate) use self::measured::MeasuredReadouts;
pub(crate) use self::multiband::Multiband;
pub(crate) use self::readout_header::{COUNTER_NAMES, FrameCounters, ReadoutHeader};
pub(crate) use self::scan_header::{CalibrationMode, CentreCounters, Encoding, ScanHeader, Space, TrajectoryKind};
pub(super) use self::source::{ReadoutSource, RowVisitor};
