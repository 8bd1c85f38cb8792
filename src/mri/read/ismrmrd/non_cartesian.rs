//! Readouts that come with their samples' positions. Each is a shot of its own, so averages are left to the reconstruction.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::counters::{self, Counters, Frame, LEADING};
use super::readouts::Readouts;
use super::units::Scaling;
use crate::io::Variable;
use crate::mri::read::header::Encoding;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::ops::Units;
use crate::{Complex32, Error, NDArray, Order, Result, Shape};

pub(super) fn scan(
    readouts: &Arc<Readouts>,
    encoding: &Encoding,
    counters: &Counters,
    rows: Vec<usize>,
    units: Option<Units>,
) -> Result<StoredScan> {
    let all = Shots::new(readouts, counters, &rows);
    // Slices and frames mostly share a trajectory, and those of all of them could be as large as the data.
    let distinct = all.with_distinct_trajectories()?;
    let mut points = distinct.read_points()?;
    let slots = points.host_mut()?.into_slice().expect("a new array has no gaps").as_chunks_mut::<3>().0;

    if units.is_none() && !slots.iter().any(|point| point[0] < 0.0 || point[1] < 0.0) {
        return Err(Error::invalid(
            "its trajectory is nowhere below 0, so the centre of k-space is unknown; if that is at 0, state the units, as with --traj-units",
        ));
    }
    let extent = slots.iter().fold([0.0f32; 3], |most, point| [0, 1, 2].map(|axis| most[axis].max(point[axis].abs())));
    let is_stack = encoding.encoded.matrix[2] > 1 && distinct.are_planes_without_z(slots);
    let scaling = Scaling::new(encoding, extent.map(f64::from), is_stack, units)?;
    if is_stack {
        let centre = encoding.centres[1].filter(|&centre| centre > 0).unwrap_or(encoding.encoded.matrix[2] / 2);
        distinct.set_z_to_plane(slots, centre);
    }
    let is_taken: Vec<u32> = slots.iter_mut().map(|point| scaling.apply(point).into()).collect();
    let mask = is_taken.contains(&0).then(|| NDArray::from_vec(distinct.shape(1), is_taken)).transpose()?;

    let axes = AxisNames::new(&[[Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Map], counters::AXES].concat())?;
    Ok(StoredScan {
        trajectory: Some(points.permute(&(1..=2 * LEADING).chain([0]).collect::<Vec<_>>())?),
        mask: mask.map(|mask| Variable::holding(&readouts.path, mask)),
        size: Some(scaling.size.to_vec()),
        crop: Some(scaling.crop),
        remarks: scaling.remarks,
        ..StoredScan::new(all.into_kspace(), axes)?
    })
}

/// Where one readout goes.
#[derive(Clone, Copy)]
struct Shot {
    row: usize,
    frame: Frame,
    /// Among those of its frame.
    number: usize,
}

/// Readouts in the sequence of their rows, and the lengths of the arrays that they fill.
struct Shots {
    readouts: Arc<Readouts>,
    shots: Vec<Shot>,
    samples: usize,
    per_frame: usize,
    frames: Frame,
}

