//! Shapes, strides and blocks: pure, checked arithmetic.
//!
//! An array is *packed* if its elements lie without gaps. Rank 0 is a scalar with one element, and an axis of length 0 makes a
//! valid, empty array, as in NumPy.

mod axes;
mod blocks;
mod broadcast;
mod loops;
mod shape;
mod shard;
mod strided;
mod strides;
mod subscript;

pub(crate) use axes::{axis_flags, check_axis, check_range};
pub use blocks::{Block, Blocks};
pub(crate) use broadcast::aligned_len;
pub use broadcast::broadcast_shapes;
pub(crate) use loops::{Loop, add_offsets, axes_fastest_first, loop_count, merged_loops, offset_at};
pub use shape::{Extents, Order, Shape};
pub use shard::Shard;
pub(crate) use strided::{Layout, PerAxis};
pub use strides::{convert_indices, element_count, packed_strides, strict_strides, strides_from};
pub use subscript::Subscript;
