//! How far the samples reach along one axis of Cartesian k-space, which shows partial Fourier and partial echoes.

/// The names of the axes of space, as messages give them.
pub(super) const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

/// Partial Fourier leaves out at least this many indices, and more than one in so many of those of a side. Fewer are stray lines.
const FEWEST_LEFT_OUT: usize = 3;
const LEFT_OUT_ONE_IN: usize = 16;

/// Which indices of one axis of k-space have samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    /// The first index with samples.
    pub first: usize,
    /// The last index with samples.
    pub last: usize,
    /// The length of the axis. The centre of k-space is at `len / 2`.
    pub len: usize,
    /// The greatest distance from one index with samples to the next, which is 1 if none is skipped.
    pub widest_step: usize,
}

impl Span {
    /// The span of `indices`, which ascend, on an axis of length `len`. It is `None` if there are none.
    ///
    /// Index 0 of an even axis is also the frequency just past its end. So partial Fourier that lacks the start may have its last line
    /// there, which is then left out of the span.
    pub fn of(indices: &[usize], len: usize) -> Option<Self> {
        if let [0, others @ ..] = indices
            && let Some(span) = Self::from_first_to_last(others, len)
            && len.is_multiple_of(2)
            && span.last + span.widest_step >= len
            && span.is_partial_fourier()
        {
            return Some(span);
        }
        Self::from_first_to_last(indices, len)
    }

    fn from_first_to_last(indices: &[usize], len: usize) -> Option<Self> {
        let widest_step = indices.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
        Some(Self { first: *indices.first()?, last: *indices.last()?, len, widest_step })
    }

    /// The span of a fully sampled axis of length `len`.
    pub fn whole(len: usize) -> Self {
        Self { first: 0, last: len - 1, len, widest_step: 1 }
    }

    /// How many indices there are from the first to the last, whether they are sampled or skipped.
    pub fn width(&self) -> usize {
        self.last - self.first + 1
    }

    /// The span that covers both.
    pub(super) fn union(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            len: self.len.max(other.len),
            widest_step: self.widest_step.max(other.widest_step),
        }
    }

    fn has_centre(&self) -> bool {
        (self.first..=self.last).contains(&(self.len / 2))
    }

    /// How many indices may go unused at the span's ends without a remark. An accelerated scan skips its outermost lines as it skips
    /// others, and so is allowed more.
    pub fn slack(&self) -> usize {
        match self.widest_step {
            1 => (self.len / 64).max(1),
            step => (2 * step - 1).max(self.len / 16),
        }
    }

    /// Whether the samples reach further to one side of the centre than to the other, as with partial Fourier. Equal margins are zero
    /// padding, and so do not count.
    pub fn is_one_sided(&self) -> bool {
        let centre = self.len / 2;
        let asymmetry = (self.first + self.last).abs_diff(2 * centre);
        !self.has_centre() || asymmetry > self.slack()
    }

    /// Whether the samples cover the centre, and one side lacks enough of what the other has to be worth filling.
    pub fn is_partial_fourier(&self) -> bool {
        if !self.has_centre() || !self.is_one_sided() {
            return false;
        }
        let centre = self.len / 2;
        let after = self.last - centre;
        // Index 0 of an even length has no opposite.
        let before = (centre - self.first).min(self.len - 1 - centre);
        let left_out = before.abs_diff(after);
        left_out >= FEWEST_LEFT_OUT && left_out * LEFT_OUT_ONE_IN > before.max(after)
    }

    /// Says what is missing of `axis`, which is 0 for x, and the likely cause.
    pub fn remark(&self, axis: usize) -> String {
        let Self { first, last, len, .. } = *self;
        let name = AXIS_NAMES[axis];
        let found = format!("along {name}, only positions {first} to {last} of k-space's {len} are measured");
        if !self.has_centre() {
            return format!(
                "warning: {found}; its centre is missing, as in an aborted scan, so images show only edges"
            );
        }

        let is_readout = axis == 0;
        let cause = if is_readout {
            "a partial echo"
        } else if self.is_one_sided() {
            "partial Fourier or an aborted scan"
        } else {
            "a lowered resolution or an aborted scan"
        };
        format!("{found}; the rest are missing, as with {cause}")
    }
}
