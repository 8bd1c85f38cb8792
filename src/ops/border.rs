//! What lies beyond the edges of an array, for padding, filtering and sampling.

/// The WGSL twin of [`Border::source`].
pub(super) const BORDER_WGSL: &str = include_str!("../../shaders/border.wgsl");

/// What lies beyond an image's edge.
///
/// NumPy and SciPy give some of these different names, and mean different things by `reflect`:
///
/// | border | around `a b c d` | `scipy.ndimage` | `numpy.pad` |
/// | --- | --- | --- | --- |
/// | `Zero` | `0 0 0 │ a b c d │ 0 0 0` | `constant` | `constant` |
/// | `Clamp` | `a a a │ a b c d │ d d d` | `nearest` | `edge` |
/// | `Reflect` | `c b a │ a b c d │ d c b` | `reflect` | `symmetric` |
/// | `Mirror` | `d c b │ a b c d │ c b a` | `mirror` | `reflect` |
/// | `Wrap` | `b c d │ a b c d │ a b c` | `wrap` | `wrap` |
///
/// Each pattern goes on for any distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// The nearest pixel of the edge.
    #[default]
    Clamp,
    /// Zeros.
    Zero,
    /// The image again.
    Wrap,
    /// The image reflected in the outer edge of its last pixel, which thus comes twice.
    Reflect,
    /// The image reflected in the centre of its last pixel, which thus comes once.
    Mirror,
}

impl Border {
    /// The index that stands for any `position` on an axis of `len`, which is not 0. `None` is outside a [`Border::Zero`].
    #[inline]
    pub(super) fn source(self, position: i64, len: usize) -> Option<usize> {
        let len = len as i64;
        if (0..len).contains(&position) {
            return Some(position as usize);
        }

        let index = match self {
            Self::Zero => return None,
            Self::Clamp => position.clamp(0, len - 1),
            Self::Wrap => phase_of(position, len),
            Self::Reflect => {
                let phase = phase_of(position, 2 * len);
                phase.min(2 * len - 1 - phase)
            }
            Self::Mirror => {
                let period = (2 * len - 2).max(1);
                let phase = phase_of(position, period);
                phase.min(period - phase)
            }
        };
        Some(index as usize)
    }

    /// The number that stands for this border in `border.wgsl`.
    pub(super) fn number(self) -> u32 {
        match self {
            Self::Clamp => 0,
            Self::Zero => 1,
            Self::Wrap => 2,
            Self::Reflect => 3,
            Self::Mirror => 4,
        }
    }
}

/// `position` modulo `period`. Most positions are within a period of 0, and need no division.
fn phase_of(position: i64, period: i64) -> i64 {
    let ahead = if position < 0 { position + period } else { position };
    if (0..period).contains(&ahead) { ahead } else { position.rem_euclid(period) }
}
