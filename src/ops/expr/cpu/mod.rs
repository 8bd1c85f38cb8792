//! Expressions on the CPU: each step is a vectorised loop over a tile that stays in the first-level cache.

mod arithmetic;
mod blend;
mod machine;
mod operations;
mod reduce;
mod reducers;
mod tiling;

pub(super) use reduce::reduce;

use self::machine::Machine;
use self::tiling::Tiling;
use super::program::Program;
use crate::Result;
use crate::array::RawArray;
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::in_tasks;

pub(super) fn map(program: &Program, output: &RawArray) -> Result<()> {
    let machine = Machine::new(program)?;
    let target = SharedPointer::<u8>::to_overwrite(output)?;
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
