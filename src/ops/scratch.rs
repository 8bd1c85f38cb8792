//! Each thread's working memory for CPU kernels.

use std::cell::Cell;

use bytemuck::Pod;

use crate::array::CACHE_LINE;

const MOST_BYTES_KEPT: usize = 8 << 20;

/// Lends `work` this thread's scratch memory, which has any content and starts on a cache line.
pub(crate) fn with_scratch<T: Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    thread_local!(static SCRATCH: Cell<Vec<u64>> = const { Cell::new(Vec::new()) });
    let mut words = SCRATCH.take();
    let bytes = len * size_of::<T>();
    words.resize(words.len().max((bytes + CACHE_LINE).div_ceil(size_of::<u64>())), 0);
    let skipped = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let all_bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    let result = work(bytemuck::cast_slice_mut(&mut all_bytes[skipped..][..bytes]));
    if size_of_val(&words[..]) <= MOST_BYTES_KEPT {
        SCRATCH.set(words);
    }
    result
}