impl Shots {
    fn new(readouts: &Arc<Readouts>, counters: &Counters, rows: &[usize]) -> Self {
        let heads = &readouts.heads;
        let mut shots: Vec<Shot> =
            rows.iter().map(|&row| Shot { row, frame: counters.frame(heads[row].counts()), number: 0 }).collect();
        shots.sort_by_key(|shot| {
            let head = &heads[shot.row];
            (head.steps()[1], head.steps()[0], head.idx.segment, head.idx.average)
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
            samples: rows.iter().map(|&row| heads[row].kept().len()).max().unwrap_or(0),
            per_frame: counts.into_values().max().unwrap_or(1),
            frames: counters.lengths(),
        }
    }

    fn shape(&self, coils: usize) -> Shape {
        crate::shape![1, self.samples, self.per_frame, coils, 1, self.frames].with_order(Order::ColumnMajor)
    }

    /// The samples of `shot` in an array of one coil.
    fn range_of(&self, shot: &Shot) -> std::ops::Range<usize> {
        let frame = shot.frame.iter().zip(self.frames).rev().fold(0, |number, (index, len)| number * len + index);
        let start = (frame * self.per_frame + shot.number) * self.samples;
        start..start + self.readouts.heads[shot.row].kept().len()
    }

    /// Its second encoding step.
    fn plane_of(&self, shot: &Shot) -> usize {
        self.readouts.heads[shot.row].steps()[1]
    }

    /// Gives `visit` each shot with the coordinates of the samples that it keeps, and how many each sample has.
    fn each_trajectory(&self, visit: &mut dyn FnMut(&Shot, &[f32], usize)) -> Result<()> {
        let rows: Vec<usize> = self.shots.iter().map(|shot| shot.row).collect();
        self.readouts.table.trajectories(&rows, &mut |place, numbers| {
            let head = &self.readouts.heads[rows[place]];
            let columns = usize::from(head.trajectory_dimensions);
            // Samples that are to be discarded may have any position.
            let kept = numbers.get(columns * head.kept().start..columns * head.kept().end).filter(|kept| {
                numbers.len() == columns * head.samples() && kept.iter().all(|number| number.is_finite())
            });
            let Some(kept) = kept else {
                return Err(Error::invalid(format!(
                    "the trajectory of readout {} is not {columns} finite numbers for each of {} samples",
                    rows[place],
                    head.samples()
                )));
            };
            visit(&self.shots[place], kept, columns);
            Ok(())
        })
    }

    /// Those at index 0 of each counter that the trajectory does not change along.
    fn with_distinct_trajectories(&self) -> Result<Self> {
        let mut distinct = Self { readouts: self.readouts.clone(), shots: self.shots.clone(), ..*self };
        if self.frames.iter().all(|&len| len == 1) {
            return Ok(distinct);
        }
        let mut digests: HashMap<(Frame, usize), u64> = HashMap::new();
        self.each_trajectory(&mut |shot, numbers, columns| {
            let mut hasher = DefaultHasher::new();
            (self.plane_of(shot), columns, bytemuck::cast_slice::<f32, u32>(numbers)).hash(&mut hasher);
            digests.insert((shot.frame, shot.number), hasher.finish());
        })?;

        for counter in 0..self.frames.len() {
            let is_like_first = |shot: &Shot| {
                let mut first = shot.frame;
                first[counter] = 0;
                digests.get(&(first, shot.number)) == digests.get(&(shot.frame, shot.number))
            };
            let firsts: Vec<Shot> = distinct.shots.iter().copied().filter(|shot| shot.frame[counter] == 0).collect();
            let lacks_none = firsts.len() * self.frames[counter] == distinct.shots.len();
            if lacks_none && distinct.shots.iter().all(is_like_first) {
                distinct.shots = firsts;
                distinct.frames[counter] = 1;
            }
        }
        Ok(distinct)
    }

    /// With the three coordinates first. NaN stands for a sample that a shorter readout or a frame with fewer does not have.
    fn read_points(&self) -> Result<NDArray<f32>> {
        let shape = crate::shape![3, self.shape(1).lengths()].with_order(Order::ColumnMajor);
        let mut points = NDArray::full(shape, f32::NAN)?;
        let slots = points.host_mut()?.into_slice().expect("a new array has no gaps").as_chunks_mut::<3>().0;
        self.each_trajectory(&mut |shot, numbers, columns| {
            for (slot, point) in slots[self.range_of(shot)].iter_mut().zip(numbers.chunks(columns)) {
                *slot = [point[0], point[1], point.get(2).copied().unwrap_or(0.0)];
            }
        })?;
        Ok(points)
    }

    /// Whether they lie in several planes that `points` do not tell apart. A third column that is the same in the first plane and in
    /// the last holds no z, but perhaps density weights.
    fn are_planes_without_z(&self, points: &[[f32; 3]]) -> bool {
        let planes = || self.shots.iter().map(|shot| self.plane_of(shot));
        let third_column_in = |plane: Option<usize>| {
            let own = self.shots.iter().filter(|shot| Some(self.plane_of(shot)) == plane);
            own.flat_map(|shot| &points[self.range_of(shot)])
                .fold([f32::MAX, f32::MIN], |[low, high], point| [low.min(point[2]), high.max(point[2])])
        };
        let [first_low, first_high] = third_column_in(planes().min());
        let [last_low, last_high] = third_column_in(planes().max());
        let has_no_z = first_low.min(last_low) >= 0.0 && (first_high - last_high).abs() <= 0.1 * last_high;
        has_no_z && planes().min() != planes().max()
    }

    fn set_z_to_plane(&self, points: &mut [[f32; 3]], centre: usize) {
        for shot in &self.shots {
            for point in &mut points[self.range_of(shot)] {
                point[2] = self.plane_of(shot) as f32 - centre as f32;
            }
        }
    }

    /// Their samples, which are read when they are asked for.
    fn into_kspace(self) -> Variable {
        let path = self.readouts.path.clone();
        let coils = self.readouts.coils;
        Variable::computed(&path, self.shape(coils), &[0, 1, 2, 3], move |block| {
            let mut kspace = NDArray::<Complex32>::zeros((&block.shape, Order::ColumnMajor))?;
            let slots = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
            let in_block: Vec<(&Shot, usize)> =
                self.shots.iter().filter_map(|shot| Some((shot, counters::number_in(block, shot.frame)?))).collect();
            let rows: Vec<usize> = in_block.iter().map(|(shot, _)| shot.row).collect();
            self.readouts.each_coil(&rows, &mut |place, coil, all| {
                let (shot, frame) = in_block[place];
                let kept = &all[self.readouts.heads[shot.row].kept()];
                let start = ((frame * coils + coil) * self.per_frame + shot.number) * self.samples;
                slots[start..][..kept.len()].copy_from_slice(kept);
            })?;
            Ok(kspace)
        })
    }
}
