//! Telling which navigators go with which line.
//!
//! A *train* is the navigators that follow one excitation. Their counters say little: Siemens counts the direction as the segment and
//! the third navigator as an average, and gives a reference scan's the counters of the first image's. So the file's order comes first.

use std::collections::HashMap;

use crate::mri::read::readouts::epi::profiles::Profiles;
use crate::mri::read::readouts::epi::{is_line, is_navigator};
use crate::mri::read::readouts::readout_header::ReadoutHeader;

/// How many trains before and after a line are compared with it by their counters.
const MOST_COMPARED: usize = 512;

/// The navigators of one excitation.
pub(super) struct Train {
    /// They ascend, and have both directions among them.
    pub rows: Vec<usize>,
    /// Whether another train of its slice comes just before it, with no line between.
    follows_train: bool,
}

/// The train that is chosen for a line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Choice {
    /// Its index among all the trains.
    pub train: usize,
    /// Whether it is taken to be of the line's own excitation, rather than measured once for many.
    pub is_own: bool,
}

/// A scan's trains, and the ways to look them up. Every list of them is in the file's order.
#[derive(Default)]
pub(super) struct Trains {
    pub all: Vec<Train>,
    by_slice_and_repetition: HashMap<[u16; 2], Vec<usize>>,
    by_slice: HashMap<u16, Vec<usize>>,
    of_any_slice: Vec<usize>,
}

impl Trains {
    /// Sorts the navigators of a measurement into trains.
    pub fn new(profiles: &Profiles) -> Self {
        let readouts = &profiles.measured.readouts;
        let mut all: Vec<Train> = Vec::new();
        let mut open_trains = HashMap::new();
        for row in (0..readouts.len()).filter(|&row| profiles.sweeps.of_row[row].is_some()) {
            let slice = readouts[row].counters.slice;
            let open: Option<usize> = open_trains.get(&slice).copied();
            if is_line(&readouts[row]) {
                open_trains.remove(&slice);
            } else if let Some(train) = open
                && continues(&all[train].rows, row, profiles)
            {
                all[train].rows.push(row);
            } else if is_navigator(&readouts[row]) {
                open_trains.insert(slice, all.len());
                all.push(Train { rows: vec![row], follows_train: open.is_some() });
            }
        }
        all.retain(|train| run_both_ways(&train.rows, profiles));

        let mut trains = Self::default();
        for (number, train) in all.iter().enumerate() {
            let counters = readouts[train.rows[0]].counters;
            trains.by_slice_and_repetition.entry([counters.slice, counters.repetition]).or_default().push(number);
            trains.by_slice.entry(counters.slice).or_default().push(number);
            trains.of_any_slice.push(number);
        }
        Self { all, ..trains }
    }

    /// The train for the line in `row` of `readouts`, if the scan has any.
    pub fn choose(&self, readouts: &[ReadoutHeader], row: usize) -> Option<Choice> {
        let counters = readouts[row].counters;
        let of_repetition = self.by_slice_and_repetition.get(&[counters.slice, counters.repetition]);
        let candidates = of_repetition.or(self.by_slice.get(&counters.slice)).unwrap_or(&self.of_any_slice);
        let earlier = candidates.partition_point(|&train| self.all[train].rows[0] < row);

        // A line follows the navigators of its own excitation, unless those of several were measured ahead.
        let latest = if earlier > 0 && of_repetition.is_some() { Some(candidates[earlier - 1]) } else { None };
        if let Some(train) = latest
            && !self.all[train].follows_train
        {
            return Some(Choice { train, is_own: true });
        }

        let nearby = &candidates[earlier.saturating_sub(MOST_COMPARED)..candidates.len().min(earlier + MOST_COMPARED)];
        let train = nearby.iter().copied().max_by_key(|&train| likeness(&self.all[train].rows, readouts, row))?;
        Some(Choice { train, is_own: latest == Some(train) })
    }
}

/// How well the train in `rows` suits the line in `row`, as a key whose greatest is the best.
fn likeness(rows: &[usize], readouts: &[ReadoutHeader], row: usize) -> impl Ord + use<> {
    let line = readouts[row].counters;
    let first = readouts[rows[0]].counters;
    let has_segment = rows.iter().take(3).any(|&navigator| readouts[navigator].counters.segment == line.segment);
    let agreements = [
        first.contrast == line.contrast,
        first.set == line.set,
        first.phase == line.phase,
        has_segment,
        first.partition == line.partition,
        first.average == line.average,
        rows[0] < row,
    ];
    (agreements, std::cmp::Reverse(rows[0].abs_diff(row)))
}

/// Whether the navigator in `row` is the next of the train in `rows`.
fn continues(rows: &[usize], row: usize, profiles: &Profiles) -> bool {
    let readouts = &profiles.measured.readouts;
    let last = rows[rows.len() - 1];
    let excitation = |row: usize| (readouts[row].frame_counters(), readouts[row].counters.partition);
    let lacks_direction = !run_both_ways(&rows[rows.len().saturating_sub(2)..], profiles);
    let turns = run_both_ways(&[last, row], profiles);
    let segment = readouts[row].counters.segment;
    let has_segment = rows.iter().take(2).any(|&other| readouts[other].counters.segment == segment);
    excitation(row) == excitation(last) && (lacks_direction || (turns && has_segment))
}

/// Whether some of `rows` are reversed and some are not.
fn run_both_ways(rows: &[usize], profiles: &Profiles) -> bool {
    rows.iter().any(|&row| profiles.sweeps.is_reversed(row) != profiles.sweeps.is_reversed(rows[0]))
}
