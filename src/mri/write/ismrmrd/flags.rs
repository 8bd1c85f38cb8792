//! The flags of ISMRMRD's readouts: what each is for, and which ones begin and end an image.

use std::collections::HashSet;
use std::hash::Hash;

use crate::mri::ReadoutPurpose;
use crate::mri::read::readouts::ReadoutHeader;

const FIRST_IN_SLICE: u64 = flag(7);
const LAST_IN_SLICE: u64 = flag(8);
const FIRST_IN_REPETITION: u64 = flag(13);
const LAST_IN_REPETITION: u64 = flag(14);
const REVERSED: u64 = flag(22);
const LAST_IN_MEASUREMENT: u64 = flag(25);

/// The bit of the flag with `number`. ISMRMRD counts them from 1.
const fn flag(number: u32) -> u64 {
    1 << (number - 1)
}

/// The flags of each of `readouts`.
///
/// Programs that reconstruct as the readouts arrive wait for the last in a slice. Those flags go by the counters, since a scanner's own
/// know nothing of a Pulseq sequence's labels, and an aborted scan lacks its last.
pub(super) fn flags_of(readouts: &[ReadoutHeader]) -> Vec<u64> {
    let mut flags: Vec<u64> = readouts.iter().map(own_flags).collect();
    let forwards = (0..readouts.len()).filter(|&row| readouts[row].is_image());
    let backwards = forwards.clone().rev();

    let image = |row: usize| readouts[row].frame_counters();
    let repetition = |row: usize| readouts[row].counters.repetition;
    mark_first(&mut flags, FIRST_IN_SLICE, forwards.clone(), image);
    mark_first(&mut flags, LAST_IN_SLICE, backwards.clone(), image);
    mark_first(&mut flags, FIRST_IN_REPETITION, forwards, repetition);
    mark_first(&mut flags, LAST_IN_REPETITION, backwards, repetition);
    if let Some(last) = flags.last_mut() {
        *last |= LAST_IN_MEASUREMENT;
    }
    flags
}

/// Sets `mark` in the `flags` of the first of `rows` in each `group`.
fn mark_first<Group: Hash + Eq>(
    flags: &mut [u64],
    mark: u64,
    rows: impl Iterator<Item = usize>,
    group: impl Fn(usize) -> Group,
) {
    let mut seen = HashSet::new();
    for row in rows {
        if seen.insert(group(row)) {
            flags[row] |= mark;
        }
    }
}

/// The flags that `readout` has wherever it stands in its scan.
fn own_flags(readout: &ReadoutHeader) -> u64 {
    let purpose = match readout.purpose {
        ReadoutPurpose::Image => 0,
        ReadoutPurpose::Noise => flag(19),
        ReadoutPurpose::Calibration | ReadoutPurpose::SingleBandReference => flag(20),
        ReadoutPurpose::ImageAndCalibration => flag(21),
        ReadoutPurpose::Navigator => flag(23),
        ReadoutPurpose::PhaseCorrection => flag(24),
        ReadoutPurpose::Dummy => flag(27),
        ReadoutPurpose::Feedback => flag(28),
        ReadoutPurpose::SurfaceCoilCorrection => flag(29),
        ReadoutPurpose::PhaseStabilisation => flag(31),
    };
    if readout.is_reversed { purpose | REVERSED } else { purpose }
}
