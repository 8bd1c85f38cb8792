//! Naming one image of a scan in a message, as in "slice 2, frame 5".

use std::fmt;

use crate::mri::Axis;

/// The axes that tell one image from another, with the word for an index of each.
const PLACE_AXES: [(Axis, &str); 6] = [
    (Axis::Slice, "slice"),
    (Axis::Echo, "echo"),
    (Axis::Time, "frame"),
    (Axis::Rep, "repetition"),
    (Axis::Set, "set"),
    (Axis::Other, "image"),
];

/// Which of a scan's images is meant: its index on each of [`PLACE_AXES`] that is worth naming.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place([Option<usize>; PLACE_AXES.len()]);

impl Place {
    /// Notes the image's `index` on `axis`, which is worth doing only if that has several. Axes within an image are ignored.
    pub fn set(&mut self, axis: Axis, index: usize) {
        if let Some(slot) = PLACE_AXES.iter().position(|&(own, _)| own == axis) {
            self.0[slot] = Some(index);
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for (index, (_, word)) in self.0.iter().zip(PLACE_AXES) {
            if let Some(index) = index {
                parts.push(format!("{word} {index}"));
            }
        }
        f.write_str(&parts.join(", "))
    }
}
