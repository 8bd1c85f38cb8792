//! Copying a box of an array that may stick out of it, with the border filled in.
//!
//! A *side* is one axis of the box, fastest first. The elements that share an index along one side, and along all slower ones, are a
//! *layer* of that side.

use std::ops::Range;

use crate::ops::Border;
use crate::ops::stencil::stage::Outside;

/// One side of a box: `count` indices from `first` on, of a source axis of `from_len`. Strides are in elements.
pub(super) struct Span {
    pub count: usize,
    pub first: i64,
    pub from_len: usize,
    pub from_stride: isize,
    pub to_stride: isize,
}

impl Span {
    /// Which of the `count` indices are inside the source.
    fn inside(&self) -> Range<usize> {
        let place = |index: i64| (index - self.first).clamp(0, self.count as i64) as usize;
        place(0)..place(self.from_len as i64)
    }
}

/// Copies the box of `spans` from the source whose index 0 is at `from`, to the place whose first element is at `to`.
///
/// # Safety
/// All of the source can be read, and is not empty. All of the box can be written, and nothing else uses it.
pub(super) unsafe fn copy_box(element_bytes: usize, spans: &[Span], outside: &Outside, from: *const u8, to: *mut u8) {
    let last = spans.len() - 1;
    // SAFETY: the caller's promise.
    unsafe {
        match element_bytes {
            1 => Copier::<1>::new(spans, outside).copy(last, from.cast(), to.cast()),
            2 => Copier::<2>::new(spans, outside).copy(last, from.cast(), to.cast()),
            4 => Copier::<4>::new(spans, outside).copy(last, from.cast(), to.cast()),
            8 => Copier::<8>::new(spans, outside).copy(last, from.cast(), to.cast()),
            _ => Copier::<16>::new(spans, outside).copy(last, from.cast(), to.cast()),
        }
    }
}

/// A copy of a box whose elements have `BYTES` each.
struct Copier<'a, const BYTES: usize> {
    spans: &'a [Span],
    border: Border,
    constant: [u8; BYTES],
    /// Along this many sides, the layers that are inside the source follow each other without gaps, there and in the copy.
    packed_sides: usize,
}

impl<'a, const BYTES: usize> Copier<'a, BYTES> {
    fn new(spans: &'a [Span], outside: &Outside) -> Self {
        let mut packed_sides = 0;
        let mut layer = 1;
        for span in spans {
            if span.from_stride != layer || span.to_stride != layer {
                break;
            }
            packed_sides += 1;
            // A slower side's layers are copied from this one's index 0, even if its stride happens to fit.
            if span.first != 0 || span.count > span.from_len {
                break;
            }
            layer *= span.count as isize;
        }
        let constant = std::array::from_fn(|byte| outside.constant[byte]);
        Self { spans, border: outside.border, constant, packed_sides }
    }

    /// Copies all layers of `side`.
    ///
    /// # Safety
    /// `from` and `to` are those of [`copy_box`], moved within their arrays along the slower sides.
    unsafe fn copy(&self, side: usize, from: *const [u8; BYTES], to: *mut [u8; BYTES]) {
        let span = &self.spans[side];
        let inside = span.inside();
        let source = |index: i64| from.wrapping_offset((index as isize).wrapping_mul(span.from_stride));
        let target = |place: usize| to.wrapping_offset(place as isize * span.to_stride);

        // SAFETY: each index is inside the source, and each place inside the box.
        unsafe {
            for place in (0..inside.start).chain(inside.end..span.count) {
                match self.border.source(span.first + place as i64, span.from_len) {
                    Some(index) => self.copy_layer(side, source(index as i64), target(place)),
                    None => self.fill_layer(side, target(place)),
                }
            }

            if side < self.packed_sides && !inside.is_empty() {
                let elements = inside.len() * span.to_stride as usize;
                target(inside.start).copy_from_nonoverlapping(source(span.first + inside.start as i64), elements);
                return;
            }
            for place in inside {
                self.copy_layer(side, source(span.first + place as i64), target(place));
            }
        }
    }

    /// Copies one layer of `side`.
    ///
    /// # Safety
    /// `from` and `to` are those of [`copy_box`], moved within their arrays along this side and the slower ones.
    #[inline(always)]
    unsafe fn copy_layer(&self, side: usize, from: *const [u8; BYTES], to: *mut [u8; BYTES]) {
        // SAFETY: the caller's promise.
        unsafe { if side == 0 { *to = *from } else { self.copy(side - 1, from, to) } }
    }

    /// Fills one layer of `side` with the constant.
    ///
    /// # Safety
    /// `to` is that of [`copy_box`], moved within the box along this side and the slower ones.
    unsafe fn fill_layer(&self, side: usize, to: *mut [u8; BYTES]) {
        if side == 0 {
            // SAFETY: the caller's promise.
            unsafe { *to = self.constant };
            return;
        }
        let inner = &self.spans[side - 1];
        for place in 0..inner.count as isize {
            // SAFETY: the caller's promise, and the place is inside the box.
            unsafe { self.fill_layer(side - 1, to.offset(place * inner.to_stride)) };
        }
    }
}
