//! What the images of a scan lack of their k-space. An image is one frame of one slice, echo or the like.
//!
//! Each image is [`Measured`], and [`Gaps`] keeps a summary of them all that is of a fixed size, so that the parts of a streamed scan
//! can be merged. `remarks.rs` tells deliberate undersampling from accidents, and puts the accidents into words.
//!
//! An image's span along an axis runs from its first sampled index to its last. Its room is what it would have if it skipped nothing
//! within its spans. A remark is a sentence for the user.

mod place;
mod remarks;
mod span;

pub(crate) use self::place::Place;
pub(crate) use self::span::Span;

/// A remark names at most this many images.
const MOST_NAMED: usize = 4;

/// What one image has of its k-space.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Measured {
    /// How many samples, lines or readouts it has. Whoever counts chooses the unit.
    pub count: u64,
    /// How many of those there is room for within its spans. It is 0 without spans.
    pub room: u64,
    /// The image's spans along x, y and z, if it is Cartesian and not empty.
    pub spans: Option<[Span; 3]>,
    /// Whether it is Cartesian, and has no line through the centre.
    pub lacks_centre: bool,
}

/// The kinds of gap that a file's reader has remarked on, so that they are not told twice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reported {
    /// An end of an axis without samples, as with partial Fourier.
    pub margins: bool,
    /// A few lines that even the fullest image lacks.
    pub holes: bool,
    /// Images that have less than the others.
    pub incomplete_images: bool,
    /// Slices or the like that have no readout, and so no index.
    pub absent_images: bool,
}

/// How the images of a scan compare. The gaps of a scan's parts merge to those of the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Gaps {
    /// How many images there are.
    images: usize,
    /// The sum of their counts.
    total_count: u64,
    /// The images that have the most.
    fullest: Fullest,
    /// The spans of all the images together.
    spans: Option<[Span; 3]>,
    /// The images with the lowest counts, from the lowest up.
    emptiest: [Option<CountedImage>; MOST_NAMED],
    /// Of the images that skip nothing within their spans, the one with the least room.
    narrowest: Option<UnacceleratedImage>,
    /// Whether any image has a span that is [partial Fourier](Span::is_partial_fourier).
    pub has_partial_fourier: bool,
}

/// The images that have the highest count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Fullest {
    /// The count that each of them has.
    count: u64,
    /// How many they are.
    images: usize,
    /// The least room that one of them has.
    room: u64,
}

/// An image that a remark may name for having too little.
#[derive(Clone, Copy, Debug, PartialEq)]
struct CountedImage {
    count: u64,
    place: Place,
    lacks_centre: bool,
    /// Whether it reaches further to one side of the centre along y or z, as with partial Fourier.
    is_one_sided: bool,
}

/// An image that skips nothing within its spans.
#[derive(Clone, Copy, Debug, PartialEq)]
struct UnacceleratedImage {
    room: u64,
    place: Place,
    spans: [Span; 3],
}

impl Gaps {
    /// The summary of the one image at `place`.
    pub fn of_image(place: Place, measured: Measured) -> Self {
        let Measured { count, room, spans, lacks_centre } = measured;
        let is_one_sided = spans.is_some_and(|[_, y, z]| y.is_one_sided() || z.is_one_sided());
        let mut emptiest = [None; MOST_NAMED];
        emptiest[0] = Some(CountedImage { count, place, lacks_centre, is_one_sided });

        let narrowest = match spans {
            Some(spans) if count >= room => Some(UnacceleratedImage { room, place, spans }),
            _ => None,
        };
        let fullest = Fullest { count, images: 1, room };
        let has_partial_fourier = spans.is_some_and(|spans| spans.iter().any(Span::is_partial_fourier));
        Self { images: 1, total_count: count, fullest, spans, emptiest, narrowest, has_partial_fourier }
    }

    /// Joins the summaries of two parts of a scan into the summary of both.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        let spans = match (self.spans, other.spans) {
            (Some(own), Some(others)) => Some([0, 1, 2].map(|axis| own[axis].union(others[axis]))),
            (own, others) => own.or(others),
        };
        let narrowest = match (self.narrowest, other.narrowest) {
            (Some(own), Some(others)) => Some(std::cmp::min_by_key(own, others, |image| (image.room, image.place))),
            (own, others) => own.or(others),
        };

        let mut emptiest: Vec<CountedImage> = self.emptiest.into_iter().chain(other.emptiest).flatten().collect();
        emptiest.sort_by_key(|image| (image.count, image.place));

        Self {
            images: self.images + other.images,
            total_count: self.total_count + other.total_count,
            fullest: self.fullest.merge(other.fullest),
            spans,
            emptiest: std::array::from_fn(|rank| emptiest.get(rank).copied()),
            narrowest,
            has_partial_fourier: self.has_partial_fourier || other.has_partial_fourier,
        }
    }

    /// The spans of x, y and z over all the images, or none if the scan is not Cartesian.
    pub fn spans(&self) -> &[Span] {
        match &self.spans {
            Some(spans) => spans,
            None => &[],
        }
    }
}

impl Fullest {
    /// The fullest images of two parts of a scan together: those with the higher count, or all of them if the counts are equal.
    fn merge(self, other: Self) -> Self {
        match self.count.cmp(&other.count) {
            std::cmp::Ordering::Greater => self,
            std::cmp::Ordering::Less => other,
            std::cmp::Ordering::Equal => {
                Self { count: self.count, images: self.images + other.images, room: self.room.min(other.room) }
            }
        }
    }

    /// Whether the fullest images have all that there is room for, and so are not accelerated.
    fn skip_nothing(&self) -> bool {
        self.count >= self.room
    }
}
