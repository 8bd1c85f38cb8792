//! Finding the navigators of a Cartesian sequence that labels none. They are lines without phase encoding that no image needs.
//!
//! A train is the image readouts after one excitation. A line is *central* if it has no phase encoding.

use super::axes::{Axes, SLACK};
use super::events::{Events, distance};
use crate::mri::ReadoutPurpose;
use crate::mri::read::pulseq::Vector;

/// If trains have so many different lines at one place, it is no accident that another place is central in all of them.
const MANY_LINES: usize = 4;

/// A readout of a train.
#[derive(Clone, Copy)]
struct Line {
    event: usize,
    /// Its position in y and z, with 0 for x.
    encoding: Vector,
    /// How far apart two positions may be, and still be one.
    slack: f64,
}

impl Line {
    fn is_central(&self) -> bool {
        distance(self.encoding, [0.0; 3]) <= self.slack
    }

    fn is_like(&self, other: &Self) -> bool {
        distance(self.encoding, other.encoding) <= self.slack
    }
}

/// Makes navigators of the `events` that are laid out as such, and says so.
pub(super) fn find(events: &mut Events, axes: &Axes, remarks: &mut Vec<String>) {
    if !axes.are_lines || events.playout.label_varies("NAV") {
        return;
    }
    let mut lines = Vec::new();
    for event in events.images() {
        let track = events.track(event);
        let [_, y, z] = axes.in_image(track.middle);
        lines.push(Line { event, encoding: [0.0, y, z], slack: SLACK * track.longest_step });
    }
    let trains: Vec<&[Line]> = lines.chunk_by(|a, b| events.train(a.event) == events.train(b.event)).collect();

    let always_central = always_central_places(&trains);
    let some_train_steps = trains.iter().any(|train| train.len() > 2 && !train[train.len() - 1].is_like(&train[1]));
    let mut count = 0;
    for train in &trains {
        let is_reference_train = some_train_steps && train.len() > 1 && train.iter().all(Line::is_central);
        let leading = leading_navigators(train);
        for (place, line) in train.iter().enumerate() {
            if is_reference_train || place < leading || always_central[place] {
                events.purposes[line.event] = ReadoutPurpose::Navigator;
                count += 1;
            }
        }
    }
    if count > 0 {
        remarks
            .push(format!("{count} of the sequence's readouts have no phase encoding, and are taken for navigators"));
    }
}

/// How many navigators `train` starts with, as EPI's does.
fn leading_navigators(train: &[Line]) -> usize {
    let central = train.iter().take_while(|line| line.is_central()).count();
    let [next, after_next, ..] = &train[central..] else { return 0 };
    // The echoes of one line also follow one another.
    if central == 0 || next.is_like(after_next) {
        return 0;
    }

    let goes_on_from_centre = distance(next.encoding.map(|part| 2.0 * part), after_next.encoding) <= next.slack;
    if goes_on_from_centre {
        central - 1
    } else if central > 1 || train[central..].iter().any(Line::is_central) {
        central
    } else {
        0
    }
}

/// For each place in a train, whether all `trains` have a central line there, though they differ at another.
fn always_central_places(trains: &[&[Line]]) -> Vec<bool> {
    let longest = trains.iter().map(|train| train.len()).max().unwrap_or(0);
    let mut distinct_lines: Vec<Vec<Line>> = vec![Vec::new(); longest];
    let mut counts = vec![0; longest];
    for train in trains {
        for (place, line) in train.iter().enumerate() {
            let distinct = &mut distinct_lines[place];
            if distinct.len() < MANY_LINES && !distinct.iter().any(|other| other.is_like(line)) {
                distinct.push(*line);
            }
            counts[place] += 1;
        }
    }

    let trains_differ = distinct_lines.iter().any(|distinct| distinct.len() == MANY_LINES);
    let is_always_central =
        |place: usize| counts[place] >= MANY_LINES && distinct_lines[place].iter().all(Line::is_central);
    (0..longest).map(|place| trains_differ && is_always_central(place)).collect()
}
