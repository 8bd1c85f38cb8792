//! What lies beyond an image's edges, by the definition of each border.

use larmor::ops::Border;

pub const BORDERS: [Border; 5] = [Border::Clamp, Border::Zero, Border::Wrap, Border::Reflect, Border::Mirror];

/// The index that `border` gives for `position` on an axis of `len`, found by folding it back one step at a time.
pub fn fold(border: Border, mut position: isize, len: usize) -> Option<usize> {
    let last = len as isize - 1;
    while position < 0 || position > last {
        let is_before = position < 0;
        position = match border {
            Border::Zero => return None,
            Border::Wrap if is_before => position + last + 1,
            Border::Wrap => position - last - 1,
            Border::Reflect if is_before => -1 - position,
            Border::Reflect => 2 * last + 1 - position,
            Border::Mirror if last > 0 && is_before => -position,
            Border::Mirror if last > 0 => 2 * last - position,
            _ => position.clamp(0, last),
        };
    }
    Some(position as usize)
}
