//! What the images of a scan lack of their k-space, and the words for it.

use std::fmt;

use crate::mri::Axis;

/// The axes that tell one image from another, with the word for an index of each.
const PLACE_AXES: [(Axis, &str); 6] = [
    (Axis::Slice, "slice"),
    (Axis::Echo, "echo"),
    (Axis::Time, "frame"),
    (Axis::Rep, "repetition"),
    (Axis::Set, "set"),
    (Axis::Other, "image"),
];
const MOST_NAMED: usize = 4;
/// Patterns that shift from frame to frame differ by a line or two, and random ones by more. An image with less than this share of
/// the others' samples was cut short.
const SHORT_OF_REGULAR: f64 = 0.9;
const SHORT_OF_RANDOM: f64 = 0.6;
/// A scan that skips more than this share of k-space is accelerated.
const MOST_BY_ACCIDENT: f64 = 0.1;

/// Which of a scan's images is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place([Option<usize>; PLACE_AXES.len()]);

impl Place {
    /// Only an axis with several indices is worth setting.
    pub fn set(&mut self, axis: Axis, index: usize) {
        if let Some(slot) = PLACE_AXES.iter().position(|&(own, _)| own == axis) {
            self.0[slot] = Some(index);
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for (index, (_, word)) in self.0.iter().zip(PLACE_AXES) {
            if let Some(index) = index {
                parts.push(format!("{word} {index}"));
            }
        }
        f.write_str(&parts.join(", "))
    }
}

/// Which indices of one axis of k-space have samples. The centre is at `len / 2`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub first: usize,
    pub last: usize,
    pub len: usize,
    /// From one index with samples to the next, which is 1 if none is skipped.
    pub widest_step: usize,
}

impl Span {
    /// The span of `indices`, which ascend. It is `None` if there are none.
    pub fn of(indices: &[usize], len: usize) -> Option<Self> {
        let widest_step = indices.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
        Some(Self { first: *indices.first()?, last: *indices.last()?, len, widest_step })
    }

    pub fn whole(len: usize) -> Self {
        Self { first: 0, last: len - 1, len, widest_step: 1 }
    }

    pub fn width(&self) -> usize {
        self.last - self.first + 1
    }

    fn union(self, other: Self) -> Self {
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

    /// How many indices may go unused at its ends. An accelerated scan skips its outermost lines as it skips others.
    pub fn slack(&self) -> usize {
        match self.widest_step {
            1 => (self.len / 64).max(1),
            step => (2 * step - 1).max(self.len / 16),
        }
    }

    /// Equal margins are zero padding, and so do not count.
    pub fn is_one_sided(&self) -> bool {
        !self.has_centre() || (self.first + self.last).abs_diff(self.len / 2 * 2) > self.slack()
    }

    /// Says what is missing of `axis`, which is 0 for x.
    pub fn remark(&self, axis: usize) -> String {
        let Self { first, last, len, .. } = *self;
        let name = ["x", "y", "z"][axis];
        let found = format!("along {name}, only positions {first} to {last} of k-space's {len} are measured");
        if !self.has_centre() {
            return format!(
                "warning: {found}; its centre is missing, as in an aborted scan, so images show only edges"
            );
        }
        let cause = match (axis, self.is_one_sided()) {
            (0, _) => "a partial echo",
            (_, true) => "partial Fourier or an aborted scan",
            (_, false) => "a lowered resolution or an aborted scan",
        };
        format!("{found}; the rest are missing, as with {cause}")
    }
}

/// What one image has of its k-space.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Measured {
    /// Its samples, its lines or its readouts.
    pub count: u64,
    /// How many of those there is room for within its spans. It is 0 without spans.
    pub room: u64,
    /// In x, y and z, if it is Cartesian and not empty.
    pub spans: Option<[Span; 3]>,
    /// Whether it is Cartesian, and has no line through the centre.
    pub lacks_centre: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Shortfall {
    count: u64,
    place: Place,
    lacks_centre: bool,
    is_one_sided: bool,
}

/// An image that skips nothing within its spans.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Unskipped {
    room: u64,
    place: Place,
    spans: [Span; 3],
}

/// The kinds of gap that a file's reader has remarked on, so that they are not told twice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reported {
    pub margins: bool,
    pub holes: bool,
    pub incomplete_images: bool,
    /// Slices or the like that have no readout, and so no index.
    pub absent_images: bool,
}

/// How the images of a scan compare. Those of its parts merge to the whole's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Gaps {
    images: usize,
    total_count: u64,
    /// The count of the fullest image, how many images have it, and the least room that one of them has.
    most: u64,
    images_with_most: usize,
    room: u64,
    /// Of all the images together.
    spans: Option<[Span; 3]>,
    /// The emptiest first.
    emptiest: [Option<Shortfall>; MOST_NAMED],
    narrowest: Option<Unskipped>,
}

