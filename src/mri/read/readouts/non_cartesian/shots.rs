//! Laying non-Cartesian readouts side by side as the shots of each frame, and reading their samples and positions.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use crate::io::Variable;
use crate::layout::Block;
use crate::mri::Axis;
use crate::mri::read::readouts::frames::{self, Frame, FrameTable};
use crate::mri::read::readouts::log::{Arrangement, Footprint};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::{Complex32, Error, NDArray, Order, Result, Shape};

/// Third columns whose highest values differ by no more than this share are alike.
const THIRD_COLUMN_SLACK: f32 = 0.1;

/// Where one readout goes.
#[derive(Clone, Copy)]
struct Shot {
    row: usize,
    frame: Frame,
    /// Its index among the shots of its frame.
    number: usize,
}

/// Readouts with their places, and the lengths of the arrays that they fill.
#[derive(Clone)]
pub(in crate::mri::read::readouts) struct Shots {
    /// The headers of all the source's rows.
    readouts: Arc<Vec<ReadoutHeader>>,
    /// The shots, in the sequence of their rows.
    shots: Vec<Shot>,
    /// The most samples that a shot has.
    samples: usize,
    /// The most shots that a frame has.
    per_frame: usize,
    frame_lengths: Frame,
}

impl Shots {
    /// Numbers the readouts in `rows` within each frame, by their partition, line, segment and average.
    pub fn new(measurement: &Measurement, frames: &FrameTable, rows: &[usize]) -> Self {
        let readouts = &measurement.readouts;
        let mut shots: Vec<Shot> = rows
            .iter()
            .map(|&row| Shot { row, frame: frames.frame(readouts[row].frame_counters()), number: 0 })
            .collect();
        shots.sort_by_key(|shot| {
            let counters = &readouts[shot.row].counters;
            [counters.partition, counters.line, counters.segment, counters.average]
        });

        let mut counts = HashMap::new();
        for shot in &mut shots {
            let count = counts.entry(shot.frame).or_insert(0);
            shot.number = *count;
            *count += 1;
        }
        shots.sort_by_key(|shot| shot.row);
        Self {
            readouts: readouts.clone(),
            shots,
            samples: measurement.headers_of(rows).map(|readout| readout.kept().len()).max().unwrap_or(0),
            per_frame: counts.into_values().max().unwrap_or(1),
            frame_lengths: frames.lengths(),
        }
    }

    /// The shape of the k-space, if it had `coils`.
    pub fn shape(&self, coils: usize) -> Shape {
        crate::shape![1, self.samples, self.per_frame, coils, 1, self.frame_lengths].with_order(Order::ColumnMajor)
    }

    /// Where the samples of `shot` are in an array of one coil.
    fn range_of(&self, shot: &Shot) -> Range<usize> {
        let mut frame = 0;
        for (index, len) in shot.frame.iter().zip(self.frame_lengths).rev() {
            frame = frame * len + index;
        }
        let start = (frame * self.per_frame + shot.number) * self.samples;
        start..start + self.readouts[shot.row].kept().len()
    }

    fn partition_of(&self, shot: &Shot) -> usize {
        self.readouts[shot.row].counters.partition.into()
    }

    /// Gives `visit` each shot with the coordinates of the samples that it keeps, and how many coordinates each sample has.
    fn each_trajectory(&self, measurement: &Measurement, visit: &mut dyn FnMut(&Shot, &[f32], usize)) -> Result<()> {
        let rows: Vec<usize> = self.shots.iter().map(|shot| shot.row).collect();
        measurement.each_trajectory(&rows, &mut |place, trajectory| {
            let shot = &self.shots[place];
            let readout = &self.readouts[shot.row];
            visit(shot, kept_coordinates(shot.row, readout, trajectory)?, readout.trajectory_columns.into());
            Ok(())
        })
    }

    /// The shots whose trajectories stand for all: those at index 0 of each counter that the trajectory does not change along.
    pub fn with_distinct_trajectories(&self, measurement: &Measurement) -> Result<Self> {
        let mut distinct = self.clone();
        if self.frame_lengths.iter().all(|&len| len == 1) {
            return Ok(distinct);
        }
        let mut digests: HashMap<(Frame, usize), u64> = HashMap::new();
        self.each_trajectory(measurement, &mut |shot, coordinates, columns| {
            let mut hasher = DefaultHasher::new();
            (self.partition_of(shot), columns, bytemuck::cast_slice::<f32, u32>(coordinates)).hash(&mut hasher);
            digests.insert((shot.frame, shot.number), hasher.finish());
        })?;

        for (counter, len) in self.frame_lengths.into_iter().enumerate() {
            let is_like_first = |shot: &Shot| {
                let mut first = shot.frame;
                first[counter] = 0;
                digests.get(&(first, shot.number)) == digests.get(&(shot.frame, shot.number))
            };
            let firsts: Vec<Shot> = distinct.shots.iter().copied().filter(|shot| shot.frame[counter] == 0).collect();
            let lacks_none = firsts.len() * len == distinct.shots.len();
            if lacks_none && distinct.shots.iter().all(is_like_first) {
                distinct.shots = firsts;
                distinct.frame_lengths[counter] = 1;
            }
        }
        Ok(distinct)
    }

