//! Which of an array's axes an output has, and in what sequence.
//!
//! A dialect is a format that describes its own scan, such as ISMRMRD. Bare arrays have none, and keep their own axes where the format
//! allows.

use crate::io::Format;
use crate::mri::{Axis, Dialect, ImageLayout};
use crate::picture::Picture;
use crate::{Element, Error, NDArray, Result};

/// The most axes that a NIfTI file has.
const NIFTI_AXES: usize = 7;
/// BART's axes up to that of the slices.
const BART_AXES: usize = 14;
/// Where a `.cfl` has the coefficients of a basis.
pub(crate) const BART_COEFFICIENT_AXIS: usize = 6;
/// The first five axes of a scan that is made of readouts are BART's: space, coils and sets of maps.
const SHARED_WITH_BART: usize = 5;

/// The axes of an output.
pub(crate) struct Arrangement {
    /// For each axis of the output, which of the array's it is, unless it only holds a place.
    pub picks: Vec<Option<usize>>,
    /// How the output is drawn, if it is a picture.
    pub picture: Picture,
}

/// What becomes of the coil axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coils {
    /// The array is an image, in which the coils have been combined.
    Combined,
    /// The array is k-space or maps.
    Kept,
}

/// An array that is to be arranged.
struct Subject<'a> {
    layout: &'a ImageLayout,
    /// The dialect of the file that it came from, or `None` for bare arrays.
    dialect: Option<Dialect>,
    coils: Coils,
}

impl Arrangement {
    /// The arrangement in `format` for an array with `layout`, which came from a file of `dialect` or else from bare arrays.
    pub fn new(layout: &ImageLayout, dialect: Option<Dialect>, format: Format, coils: Coils) -> Self {
        use Axis::{Coefficient, Echo, Map, Rep, Set, Slice, Time, X, Y, Z};
        let subject = Subject { layout, dialect, coils };
        let picks = if format == Format::Nifti && coils == Coils::Combined {
            subject.as_nifti_volume()
        } else if !dialect.is_some_and(Dialect::is_made_of_readouts) {
            subject.as_it_came(format)
        } else if format == Format::Cfl {
            subject.as_bart_has_it()
        } else if coils == Coils::Kept {
            subject.long_axes(layout.axes.as_slice())
        } else {
            subject.long_axes(&[X, Y, Z, Slice, Coefficient, Echo, Time, Rep, Set, Map])
        };
        Self { picture: subject.picture(&picks), picks }
    }

    /// All the axes of an array with `layout`, as they are.
    pub fn unchanged(layout: &ImageLayout) -> Self {
        Self { picks: (0..layout.shape.len()).map(Some).collect(), picture: Picture::default() }
    }

    /// The axes that OpenCLIPER's [image writer](crate::mri::opencliper) takes, for coil images with `layout` that are combined.
    pub fn for_opencliper(layout: &ImageLayout) -> Result<Self> {
        let names = layout.axes.as_slice();
        let is_allowed = |name: Axis| name.is_spatial() || matches!(name, Axis::Coil | Axis::Time | Axis::Other);
        if let Some(axis) = (0..names.len()).find(|&axis| layout.shape[axis] > 1 && !is_allowed(names[axis])) {
            return Err(Error::invalid(format!(
                "OpenCLIPER's images have only axes of space and time, and these have {} along '{}'",
                layout.shape[axis], names[axis]
            )));
        }

        let position = |axis| layout.axes.position(axis);
        // The fourth axis, which is for coils, only holds its place.
        let mut picks = vec![position(Axis::X), position(Axis::Y), position(Axis::Z), None, position(Axis::Time)];
        picks.extend((0..names.len()).filter(|&axis| names[axis] == Axis::Other).map(Some));
        Ok(Self { picks, picture: Picture::default() })
    }

    /// The output's shape, for an array of `shape`.
    pub fn shape_of(&self, shape: &[usize]) -> Vec<usize> {
        self.picks.iter().map(|pick| pick.map_or(1, |axis| shape[axis])).collect()
    }

    /// `array` with the output's axes. Those that it leaves out must have length 1.
    pub fn apply<T: Element>(&self, array: NDArray<T>) -> Result<NDArray<T>> {
        let shape = self.shape_of(array.shape());
        let mut sequence: Vec<usize> = self.picks.iter().flatten().copied().collect();
        sequence.extend((0..array.rank()).filter(|&axis| !self.picks.contains(&Some(axis))));
        array.permute(&sequence)?.reshape(shape)
    }
}

