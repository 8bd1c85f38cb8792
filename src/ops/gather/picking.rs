//! The loops and kernels that copy each picked element from or to its place in the whole.

use crate::array::{Coverage, RawRef};
use crate::device::{Access, Gpu, WORK_PER_BYTE};
use crate::layout::{Layout, Loop, merged_loops};
use crate::ops::indices::with_axis_replaced;
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::LoopNest;
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::walk_in_parallel;
use crate::ops::wgsl::emit;
use crate::{Device, NDArray, Order, Result};

/// An element that is read or written at random costs a GPU a whole memory transaction.
const WORK_PER_ELEMENT: u64 = 64 * WORK_PER_BYTE;
/// On the CPU, picking an element costs about as much as copying this many.
const CPU_COST_PER_ELEMENT: usize = 2;
/// The operands of the loops: the whole, the indices, the picked elements, and the indices' ranks.
const OPERANDS: usize = 4;

/// Evaluates `$body` with `$T` as a type that has the size of a `$dtype`, and is copied as plain bytes.
macro_rules! with_bytes {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_bytes!(@arms $dtype, $T, $body, 1 2 4 8 16)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($size:literal)*) => {
        match $dtype.size() {
            $($size => {
                type $T = [u8; $size];
                $body
            })*
            size => unreachable!("no element has {size} bytes"),
        }
    };
}

/// The loops that visit each picked element.
pub(super) struct Picking<'a> {
    indices: &'a RawRef,
    /// The length of the axis that is indexed.
    len: usize,
    /// The stride of that axis.
    step: isize,
    /// The loops, with strides for the [`OPERANDS`]. The whole's offset is that of index 0 along the indexed axis.
    loops: Vec<Loop>,
}

impl<'a> Picking<'a> {
    /// The picking in which all lines along `axis` share the checked `indices`.
    pub fn new(whole: &RawRef, axis: usize, indices: &'a RawRef, picked: &RawRef) -> Result<Self> {
        let ranks = Layout::packed(indices.shape(), Order::RowMajor)?;
        let zero_per_axis = vec![0; whole.shape().len()];
        let zero_per_index_axis = vec![0; indices.shape().len()];

        // The whole does not move along the axes of the indices, and the indices do not move along the others.
        let strides: [&[isize]; OPERANDS] = [
            &with_axis_replaced(whole.layout().strides(), axis, &zero_per_index_axis),
            &with_axis_replaced(&zero_per_axis, axis, indices.layout().strides()),
            picked.layout().strides(),
            &with_axis_replaced(&zero_per_axis, axis, ranks.strides()),
        ];
        let loops = merged_loops(picked.shape(), &strides, picked.layout().fastest_first());
        Ok(Self { indices, len: whole.shape()[axis], step: whole.layout().strides()[axis], loops })
    }

    /// The picking in which each line along `axis` has its own checked `indices`. It is only for gathering, so it has no ranks.
    pub fn per_line(whole: &RawRef, axis: usize, indices: &'a RawRef, picked: &RawRef) -> Result<Self> {
        let len = whole.shape()[axis];
        let lines = whole.layout().broadcast(&with_axis_replaced(picked.shape(), axis, &[len]))?;
        let all_indices = indices.layout().broadcast(picked.shape())?;
        let strides: [&[isize]; OPERANDS] = [
            &with_axis_replaced(lines.strides(), axis, &[0]),
            all_indices.strides(),
            picked.layout().strides(),
            &vec![0; picked.shape().len()],
        ];
        let loops = merged_loops(picked.shape(), &strides, picked.layout().fastest_first());
        Ok(Self { indices, len, step: lines.strides()[axis], loops })
    }

    pub fn gather(&self, device: &Device, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
        if picked.layout().len() == 0 {
            return Ok(());
        }
        match device.as_gpu() {
            Some(gpu) => self.gather_on_gpu(device, gpu, whole, picked)?,
            None => with_bytes!(whole.dtype(), T => self.gather_on_cpu::<T>(whole, picked))?,
        }
        picked.inherit_upper_bound(whole);
        Ok(())
    }

    pub fn scatter(&self, device: &Device, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
        if picked.layout().len() == 0 {
            return Ok(());
        }
        match device.as_gpu() {
            Some(gpu) => self.scatter_on_gpu(device, gpu, picked, whole),
            None => with_bytes!(whole.dtype(), T => self.scatter_on_cpu::<T>(picked, whole)),
        }
    }

    fn gather_on_cpu<T: Copy>(&self, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
        let whole = SharedPointer::<T>::to_read(whole)?;
        let indices = SharedPointer::<u32>::to_read(self.indices)?;
        let picked = SharedPointer::<T>::to_overwrite(picked)?;
        // SAFETY: the loops are those of the arrays, the indices have been checked, and each visit writes its own element.
        walk_in_parallel(&self.loops, CPU_COST_PER_ELEMENT, |[line, in_indices, in_picked]| unsafe {
            let index = *indices.offset(in_indices).get();
            *picked.offset(in_picked).get() = *whole.offset(line + index as isize * self.step).get();
        });
        Ok(())
    }