    /// Reads the samples' positions into an array whose first axis has their three coordinates. NaN stands for a sample that a shorter
    /// readout, or a frame with fewer, does not have.
    pub fn read_points(&self, measurement: &Measurement) -> Result<NDArray<f32>> {
        let shape = crate::shape![3, self.shape(1).lengths()].with_order(Order::ColumnMajor);
        let mut array = NDArray::full(shape, f32::NAN)?;
        let points = points_in(&mut array)?;
        self.each_trajectory(measurement, &mut |shot, coordinates, columns| {
            for (point, stored) in points[self.range_of(shot)].iter_mut().zip(coordinates.chunks(columns)) {
                *point = [stored[0], stored[1], stored.get(2).copied().unwrap_or(0.0)];
            }
        })?;
        Ok(array)
    }

    /// Whether the shots lie in several partitions that their `points` do not tell apart. A third column that is the same in the first
    /// partition and in the last holds no z, but perhaps density weights.
    pub fn are_planes_without_z(&self, points: &[[f32; 3]]) -> bool {
        let partitions = || self.shots.iter().map(|shot| self.partition_of(shot));
        let first = partitions().min().unwrap_or(0);
        let last = partitions().max().unwrap_or(0);
        let [first_low, first_high] = self.third_column_in(first, points);
        let [last_low, last_high] = self.third_column_in(last, points);
        let are_alike = (first_high - last_high).abs() <= THIRD_COLUMN_SLACK * last_high;
        first != last && first_low.min(last_low) >= 0.0 && are_alike
    }

    /// The lowest and the highest third coordinate of the `points` of `partition`.
    fn third_column_in(&self, partition: usize, points: &[[f32; 3]]) -> [f32; 2] {
        let mut low = f32::MAX;
        let mut high = f32::MIN;
        for shot in self.shots.iter().filter(|shot| self.partition_of(shot) == partition) {
            for point in &points[self.range_of(shot)] {
                low = low.min(point[2]);
                high = high.max(point[2]);
            }
        }
        [low, high]
    }

    /// Gives each of `points` its shot's partition for z, counted from the partition `centre`.
    pub fn set_z_to_partition(&self, points: &mut [[f32; 3]], centre: usize) {
        for shot in &self.shots {
            for point in &mut points[self.range_of(shot)] {
                point[2] = self.partition_of(shot) as f32 - centre as f32;
            }
        }
    }

    /// The k-space, whose blocks are read from `measurement` when they are asked for.
    pub fn into_kspace(self: Arc<Self>, measurement: &Arc<Measurement>) -> Variable {
        let shape = self.shape(measurement.coils);
        let source = measurement.clone();
        Variable::computed(&measurement.path, shape, &[0, 1, 2, 3], move |block| self.read(&source, block))
    }

    /// Reads `block`, which has whole frames.
    fn read(&self, measurement: &Measurement, block: &Block) -> Result<NDArray<Complex32>> {
        let shots_and_frames: Vec<(&Shot, usize)> =
            self.shots.iter().filter_map(|shot| Some((shot, frames::number_in(block, shot.frame)?))).collect();
        let rows: Vec<usize> = shots_and_frames.iter().map(|(shot, _)| shot.row).collect();

        let mut kspace = NDArray::<Complex32>::zeros((&block.shape, Order::ColumnMajor))?;
        let slots = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
        measurement.each_coil(&rows, &mut |place, coil, samples| {
            let (shot, frame) = shots_and_frames[place];
            let start = ((frame * measurement.coils + coil) * self.per_frame + shot.number) * self.samples;
            slots[start..][..samples.len()].copy_from_slice(samples);
        })?;
        Ok(kspace)
    }
}

impl Arrangement for Shots {
    fn each_footprint(&self, visit: &mut dyn FnMut(Footprint)) {
        for shot in &self.shots {
            let readout = &self.readouts[shot.row];
            let within_frame =
                [(Axis::X, 0..1), (Axis::Sample, 0..readout.kept().len()), (Axis::Shot, shot.number..shot.number + 1)];
            visit(Footprint { row: shot.row, is_reversed: readout.is_reversed, within_frame, frame: shot.frame });
        }
    }
}

/// The points in an `array` that [`Shots::read_points`] has made.
pub(super) fn points_in(array: &mut NDArray<f32>) -> Result<&mut [[f32; 3]]> {
    let coordinates = array.host_mut()?.into_slice().expect("a new array has no gaps");
    Ok(coordinates.as_chunks_mut().0)
}

/// The part of `trajectory` that belongs to the samples that `readout`, which is in `row`, keeps.
fn kept_coordinates<'a>(row: usize, readout: &ReadoutHeader, trajectory: &'a [f32]) -> Result<&'a [f32]> {
    let columns = usize::from(readout.trajectory_columns);
    let samples = usize::from(readout.samples);
    if trajectory.len() == columns * samples {
        // Samples that are to be discarded may have any position.
        let kept = &trajectory[columns * readout.kept().start..columns * readout.kept().end];
        if kept.iter().all(|coordinate| coordinate.is_finite()) {
            return Ok(kept);
        }
    }
    Err(Error::invalid(format!(
        "the trajectory of readout {row} is not {columns} finite numbers for each of {samples} samples"
    )))
}
