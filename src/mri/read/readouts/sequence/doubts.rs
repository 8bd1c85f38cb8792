//! Warnings of what a scanner may have done otherwise than the sequence's file says.

use super::events::Events;
use super::layout::Layout;
use crate::mri::read::readouts::scan_header::ScanHeader;

/// The share by which a protocol's field of view may differ from the sequence's, since it is rounded.
const WIDTH_SLACK: f64 = 0.01;

/// A warning if image readouts have a phase for each sample. That is how a sequence shifts its field of view under a changing gradient.
/// A scan does not say whether its scanner has applied those.
pub(super) fn phase_modulation(events: &Events) -> Option<String> {
    let playout = events.playout;
    let is_modulated = events.images().any(|event| playout.adc(&playout.adc_events[event]).is_phase_modulated);
    let warning = "warning: the sequence modulates the receiver's phase, which the scanner is taken to have done; if it has left \
                   that to the reconstruction, the image is blurred or displaced";
    is_modulated.then(|| warning.into())
}

/// A warning if the field of view was changed at the scanner, whose interpreter may then scale the gradients.
pub(super) fn field_of_view(events: &Events, layout: &Layout, header: &ScanHeader) -> Option<String> {
    // Only a protocol that has the signature is known to have taken its field of view from the file.
    header.pulseq_signature.as_ref()?;
    let stated_mm = header.encodings[0].recon.stated_field_of_view()?[0];
    let defined_mm = 1000.0 * events.playout.field_of_view()[layout.axes.mapping.axes[0]]?;
    ((stated_mm / defined_mm - 1.0).abs() > WIDTH_SLACK).then(|| {
        format!(
            "warning: the field of view is {defined_mm:.0} mm in the sequence and {stated_mm:.0} mm in the protocol; if the scanner \
             has scaled the gradients to that, the pixels' size is wrong"
        )
    })
}
