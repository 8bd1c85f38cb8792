//! The uniform `layouts`, from which a user's kernel reads the shape and strides of each of its arrays.

use crate::Result;
use crate::error::check_limit;
use crate::layout::{Layout, convert_indices};

/// The binding number of `layouts`, which is the highest that every device has.
pub(super) const LAYOUTS_BINDING: u32 = 999;

// `struct Layout` in `shaders/indexing.wgsl` has the rank, the length, the offset, a word of padding, the shape and the strides.
const MOST_AXES: usize = 8;
const SHAPE_START: usize = 4;
const STRIDES_START: usize = SHAPE_START + MOST_AXES;
pub(super) const LAYOUT_WORDS: usize = STRIDES_START + MOST_AXES;

/// How much a kernel's code reads of an array's layout.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LayoutUse {
    None,
    /// Only the rank, length or extents.
    Sizes,
    /// Anything else, which is taken to be finding the elements.
    Positions,
}

impl LayoutUse {
    /// The most that the code with these `tokens` does with `layouts.NAME`, for the array called `name`.
    pub fn find(tokens: &[&str], name: &str) -> Self {
        let mention = ["layouts", ".", name];
        let mut most = Self::None;
        for start in 0..tokens.len() {
            let Some(after) = tokens[start..].strip_prefix(&mention) else { continue };
            let is_for_extent = tokens[..start].ends_with(&["extent", "("]);
            let is_for_size = matches!(after, [".", "len" | "rank" | "shape", ..]);
            most = most.max(if is_for_extent || is_for_size { Self::Sizes } else { Self::Positions });
        }
        most
    }
}

/// The words of `layout` as the prelude's `Layout` holds it.
pub(super) fn layout_words(layout: &Layout) -> Result<[u32; LAYOUT_WORDS]> {
    let rank = layout.shape().len();
    check_limit("the number of axes of a layout that a kernel reads", rank as u64, MOST_AXES as u64)?;

    let mut words = [0; LAYOUT_WORDS];
    words[..3].copy_from_slice(&convert_indices(&[rank, layout.len(), layout.offset()])?);
    // An axis beyond the rank has length 1 and stride 0.
    words[SHAPE_START..STRIDES_START].fill(1);
    for axis in 0..rank {
        words[SHAPE_START + axis] = layout.shape()[axis] as u32;
        words[STRIDES_START + axis] = layout.strides()[axis] as u32;
    }
    Ok(words)
}
