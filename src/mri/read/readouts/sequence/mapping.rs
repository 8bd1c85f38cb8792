//! How a scanner lays the sequence's x, y and z along the read, phase and slice directions that its scan states.
//!
//! Siemens' interpreter has *orientation mappings*. Each makes x, y and z the magnet's own axes for one kind of slice: to the left, to
//! the front and to the feet of a patient who lies head first and supine. They turn with the slice from there.

use crate::mri::read::pulseq::Playout;
use crate::mri::read::readouts::scan_header::ScanHeader;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    /// What Siemens' interpreter calls it, or `None` for another scanner.
    pub name: Option<&'static str>,
    /// The sequence's axes that lie along the read, the phase and the slice direction.
    pub axes: [usize; 3],
    /// For each of the sequence's axes, -1 if it runs against its direction, and otherwise 1.
    pub signs: [f32; 3],
}

const PLAIN: Mapping = Mapping { name: None, axes: [0, 1, 2], signs: [1.0; 3] };
/// The first is the interpreter's default.
const SIEMENS: [Mapping; 3] = [
    Mapping { name: Some("TRA"), axes: [0, 1, 2], signs: [-1.0, -1.0, -1.0] },
    Mapping { name: Some("SAG"), axes: [2, 1, 0], signs: [1.0, -1.0, -1.0] },
    Mapping { name: Some("COR"), axes: [2, 0, 1], signs: [1.0, -1.0, 1.0] },
];

impl Mapping {
    /// The mapping of the scan with `header`. Its file does not say which was chosen, but its sequence may ask for one.
    pub fn new(playout: &Playout, header: &ScanHeader) -> Result<Self> {
        if !header.has_opposite_fourier_sign {
            return Ok(PLAIN);
        }
        let Some(asked) = playout.definitions.words("OrientationMapping").next() else { return Ok(SIEMENS[0]) };
        let is_asked = |mapping: &Mapping| mapping.name.is_some_and(|name| name.eq_ignore_ascii_case(asked));
        SIEMENS.into_iter().find(is_asked).ok_or_else(|| {
            Error::invalid(format!(
                "its sequence's OrientationMapping is '{:.40}', and only TRA, SAG and COR are known",
                asked.escape_debug().to_string()
            ))
        })
    }

    /// Which of the stated `directions` the sequence's `axis` lies along, whichever way it runs.
    pub fn direction_of(&self, axis: usize, directions: [[f32; 3]; 3]) -> [f32; 3] {
        let mut of_axes = directions;
        for (direction, along) in directions.into_iter().zip(self.axes) {
            of_axes[along] = direction;
        }
        of_axes[axis]
    }
}
