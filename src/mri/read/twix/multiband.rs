//! What a measurement's protocol says of the slices that are excited together.

use super::protocol::Protocol;
use crate::mri::read::readouts::Multiband;

/// What the names of CMRR's multi-band sequences have in them, as in `cmrr_mbep2d_bold`.
const CMRR_NAME: &str = "mbep2d";
/// Where those keep their factor, among the settings that each sequence may use as it likes. VB spells it in the second way.
const CMRR_FACTOR: [&str; 2] = ["sWipMemBlock.alFree[13]", "sWiPMemBlock.alFree[13]"];

/// The bands of Siemens' own sequences or of CMRR's, if there are several.
pub(super) fn decode(protocol: &Protocol) -> Option<Multiband> {
    let mut multiband = Multiband::default();
    let cmrr_factor = CMRR_FACTOR.iter().find_map(|name| protocol.count(name));
    if let Some(factor) = cmrr_factor
        && protocol.sequence_name().contains(CMRR_NAME)
    {
        multiband.factor = factor;
    } else {
        multiband.factor = protocol.count("sSliceAcceleration.lMultiBandFactor")?;
        // A shift by the whole field of view is none.
        multiband.shift =
            protocol.count("sSliceAcceleration.lFOVShiftFactor").map(|parts| (1.0 / parts as f64).fract());
    }
    (multiband.factor > 1).then_some(multiband)
}
