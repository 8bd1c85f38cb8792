//! Writing the maps of a fit, each to its own file, a block at a time.

use crate::io::{BlockWriter, Writer};
use crate::job::data::{Compute, Data};
use crate::job::{Output, Runner};
use crate::layout::Block;
use crate::mri::write::arrangement::Arrangement;
use crate::{ArrayRef, Complex32, Device, NDArray, Result, Shape};

/// One map, and its file.
pub(super) struct MapFile {
    /// Which of a fit's [rows](crate::mri::relaxation::rows) it is.
    pub row: usize,
    pub output: Output,
    pub arrangement: Arrangement,
}

/// Where the blocks of a map go.
enum Target<'a> {
    File(Box<BlockWriter<'a, f32>>),
    /// A picture's grey levels go by all of its values, so those are collected.
    Picture(NDArray<f32>),
}

/// Writes the `files` of what `compute` makes of `data`, which has `shape`. The maps of a block lie along `axis`.
/// The writers are still to be finished.
pub(super) fn write_maps(
    files: &[MapFile],
    data: Data<Complex32>,
    shape: &Shape,
    axis: usize,
    runner: &mut Runner,
    compute: Compute<Complex32, f32>,
) -> Result<Vec<Writer>> {
    let mut map_shape = shape.lengths().to_vec();
    map_shape[axis] = 1;
    let mut writers: Vec<Writer> = files.iter().map(|file| file.output.writer()).collect::<Result<_>>()?;
    let mut targets = Vec::new();
    for (file, writer) in files.iter().zip(&mut writers) {
        let arranged = Shape::from((file.arrangement.shape_of(&map_shape), shape.order()));
        targets.push(if file.output.is_picture() {
            Target::Picture(NDArray::zeros(arranged)?)
        } else {
            Target::File(Box::new(writer.write_blocks(file.output.name(), arranged, &file.output.options)?))
        });
    }

    data.deliver(runner, compute, &mut |start, _, maps| {
        let maps = maps.on(&Device::cpu());
        for (file, target) in files.iter().zip(&mut targets) {
            file.write_block(target, start, &maps, axis)?;
        }
        Ok(())
    })?;

    let mut pictures = Vec::new();
    for target in targets {
        pictures.push(match target {
            Target::File(blocks) => runner.stage("write", || blocks.finish()).map(|()| None)?,
            Target::Picture(map) => Some(map),
        });
    }
    for ((file, writer), picture) in files.iter().zip(&mut writers).zip(pictures) {
        if let Some(map) = picture {
            runner.stage("write", || file.output.write(writer, &map))?;
        }
    }
    Ok(writers)
}

impl MapFile {
    /// Gives `target` this file's map among the `maps` of the block at `start`, which lie along `axis`.
    fn write_block(&self, target: &mut Target, start: &[usize], maps: &ArrayRef<f32>, axis: usize) -> Result<()> {
        let map = self.arrangement.apply(maps.view().slice(axis, self.row..=self.row)?.copy()?)?;
        let start: Vec<usize> = self.arrangement.picks.iter().map(|pick| pick.map_or(0, |axis| start[axis])).collect();
        match target {
            Target::File(blocks) => blocks.write(&start, &map),
            Target::Picture(whole) => {
                whole.view_mut().block(&Block { start, shape: map.shape().to_vec() })?.assign(&map)
            }
        }
    }
}