    fn scatter_on_cpu<T: Copy>(&self, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
        let mut table = NDArray::<u64>::zeros(self.len)?;
        let winners = table.host_mut()?.storage();
        for (rank, index) in self.indices.typed::<u32>().host()?.iter().enumerate() {
            winners[index as usize] = rank as u64;
        }

        let picked = SharedPointer::<T>::to_read(picked)?;
        let indices = SharedPointer::<u32>::to_read(self.indices)?;
        let whole = SharedPointer::<T>::to_modify(whole)?;
        // SAFETY: the loops are those of the arrays, the indices have been checked, and only one winner writes each element.
        walk_in_parallel(&self.loops, CPU_COST_PER_ELEMENT, |[line, in_indices, in_picked, rank]| unsafe {
            let index = *indices.offset(in_indices).get();
            if winners[index as usize] == rank as u64 {
                *whole.offset(line + index as isize * self.step).get() = *picked.offset(in_picked).get();
            }
        });
        Ok(())
    }

    /// Starts a kernel with the operand and the parameters that all three have.
    fn start_kernel<'k>(&self, device: &'k Device, gpu: &'k Gpu) -> Result<KernelBuilder<'k>> {
        let mut kernel = KernelBuilder::new(device, gpu);
        kernel.input("indices", self.indices)?;
        kernel.parameters.count("len", self.len)?;
        kernel.parameters.named("step", self.step as u32);
        Ok(kernel)
    }

    fn gather_on_gpu(&self, device: &Device, gpu: &Gpu, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
        // A type that the GPU lacks is refused before anything is uploaded.
        whole.dtype().wgsl()?;
        let mut kernel = self.start_kernel(device, gpu)?;
        kernel.input("whole", whole)?;
        kernel.output(picked)?;
        let recipe = Visit { task: Task::Gather, loops: kernel.parameters.loops(&self.loops, OPERANDS) };
        kernel.finish_for_each(recipe, picked.layout().len(), WORK_PER_ELEMENT)?.write(picked)
    }

    fn scatter_on_gpu(&self, device: &Device, gpu: &Gpu, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
        // A type that the GPU lacks is refused before anything is uploaded.
        whole.dtype().wgsl()?;
        let winners = self.find_winners_on_gpu(device, gpu)?;

        let mut kernel = self.start_kernel(device, gpu)?;
        kernel.input("winners", winners.raw())?;
        kernel.input("picked", picked)?;
        kernel.writable_array("whole", whole, Access::Write, Coverage::Keep)?;
        let recipe = Visit { task: Task::Scatter, loops: kernel.parameters.loops(&self.loops, OPERANDS) };
        kernel.finish_for_each(recipe, picked.layout().len(), WORK_PER_ELEMENT)?.write(whole)
    }

    /// Finds for each place along the indexed axis the highest rank of an index that names it.
    fn find_winners_on_gpu(&self, device: &Device, gpu: &Gpu) -> Result<NDArray<u32>> {
        let mut winners = NDArray::<u32>::zeros(self.len)?;
        let shape = self.indices.shape();
        let ranks = Layout::packed(shape, Order::RowMajor)?;
        let unused = vec![0; shape.len()];
        let strides = [&unused, self.indices.layout().strides(), &unused, ranks.strides()];
        let loops = merged_loops(shape, &strides, ranks.fastest_first());

        let mut kernel = self.start_kernel(device, gpu)?;
        kernel.writable_array("winners", winners.raw_mut(), Access::Atomic("atomicMax"), Coverage::Keep)?;
        let recipe = Visit { task: Task::FindWinners, loops: kernel.parameters.loops(&loops, OPERANDS) };
        kernel.finish_for_each(recipe, ranks.len(), WORK_PER_ELEMENT)?.write(winners.raw_mut())?;
        Ok(winners)
    }
}

/// A kernel that visits each index.
#[derive(PartialEq, Eq, Hash)]
struct Visit {
    task: Task,
    loops: LoopNest,
}

/// Which of this file's GPU kernels is meant.
#[derive(PartialEq, Eq, Hash)]
enum Task {
    Gather,
    /// Finds which of equal indices comes last.
    FindWinners,
    Scatter,
}

impl Recipe for Visit {
    fn label(&self) -> &'static str {
        match self.task {
            Task::Gather => "gather",
            Task::FindWinners => "scatter election",
            Task::Scatter => "scatter",
        }
    }

    fn wgsl(&self) -> String {
        let mut code = "fn visit(index: u32) {\n".to_owned();
        let offsets = self.loops.emit_offsets(&mut code, "index");
        // A lent buffer could have changed since the indices were checked.
        emit!(code, "let chosen = min(load_indices(params.indices_start + {}), params.len - 1u);", offsets[1]);
        emit!(code, "let in_whole = {} + chosen * params.step;", offsets[0]);
        emit!(code, "let in_picked = {};\nlet rank = {};", offsets[2], offsets[3]);
        let statement = match self.task {
            Task::Gather => "store_output(params.output_start + in_picked, load_whole(params.whole_start + in_whole));",
            Task::FindWinners => "update_winners(chosen, rank);",
            Task::Scatter => {
                "if load_winners(chosen) == rank {
                    store_whole(params.whole_start + in_whole, load_picked(params.picked_start + in_picked));
                }"
            }
        };
        emit!(code, "{statement}\n}}");
        code
    }
}
