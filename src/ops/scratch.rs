//! Each thread's working memory for CPU kernels.

use std::cell::Cell;

use bytemuck::Pod;

use crate::array::CACHE_LINE;

/// A thread keeps its scratch memory for the next kernel, unless it has grown beyond this.
const MOST_BYTES_KEPT: usize = 8 << 20;

thread_local! {
    static SCRATCH: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// Lends `work` `len` elements of this thread's scratch memory, which has any content and starts on a cache line.
pub(crate) fn with_scratch<T: Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    // While it is taken, a call from within `work` finds an empty vector and allocates its own.
    let mut words = SCRATCH.take();
    let bytes = len * size_of::<T>();
    let words_needed = (bytes + CACHE_LINE).div_ceil(size_of::<u64>());
    if words.len() < words_needed {
        words.resize(words_needed, 0);
    }

    let bytes_to_next_line = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let all_bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    let result = work(bytemuck::cast_slice_mut(&mut all_bytes[bytes_to_next_line..][..bytes]));

    if size_of_val(&words[..]) <= MOST_BYTES_KEPT {
        SCRATCH.set(words);
    }
    result
}
