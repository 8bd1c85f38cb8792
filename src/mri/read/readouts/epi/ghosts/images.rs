//! Sorting lines into the images and the shots that each have one ghost.

use std::collections::HashMap;

use super::patches::PlacedLine;
use super::shots::{Choice, Trains};
use crate::mri::read::readouts::epi::profiles::Profiles;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::{ReadoutCounters, ReadoutPurpose};

/// Of a volume, only the partitions around the centre that have about so many lines are looked at.
const ENOUGH_LINES: usize = 128;

/// What the ghost of a line is estimated from. The lines of one shot have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::mri::read::readouts::epi) struct Origin {
    /// The index of the image whose lines tell the ghost, or what the navigators leave of it.
    pub(super) image: u32,
    /// The index of its train of navigators.
    pub(super) train: Option<u32>,
    /// The index of the train of the image's first shot, if this is a later one that is turned to match it.
    pub(super) first_train: Option<u32>,
}

/// What the lines of an image have in common with those of its repetitions and averages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Series {
    /// It is [`ReadoutPurpose::Image`] for all lines of images, whether or not they serve as reference lines too.
    purpose: ReadoutPurpose,
    encoding: u16,
    slice: u16,
    contrast: u16,
    set: u16,
    phase: u16,
}

impl Series {
    fn of(line: &ReadoutHeader) -> Self {
        let purpose = if line.is_image() { ReadoutPurpose::Image } else { line.purpose };
        let ReadoutCounters { slice, contrast, set, phase, .. } = line.counters;
        Self { purpose, encoding: line.encoding, slice, contrast, set, phase }
    }
}

/// The lines of a scan that have ghosts, sorted out.
#[derive(Default)]
pub(super) struct Images {
    /// The rows of each image that ghosts are estimated from. A reference scan and each average count as images.
    pub rows: Vec<Vec<usize>>,
    /// The origin of each row's ghost, if it has one.
    pub origins: Vec<Option<Origin>>,
    /// The counters of y and z of each row.
    steps: Vec<[u16; 2]>,
}

impl Images {
    /// Sorts out the corrected `readouts` that are `alternating`.
    pub fn new(readouts: &[ReadoutHeader], alternating: &[bool], trains: &Trains) -> Self {
        let mut images = Self { origins: vec![None; readouts.len()], ..Self::default() };
        images.steps = readouts.iter().map(|readout| [readout.counters.line, readout.counters.partition]).collect();
        let mut numbers = HashMap::new();
        let mut first_of_series = HashMap::new();
        let mut first_trains = HashMap::new();
        for row in (0..readouts.len()).filter(|&row| alternating[row]) {
            let readout = &readouts[row];
            let counters = readout.counters;
            let series = Series::of(readout);
            let moment = [counters.repetition, counters.average];
            let choice = trains.choose(readouts, row);
            let own_train = match choice {
                Some(Choice { train, is_own: true }) => Some(train),
                _ => None,
            };

            // Navigators of its own follow each image's drift. What they leave is steady, and is taken from the series' first image.
            let first_moment = *first_of_series.entry(series).or_insert(moment);
            let model_moment = if own_train.is_some() { first_moment } else { moment };
            let image = *numbers.entry((series, model_moment)).or_insert(images.rows.len());
            images.rows.resize(numbers.len(), Vec::new());
            if moment == model_moment {
                images.rows[image].push(row);
            }

            // Navigators with different partition counters may be encoded, and their phases are then meant to differ.
            let mut first_train = None;
            if let Some(train) = own_train {
                let partition = readouts[trains.all[train].rows[0]].counters.partition;
                let first = *first_trains.entry((series, counters.repetition, partition)).or_insert(train);
                if first != train {
                    first_train = Some(first as u32);
                }
            }
            let train = choice.map(|choice| choice.train as u32);
            images.origins[row] = Some(Origin { image: image as u32, train, first_train });
        }
        images
    }

    /// The lines of `image` that its ghost is estimated from, sorted by z and then by y.
    pub fn central_lines(&self, image: usize, profiles: &Profiles) -> Vec<PlacedLine> {
        let place = |&row: &usize| PlacedLine {
            row,
            steps: self.steps[row].map(usize::from),
            is_reversed: profiles.sweeps.is_reversed(row),
        };
        let mut lines: Vec<PlacedLine> = self.rows[image].iter().map(place).collect();
        lines.sort_by_key(|line| [line.steps[1], line.steps[0]]);
        lines.dedup_by_key(|line| line.steps);

        let partitions: Vec<&[PlacedLine]> = lines.chunk_by(|a, b| a.steps[1] == b.steps[1]).collect();
        let count = (ENOUGH_LINES * partitions.len()).div_ceil(lines.len()).min(partitions.len());
        partitions[(partitions.len() - count).div_ceil(2)..][..count].concat()
    }
}