impl Gaps {
    pub fn of_image(place: Place, Measured { count, room, spans, lacks_centre }: Measured) -> Self {
        let is_one_sided = spans.is_some_and(|spans| spans[1..].iter().any(Span::is_one_sided));
        let mut emptiest = [None; MOST_NAMED];
        emptiest[0] = Some(Shortfall { count, place, lacks_centre, is_one_sided });
        let narrowest = spans.filter(|_| count == room).map(|spans| Unskipped { room, place, spans });
        Self { images: 1, total_count: count, most: count, images_with_most: 1, room, spans, emptiest, narrowest }
    }

    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        let most = self.most.max(other.most);
        let fullest = || [&self, &other].into_iter().filter(|part| part.most == most);
        let spans = match (self.spans, other.spans) {
            (Some(own), Some(others)) => Some([0, 1, 2].map(|axis| own[axis].union(others[axis]))),
            (own, others) => own.or(others),
        };
        let mut both: Vec<Shortfall> = self.emptiest.into_iter().chain(other.emptiest).flatten().collect();
        both.sort_by_key(|image| (image.count, image.place));
        Self {
            images: self.images + other.images,
            total_count: self.total_count + other.total_count,
            most,
            images_with_most: fullest().map(|part| part.images_with_most).sum(),
            room: fullest().map(|part| part.room).min().unwrap_or(0),
            spans,
            emptiest: std::array::from_fn(|rank| both.get(rank).copied()),
            narrowest: self.narrowest.into_iter().chain(other.narrowest).min_by_key(|image| (image.room, image.place)),
        }
    }

    /// The spans of x, y and z, or none if the scan is not Cartesian.
    pub fn spans(&self) -> &[Span] {
        self.spans.as_ref().map_or(&[], |spans| spans)
    }

    /// What there is to say of samples, besides what has been `reported`.
    pub fn remarks(&self, reported: Reported) -> Vec<String> {
        let mut remarks = Vec::new();
        for (axis, span) in self.spans().iter().enumerate() {
            if span.is_one_sided() && !reported.margins {
                remarks.push(span.remark(axis));
            }
        }
        if !reported.holes {
            remarks.extend(self.holes("samples"));
        }
        if !reported.incomplete_images {
            remarks.extend(self.incomplete_images("samples"));
        }
        remarks
    }

    /// A remark if even the fullest image lacks a few within its spans. `unit` is the word for what is counted.
    pub fn holes(&self, unit: &str) -> Option<String> {
        let holes = self.room.saturating_sub(self.most);
        let subject = if self.images > 1 { "even the fullest image" } else { "k-space" };
        let is_accident = holes > 0 && (holes as f64) < MOST_BY_ACCIDENT * self.room as f64;
        let remark = format!("{subject} is incomplete: {holes} of its {} {unit} are missing", self.room);
        if self.emptiest.iter().flatten().all(|image| image.lacks_centre) {
            return is_accident
                .then(|| format!("warning: {remark}, and with them the centre, which holds most of the signal"));
        }
        is_accident.then_some(remark)
    }

    /// A remark that names the images with less than the others. `unit` is the word for what is counted.
    pub fn incomplete_images(&self, unit: &str) -> Option<String> {
        let most = self.most;
        let mut named = Vec::new();
        for image in self.emptiest.iter().flatten().filter(|image| self.is_short(image)) {
            let centre = if image.lacks_centre { " and the centre" } else { "" };
            named.push(match image.count {
                0 => format!("{} is empty", image.place),
                count => format!("{} lacks {} of {most} {unit}{centre}", image.place, most - count),
            });
        }
        if named.is_empty() {
            return self.different_parts();
        }
        let count = if self.room == most {
            (self.images - self.images_with_most).to_string()
        } else if named.len() == MOST_NAMED {
            format!("at least {MOST_NAMED}")
        } else {
            named.len().to_string()
        };
        Some(format!(
            "warning: k-space is incomplete in {count} of {} images (counted from 0): {}",
            self.images,
            named.join("; ")
        ))
    }

    /// A remark if the images have as much as one another, but not the same part of k-space.
    fn different_parts(&self) -> Option<String> {
        let Unskipped { place, spans, .. } = self.narrowest?;
        let all = self.spans?;
        let axis = (0..3).find(|&axis| spans[axis].width() + spans[axis].slack() < all[axis].width())?;
        let Span { first, last, len, .. } = spans[axis];
        Some(format!(
            "warning: k-space is incomplete, and the images have different parts of it: along {}, {place} has only positions \
             {first} to {last} of {len}",
            ["x", "y", "z"][axis]
        ))
    }

    fn is_short(&self, image: &Shortfall) -> bool {
        let count = image.count;
        // Beside an image that skips nothing, any less is a loss.
        if count == self.most || self.room == self.most {
            return count < self.most;
        }
        let mean_of_others = (self.total_count - count) as f64 / (self.images - 1) as f64;
        let is_regular = 2 * self.images_with_most > self.images || image.is_one_sided;
        (count as f64) < mean_of_others * if is_regular { SHORT_OF_REGULAR } else { SHORT_OF_RANDOM }
    }
}
