//! Which of an image's axes an output has, and in what sequence.

use larmor::io::Format;
use larmor::mri::{Axis, AxisNames, Dialect};
use larmor::picture::Picture;
use larmor::{Element, NDArray, Result};

const NIFTI_AXES: usize = 7;

/// For each axis of the output, which of the image's it is, unless it only holds a place.
pub struct Arrangement {
    pub picks: Vec<Option<usize>>,
    pub picture: Picture,
}

impl Arrangement {
    /// For an array with `axes` and `shape` that came from a file of `dialect`.
    pub fn new(axes: &AxisNames, shape: &[usize], dialect: Option<Dialect>, format: Format, keeps_coils: bool) -> Self {
        let (names, is_long) =
            (axes.as_slice(), |axis: Axis| axes.len_of(axis, shape) > 1 && (keeps_coils || axis != Axis::Coil));
        let long = |sequence: &[Axis]| -> Vec<Option<usize>> {
            let named = |&wanted: &Axis| (0..names.len()).filter(move |&axis| names[axis] == wanted && shape[axis] > 1);
            sequence.iter().filter(|&&axis| keeps_coils || axis != Axis::Coil).flat_map(named).map(Some).collect()
        };
        let picks = match (dialect, format) {
            (_, Format::Nifti) if !keeps_coils => {
                // Viewers take the first three axes for space, and the fourth for time.
                let has_slices = dialect.is_some() || axes.position(Axis::Slice).is_some();
                let third = if is_long(Axis::Z) || !has_slices { Axis::Z } else { Axis::Slice };
                let mut rest = vec![Axis::Time, Axis::Rep, Axis::Echo, Axis::Set, Axis::Slice, Axis::Other, Axis::Map];
                rest.retain(|&axis| axis != third);
                let mut picks = [Axis::X, Axis::Y, third].map(|axis| axes.position(axis)).to_vec();
                picks.extend(long(&rest));
                // A bare image gains an axis only to keep a later one in its place.
                while dialect.is_none() && picks.last() == Some(&None) {
                    picks.pop();
                }
                picks
            }
            (Some(Dialect::Ismrmrd), Format::Cfl) => {
                let mut picks: Vec<Option<usize>> = (0..5).map(Some).chain([None; 9]).collect();
                let places = [
                    (Axis::Echo, 5),
                    (Axis::Set, 6),
                    (Axis::Time, 10),
                    (Axis::Rep, 10 + usize::from(is_long(Axis::Time))),
                    (Axis::Slice, 13),
                ];
                places
                    .into_iter()
                    .filter(|&(axis, _)| is_long(axis))
                    .for_each(|(axis, place)| picks[place] = axes.position(axis));
                picks
            }
            (Some(Dialect::Ismrmrd), _) if keeps_coils => long(names),
            (Some(Dialect::Ismrmrd), _) => {
                long(&[Axis::X, Axis::Y, Axis::Z, Axis::Slice, Axis::Echo, Axis::Time, Axis::Rep, Axis::Set, Axis::Map])
            }
            _ => {
                let is_spare = |axis: usize| {
                    format == Format::Nifti && names.len() > NIFTI_AXES && shape[axis] == 1 && !names[axis].is_spatial()
                };
                let is_summed = |axis: usize| names[axis] == Axis::Coil && !keeps_coils && format != Format::Cfl;
                (0..names.len()).filter(|&axis| !is_spare(axis) && !is_summed(axis)).map(Some).collect()
            }
        };
        // A picture shows the two longest axes of space, and a GIF runs through time.
        let place = |axis: Axis| picks.iter().position(|&pick| pick.is_some() && pick == axes.position(axis));
        let mut space: Vec<Axis> =
            names.iter().copied().filter(|&axis| axis.is_spatial() && place(axis).is_some()).collect();
        space.sort_by_key(|&axis| std::cmp::Reverse(axes.len_of(axis, shape)));
        let mut picture = Picture::default();
        if let [Some(a), Some(b), ..] = space.into_iter().map(place).collect::<Vec<_>>()[..] {
            let is_across_first = names[0] == Axis::X && dialect.is_some();
            picture =
                if is_across_first { picture.plane(a.max(b), a.min(b)) } else { picture.plane(a.min(b), a.max(b)) };
            picture = [Axis::Time, Axis::Rep]
                .into_iter()
                .find(|&axis| is_long(axis))
                .and_then(place)
                .into_iter()
                .fold(picture, Picture::frame_axis);
        }
        Self { picks, picture }
    }

    pub fn shape_of(&self, shape: &[usize]) -> Vec<usize> {
        self.picks.iter().map(|pick| pick.map_or(1, |axis| shape[axis])).collect()
    }

    pub fn apply<T: Element>(&self, array: NDArray<T>) -> Result<NDArray<T>> {
        let (shape, left_out) =
            (self.shape_of(array.shape()), (0..array.rank()).filter(|&axis| !self.picks.contains(&Some(axis))));
        let sequence: Vec<usize> = self.picks.iter().flatten().copied().chain(left_out).collect();
        array.permute(&sequence)?.reshape(shape)
    }
}
