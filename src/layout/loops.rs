//! Turns the axes of several operands into as few nested loops as possible, for every kernel.

/// One loop over the operands of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loop {
    pub len: usize,
    /// One stride for each operand, in elements.
    pub strides: Vec<isize>,
}

impl Loop {
    /// A loop that runs once and moves nothing.
    pub fn unit(operands: usize) -> Self {
        Self { len: 1, strides: vec![0; operands] }
    }

    /// Whether one step of an outer loop with `outer_strides` takes every operand just to where this loop ends.
    fn runs_on_into(&self, outer_strides: &[isize]) -> bool {
        let mut pairs = self.strides.iter().zip(outer_strides);
        pairs.all(|(&inner, &outer)| inner.checked_mul(self.len as isize) == Some(outer))
    }
}

/// All axes, in the order that walks memory best. Earlier operands have the first say, an operand has none on an axis
/// that it is broadcast along, and row-major breaks ties.
pub(crate) fn axes_fastest_first(shape: &[usize], operands: &[&[isize]]) -> Vec<usize> {
    // An insertion sort, because pairs that nobody has a say on make this no total order.
    let mut sorted: Vec<usize> = Vec::with_capacity(shape.len());
    for axis in (0..shape.len()).rev() {
        let mut place = sorted.len();
        for (position, &other) in sorted.iter().enumerate().rev() {
            match is_faster(shape, operands, axis, other) {
                Some(true) => place = position,
                Some(false) => break,
                None => {}
            }
        }
        sorted.insert(place, axis);
    }
    sorted
}

/// Whether `axis` has a smaller stride than `other` in the first operand that moves along both. `None` if none does.
fn is_faster(shape: &[usize], operands: &[&[isize]], axis: usize, other: usize) -> Option<bool> {
    if shape[axis] <= 1 || shape[other] <= 1 {
        return None;
    }
    let strides = operands.iter().find(|strides| strides[axis] != 0 && strides[other] != 0)?;
    Some(strides[axis].unsigned_abs() < strides[other].unsigned_abs())
}

/// The loops over `axes` (fastest first), without those of length 1, and with neighbours joined where every operand
/// runs on from one into the next.
pub(crate) fn merged_loops(shape: &[usize], operands: &[&[isize]], axes: impl IntoIterator<Item = usize>) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    for axis in axes.into_iter().filter(|&axis| shape[axis] != 1) {
        let strides: Vec<isize> = operands.iter().map(|strides| strides[axis]).collect();
        match loops.last_mut() {
            Some(inner) if inner.runs_on_into(&strides) => inner.len *= shape[axis],
            _ => loops.push(Loop { len: shape[axis], strides }),
        }
    }
    loops
}

/// How many times the innermost body of `loops` runs.
pub(crate) fn loop_count(loops: &[Loop]) -> usize {
    loops.iter().map(|each| each.len).product()
}

/// How far `operand` has moved at iteration `index` of `loops`.
#[inline]
pub(crate) fn offset_at(loops: &[Loop], operand: usize, mut index: usize) -> isize {
    let Some((outermost, inner)) = loops.split_last() else { return 0 };
    let mut offset = 0;
    for each in inner {
        offset += (index % each.len) as isize * each.strides[operand];
        index /= each.len;
    }
    offset + index as isize * outermost.strides[operand]
}

/// Moves each of `offsets` as far as its operand is at iteration `index` of `loops`.
pub(crate) fn add_offsets(loops: &[Loop], mut index: usize, offsets: &mut [isize]) {
    for each in loops {
        // A comparison costs less than the division that it mostly spares.
        let (quotient, step) = if index < each.len { (0, index) } else { (index / each.len, index % each.len) };
        index = quotient;
        for (offset, stride) in offsets.iter_mut().zip(&each.strides) {
            *offset += step as isize * stride;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_operands_of_one_order_become_one_loop() {
        let shape = [4, 1, 3, 2];
        let strides: &[isize] = &[1, 99, 4, 12];
        let axes = axes_fastest_first(&shape, &[strides, strides]);
        assert_eq!(merged_loops(&shape, &[strides, strides], axes), [Loop { len: 24, strides: vec![1, 1] }]);
    }

    #[test]
    fn a_broadcast_operand_leaves_the_order_to_the_next() {
        assert_eq!(axes_fastest_first(&[4, 3, 2], &[&[0, 1, 0], &[1, 4, 12]]), [0, 1, 2]);
        assert_eq!(axes_fastest_first(&[4, 3, 2], &[&[0, 1, 0]]), [2, 1, 0]);
    }
}
