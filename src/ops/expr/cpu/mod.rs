//! Expressions on the CPU: each step is a vectorised loop over a tile that stays in the first-level cache.

mod arithmetic;
mod machine;
mod operations;
mod reduce;
mod reducers;
mod tiling;

use std::ops::Range;

use rayon::prelude::*;
pub(super) use reduce::reduce;

use self::machine::Machine;
use self::tiling::Tiling;
use super::program::Program;
use crate::Result;
use crate::array::RawArray;
use crate::ops::pointer::SharedPointer;

/// The elements in a thread's share, below which handing it over costs more than it saves.
const SMALLEST_TASK: usize = 1 << 15;

pub(super) fn map(program: &Program, output: &RawArray) -> Result<()> {
    let machine = Machine::new(program)?;
    let target = start_of_output(output)?;
    let (inputs, size) = (program.inputs.len(), output.dtype().size());
    let tiling = Tiling::new(program.loops(&output.layout), inputs + 1);
    let may_write_directly = machine.may_write_directly(program, output);
    in_tasks(tiling.count(), tiling.tile_len(), &|tiles| {
        machine.with_registers(&mut |registers| {
            let mut tile = tiling.tile(tiles.start);
            for index in tiles.clone() {
                tiling.move_to(index, &mut tile);
                let place = target.offset(tile.offsets[inputs] * size as isize).get();
                let direct = (may_write_directly && tile.is_contiguous(inputs)).then_some(place);
                // SAFETY: the tile lies in the inputs and the output, and no other tile has its part of the output.
                unsafe {
                    let values = registers.run(&tile, direct);
                    if values != place {
                        tile.scatter(inputs, size, values, place);
                    }
                }
            }
        });
    });
    Ok(())
}

/// The output's first element. Take it after the inputs, one of which it may be.
fn start_of_output(output: &RawArray) -> Result<SharedPointer<u8>> {
    let storage = SharedPointer::new(output.mirror.host_for_writing(output.overwrite())?);
    Ok(storage.offset((output.layout.offset() * output.dtype().size()) as isize))
}

/// Shares `count` items of about `elements` each among threads.
fn in_tasks(count: usize, elements: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let per_task = SMALLEST_TASK.div_ceil(elements.max(1));
    match count.div_ceil(per_task) {
        1 => task(0..count),
        tasks => (0..tasks).into_par_iter().for_each(|index| task(index * per_task..count.min((index + 1) * per_task))),
    }
}
