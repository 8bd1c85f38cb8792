//! Fetching the next tile from memory while the butterflies work on this one.

/// Evenly spaced cache lines that are still to be asked for.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    pub next: *const u8,
    pub step: isize,
    pub left: usize,
}

impl Prefetch {
    pub const NOTHING: Self = Self { next: std::ptr::null(), step: 0, left: 0 };

    /// Asks for a share of the lines that suits a butterfly of `radix`. A transform has two sweeps or more, so asking at
    /// half the pace of one finishes in time without filling the queue of outstanding loads.
    #[inline(always)]
    pub fn advance(&mut self, radix: usize) {
        if self.left > 0 {
            for _ in 0..radix.div_ceil(2) {
                hint(self.next);
                self.next = self.next.wrapping_offset(self.step);
            }
            self.left = self.left.saturating_sub(radix.div_ceil(2));
        }
    }
}

#[inline(always)]
fn hint(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address is harmless.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
