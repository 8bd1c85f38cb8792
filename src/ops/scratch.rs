//! Each thread's working memory for CPU kernels.

use std::cell::RefCell;

use bytemuck::Pod;

use super::pointer::SharedPointer;
use crate::array::{CACHE_LINE, HostBlock, advise_huge_pages};
use crate::{DType, Error, Result};

/// A thread keeps up to this much scratch memory for the next kernel.
const MOST_BYTES_KEPT: usize = 8 << 20;

thread_local! {
    /// The memory that is not lent out. A call from within another's `work` takes the next of these.
    static SCRATCH: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `work` `len` elements of this thread's scratch memory, which has any content and starts on a cache line.
pub(crate) fn with_scratch<T: Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let mut scratch = Scratch::take(len * size_of::<T>());
    let result = work(bytemuck::cast_slice_mut(scratch.bytes()));
    scratch.give_back();
    result
}

/// Memory that is lent out.
enum Scratch {
    /// The thread's own, of which `bytes` are wanted.
    Kept { words: Vec<u64>, bytes: usize },
    /// Too much to keep. It is allocated as an array is, so that it may have huge pages.
    Large(HostBlock),
}

impl Scratch {
    fn take(bytes: usize) -> Self {
        if bytes > MOST_BYTES_KEPT
            && let Ok(block) = HostBlock::zeroed(DType::U8, bytes)
        {
            return Self::Large(block);
        }

        let mut words = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
        let words_needed = (bytes + CACHE_LINE).div_ceil(size_of::<u64>());
        if words.len() < words_needed {
            words.resize(words_needed, 0);
        }
        Self::Kept { words, bytes }
    }

    fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Large(block) => block.bytes_mut(),
            Self::Kept { words, bytes } => {
                let bytes_to_next_line = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
                &mut bytemuck::cast_slice_mut(words)[bytes_to_next_line..][..*bytes]
            }
        }
    }

    fn give_back(self) {
        let Self::Kept { words, .. } = self else { return };
        SCRATCH.with_borrow_mut(|kept| {
            kept.push(words);
            while kept.iter().map(|words| size_of_val(&words[..])).sum::<usize>() > MOST_BYTES_KEPT {
                kept.remove(0);
            }
        });
    }
}

/// Memory for a whole temporary array, which saves the pass that would zero it. No element may be read before it is written.
pub(crate) struct Unwritten(Vec<u8>);

impl Unwritten {
    /// Room for `len` elements of `T`. Running out of memory is an error, not an abort.
    pub fn new<T>(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>()).saturating_add(CACHE_LINE);
        let mut room = Vec::new();
        room.try_reserve_exact(bytes).map_err(|_| Error::host_out_of_memory(bytes))?;
        advise_huge_pages(room.as_mut_ptr(), bytes);
        Ok(Self(room))
    }

    /// The first element, which is on a cache line.
    pub fn start<T>(&mut self) -> SharedPointer<T> {
        let base = self.0.as_mut_ptr();
        SharedPointer::new(base.wrapping_add(base.addr().wrapping_neg() % CACHE_LINE))
    }
}