impl Subject<'_> {
    fn position(&self, axis: Axis) -> Option<usize> {
        self.layout.axes.position(axis)
    }

    /// Whether the array has `axis`, with a length above 1.
    fn is_long(&self, axis: Axis) -> bool {
        self.layout.len_of(axis) > 1
    }

    /// The axes that are longer than 1 and have one of the names in `sequence`, in that sequence.
    fn long_axes(&self, sequence: &[Axis]) -> Vec<Option<usize>> {
        let mut picks = Vec::new();
        for &wanted in sequence {
            for (axis, &name) in self.layout.axes.as_slice().iter().enumerate() {
                if name == wanted && self.layout.shape[axis] > 1 {
                    picks.push(Some(axis));
                }
            }
        }
        picks
    }

    /// The axes for a NIfTI viewer, which takes the first three for space and the fourth for time.
    fn as_nifti_volume(&self) -> Vec<Option<usize>> {
        let has_slices = self.dialect.is_some() || self.position(Axis::Slice).is_some();
        let third = if self.is_long(Axis::Z) || !has_slices { Axis::Z } else { Axis::Slice };
        let mut rest =
            vec![Axis::Coefficient, Axis::Time, Axis::Rep, Axis::Echo, Axis::Set, Axis::Slice, Axis::Other, Axis::Map];
        rest.retain(|&axis| axis != third);

        let mut picks = vec![self.position(Axis::X), self.position(Axis::Y), self.position(third)];
        picks.extend(self.long_axes(&rest));
        // A bare image gains an axis only to keep a later one in its place.
        while self.dialect.is_none() && picks.last() == Some(&None) {
            picks.pop();
        }
        picks
    }

    /// The places that BART gives the axes of a scan that is made of readouts.
    fn as_bart_has_it(&self) -> Vec<Option<usize>> {
        let mut picks: Vec<Option<usize>> = (0..SHARED_WITH_BART).map(Some).collect();
        picks.resize(BART_AXES, None);
        let place_of_repetitions = if self.is_long(Axis::Time) { 11 } else { 10 };
        let place_of_sets = if self.is_long(Axis::Coefficient) { 7 } else { 6 };
        let places = [
            (Axis::Echo, 5),
            (Axis::Coefficient, BART_COEFFICIENT_AXIS),
            (Axis::Set, place_of_sets),
            (Axis::Time, 10),
            (Axis::Rep, place_of_repetitions),
            (Axis::Slice, 13),
        ];
        for (axis, place) in places {
            if self.is_long(axis) {
                picks[place] = self.position(axis);
            }
        }
        picks
    }

    /// The input's own axes, without a coil axis that has been summed over and without any that `format` has no room for.
    fn as_it_came(&self, format: Format) -> Vec<Option<usize>> {
        let names = self.layout.axes.as_slice();
        let has_too_many = format == Format::Nifti && names.len() > NIFTI_AXES;
        let is_spare = |axis: usize| has_too_many && self.layout.shape[axis] == 1 && !names[axis].is_spatial();
        // In a .cfl, each axis means what its place says.
        let drops_coils = self.coils == Coils::Combined && format != Format::Cfl;
        let is_summed = |axis: usize| drops_coils && names[axis] == Axis::Coil;
        let mut picks: Vec<_> =
            (0..names.len()).filter(|&axis| !is_spare(axis) && !is_summed(axis)).map(Some).collect();
        if format == Format::Cfl
            && let Some(coefficients) = self.position(Axis::Coefficient)
        {
            picks.resize(picks.len().max(BART_COEFFICIENT_AXIS + 1), None);
            picks.swap(coefficients, BART_COEFFICIENT_AXIS);
        }
        picks
    }

    /// How an output with `picks` is drawn: a picture shows the two longest axes of space, and a GIF runs through time.
    fn picture(&self, picks: &[Option<usize>]) -> Picture {
        let place_in_output = |axis: Axis| picks.iter().position(|&pick| pick.is_some() && pick == self.position(axis));
        let names = self.layout.axes.as_slice();
        let mut space: Vec<Axis> = names.iter().copied().filter(|axis| axis.is_spatial()).collect();
        space.sort_by_key(|&axis| std::cmp::Reverse(self.layout.len_of(axis)));
        let places: Vec<usize> = space.into_iter().filter_map(place_in_output).collect();
        let [longest, second, ..] = places[..] else { return Picture::default() };

        let earlier = longest.min(second);
        let later = longest.max(second);
        // A scanner's readout runs across the picture. A bare array is drawn as a matrix is printed.
        let is_across_first = names[0] == Axis::X && self.dialect.is_some();
        let picture = if is_across_first {
            Picture::default().plane(later, earlier)
        } else {
            Picture::default().plane(earlier, later)
        };

        let frames = [Axis::Time, Axis::Rep].into_iter().find(|&axis| self.is_long(axis));
        match frames.and_then(place_in_output) {
            Some(place) => picture.frame_axis(place),
            None => picture,
        }
    }
}
