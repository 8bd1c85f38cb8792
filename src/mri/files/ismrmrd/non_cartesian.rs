//! Readouts that come with their samples' positions. Each is a shot of its own, so averages are left to the reconstruction.

use std::collections::HashMap;
use std::sync::Arc;

use super::counters::{self, Counters, LEADING};
use super::raw::Readouts;
use super::units::Scaling;
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::files::header::Encoding;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::ops::Units;
use crate::{Complex32, Error, NDArray, Order, Result};

pub(super) fn scan(
    readouts: &Arc<Readouts>,
    encoding: &Encoding,
    counters: &Counters,
    rows: Vec<usize>,
    units: Option<Units>,
) -> Result<StoredScan> {
    let heads: Vec<_> = rows.iter().map(|&row| readouts.heads[row]).collect();
    let mut sequence: Vec<usize> = (0..rows.len()).collect();
    sequence.sort_by_key(|&place| {
        (heads[place].steps()[1], heads[place].steps()[0], heads[place].idx.segment, heads[place].idx.average)
    });
    let (mut places, mut taken) = (vec![Default::default(); rows.len()], HashMap::new());
    for place in sequence {
        let frame = counters.frame(heads[place].counts());
        places[place] = (frame, *taken.entry(frame).and_modify(|shot| *shot += 1).or_insert(0));
    }
    let (shots, samples) =
        (taken.into_values().max().unwrap_or(0) + 1, heads.iter().map(|head| head.kept().len()).max().unwrap_or(0));
    let shape =
        |coils: usize| crate::shape![1, samples, shots, coils, 1, counters.lengths()].with_order(Order::ColumnMajor);
    let everything = Block { start: vec![0; 2 * LEADING], shape: shape(1).lengths().to_vec() };
    let start = |place: usize| {
        (counters::number_in(&everything, places[place].0).expect("it has every frame") * shots + places[place].1)
            * samples
    };

    // NaN stands for a sample that a shorter readout or a frame with fewer does not have.
    let mut points = NDArray::full(crate::shape![3, shape(1).lengths()].with_order(Order::ColumnMajor), f32::NAN)?;
    let slots = points.host_mut()?.into_slice().expect("a new array has no gaps").as_chunks_mut::<3>().0;
    readouts.table.trajectories(&rows, &mut |place, numbers| {
        let (head, columns) = (&heads[place], usize::from(heads[place].trajectory_dimensions));
        if numbers.len() != columns * head.samples() || !numbers.iter().all(|number| number.is_finite()) {
            return Err(Error::invalid(format!(
                "the trajectory of readout {} is not {columns} finite numbers for each of {} samples",
                rows[place],
                head.samples()
            )));
        }
        for (slot, point) in slots[start(place)..]
            .iter_mut()
            .zip(numbers[columns * head.kept().start..columns * head.kept().end].chunks(columns))
        {
            *slot = [point[0], point[1], point.get(2).copied().unwrap_or(0.0)];
        }
        Ok(())
    })?;
    let extent = slots.iter().fold([0.0f32; 3], |most, point| [0, 1, 2].map(|axis| most[axis].max(point[axis].abs())));
    // A third column that is the same in the first plane and in the last holds no z, but perhaps density weights.
    let planes = [heads.iter().map(|head| head.steps()[1]).min(), heads.iter().map(|head| head.steps()[1]).max()];
    let [first, last] = planes.map(|plane| {
        let own = (0..heads.len()).filter(|&place| Some(heads[place].steps()[1]) == plane);
        own.flat_map(|place| &slots[start(place)..][..samples])
            .fold([f32::MAX, f32::MIN], |[low, high], point| [low.min(point[2]), high.max(point[2])])
    });
    let has_no_z = first[0].min(last[0]) >= 0.0 && (first[1] - last[1]).abs() <= 0.1 * last[1];
    let is_stack = has_no_z && encoding.encoded.matrix[2] > 1 && planes[0] != planes[1];
    let scaling = Scaling::new(encoding, extent.map(f64::from), is_stack, units)?;
    let centre = encoding.centres[1].filter(|&centre| centre > 0).unwrap_or(encoding.encoded.matrix[2] / 2);
    for (place, head) in heads.iter().enumerate().filter(|_| is_stack) {
        slots[start(place)..][..head.kept().len()]
            .iter_mut()
            .for_each(|point| point[2] = head.steps()[1] as f32 - centre as f32);
    }
    let is_taken: Vec<u32> = slots.iter_mut().map(|point| scaling.apply(point).into()).collect();

    let points = without_repeats(points.permute(&(1..=2 * LEADING).chain([0]).collect::<Vec<_>>())?)?;
    let mask = is_taken.contains(&0).then(|| NDArray::from_vec(shape(1), is_taken)).transpose()?;
    let (own, coils) = (readouts.clone(), readouts.coils);
    let kspace = Variable::computed(&readouts.path, shape(coils), &[0, 1, 2, 3], move |block| {
        let mut kspace = NDArray::<Complex32>::zeros((&block.shape, Order::ColumnMajor))?;
        let slots = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
        let in_block = rows
            .iter()
            .zip(&places)
            .filter_map(|(&row, &(frame, shot))| Some((row, (counters::number_in(block, frame)?, shot))));
        let (rows, places): (Vec<usize>, Vec<_>) = in_block.unzip();
        own.each_coil(&rows, &mut |place, coil, all| {
            let (kept, (frame, shot)) = (&all[own.heads[rows[place]].kept()], places[place]);
            slots[((frame * coils + coil) * shots + shot) * samples..][..kept.len()].copy_from_slice(kept);
        })?;
        Ok(kspace)
    });
    let axes = AxisNames::new(&[[Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Map], counters::AXES].concat())?;
    Ok(StoredScan {
        trajectory: Some(points),
        mask: mask.map(|mask| Variable::holding(&readouts.path, mask)),
        size: Some(scaling.size.to_vec()),
        crop: Some(scaling.crop),
        remarks: scaling.remarks,
        ..StoredScan::new(kspace, axes)?
    })
}

/// With length 1 on each counter's axis that the points are the same along.
fn without_repeats(mut points: NDArray<f32>) -> Result<NDArray<f32>> {
    for axis in LEADING..2 * LEADING {
        let first = points.view().slice(axis, ..1)?;
        if points.shape()[axis] > 1 && points.not_equal(&first).max(..).item()? == 0 {
            points = first.copy()?;
        }
    }
    Ok(points)
}
