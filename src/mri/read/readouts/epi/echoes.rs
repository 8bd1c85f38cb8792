//! Numbering the echoes of multi-echo EPI whose contrast counter is always 0, as it is in some sequences since Siemens' XA.

use std::collections::HashMap;

use super::{is_line, is_navigator};
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::Encoding;

/// Gives each pass through k-space after one excitation its own contrast counter, and returns a remark that says so. That is done only
/// if the `readouts` all have the first contrast, and pass as often as `encoding` announces contrasts.
pub(super) fn number_echoes(readouts: &mut [ReadoutHeader], encoding: &Encoding) -> Option<String> {
    let [contrast_limits, ..] = &encoding.counter_limits;
    let announced = contrast_limits.clone()?.count();
    if readouts.iter().any(|readout| is_line(readout) && readout.counters.contrast != 0) {
        return None;
    }

    let passes = earlier_passes(readouts);
    let image_rows = (0..readouts.len()).filter(|&row| readouts[row].is_image());
    let last_pass = image_rows.map(|row| passes[row]).max()?;
    if usize::from(last_pass) + 1 != announced {
        return None;
    }

    for (readout, pass) in readouts.iter_mut().zip(passes) {
        if is_line(readout) {
            readout.counters.contrast = pass;
        }
    }
    Some(format!("its {announced} echoes all have the same contrast counter, and are numbered as they were measured"))
}

/// For each of `readouts`, how often the same line has been measured since the last navigator.
fn earlier_passes(readouts: &[ReadoutHeader]) -> Vec<u16> {
    let mut passes = vec![0; readouts.len()];
    let mut counts: HashMap<_, u16> = HashMap::new();
    for (row, readout) in readouts.iter().enumerate() {
        if is_navigator(readout) {
            counts = HashMap::new();
        } else if is_line(readout) {
            let line = (readout.purpose, readout.frame_counters(), readout.steps(), readout.counters.average);
            let count = counts.entry(line).or_insert(0);
            passes[row] = *count;
            *count = count.saturating_add(1);
        }
    }
    passes
}
