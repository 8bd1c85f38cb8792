//! Reading and writing along an axis at the places that an index array gives.
//!
//! The array that is indexed is called the *whole*, and the elements at the indices are *picked*. An index's *rank* is its own place
//! in the row-major order of the index array. Where a scatter has equal indices, the one with the highest rank is the *winner*.

use super::kernel_builder::{KernelBuilder, Recipe};
use super::parameters::LoopNest;
use super::pointer::SharedPointer;
use super::tasks::walk_in_parallel;
use super::wgsl::emit;
use crate::array::{Coverage, Placement, RawRef};
use crate::device::{Access, Gpu, WORK_PER_BYTE};
use crate::layout::{Layout, Loop, check_axis, merged_loops};
use crate::{ArrayRef, Device, Element, Error, NDArray, Order, Result};

/// An element that is read or written at random costs a GPU a whole memory transaction.
const WORK_PER_ELEMENT: u64 = 64 * WORK_PER_BYTE;
/// On the CPU, picking an element costs about as much as copying this many.
const CPU_COST_PER_ELEMENT: usize = 2;
/// The operands of the loops: the whole, the indices, the picked elements, and the indices' ranks.
const OPERANDS: usize = 4;

/// Indexing by arrays. The indices are checked first. If a GPU has written them, that reads one number back.
impl<T: Element> ArrayRef<T> {
    /// The elements at `indices` along `axis`, whose place the axes of `indices` take: `numpy.take`.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let a = NDArray::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.gather(1, &NDArray::from_vec(2, vec![2, 0])?)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such `axis`, an index is beyond its end, the arrays are on two GPUs, or their GPU lacks the type `T`. Also if
    /// memory runs out or the GPU is lost.
    pub fn gather(&self, axis: usize, indices: &ArrayRef<u32>) -> Result<NDArray<T>> {
        let placement = Placement::of([self.raw(), indices.raw()])?;
        let device = placement.device();
        let shape = checked_picked_shape(self.shape(), axis, indices, &device)?;

        let is_column_major = self.is_packed(Order::ColumnMajor) && !self.is_packed(Order::RowMajor);
        let order = if is_column_major { Order::ColumnMajor } else { Order::RowMajor };
        let mut picked = NDArray::<T>::zeros_in(Layout::packed(&shape, order)?, placement.0)?;
        let picking = Picking::new(self.raw(), axis, indices.raw(), picked.raw())?;
        if picked.is_empty() {
            return Ok(picked);
        }

        match device.as_gpu() {
            Some(gpu) => picking.gather_on_gpu(&device, gpu, self.raw(), picked.raw_mut())?,
            None => picking.gather_on_cpu::<T>(self.raw(), picked.raw_mut())?,
        }
        Ok(picked)
    }

    /// Writes `values`, which broadcast to the shape that [`gather`](Self::gather) would give, at `indices` along `axis`.
    /// Where an index comes twice, the last in row-major order wins.
    ///
    /// # Errors
    /// If there is no such `axis`, an index is beyond its end, `values` do not broadcast, the arrays are on two GPUs, or their GPU
    /// lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn scatter(&mut self, axis: usize, indices: &ArrayRef<u32>, values: &ArrayRef<T>) -> Result<()> {
        let device = Placement::of([self.raw(), indices.raw(), values.raw()])?.device();
        let shape = checked_picked_shape(self.shape(), axis, indices, &device)?;
        let values = values.view().broadcast(&shape)?;
        let picking = Picking::new(self.raw(), axis, indices.raw(), values.raw())?;
        if values.is_empty() {
            return Ok(());
        }

        match device.as_gpu() {
            Some(gpu) => picking.scatter_on_gpu(&device, gpu, values.raw(), self.raw_mut()),
            None => picking.scatter_on_cpu::<T>(values.raw(), self.raw_mut()),
        }
    }
}

/// Checks `indices` for `axis` of an array of `shape`, and returns the shape of what they pick.
fn checked_picked_shape(shape: &[usize], axis: usize, indices: &ArrayRef<u32>, device: &Device) -> Result<Vec<usize>> {
    let len = check_axis(shape, axis)?;
    if let Some(greatest) = greatest_index(indices, device)? {
        indices.raw().mirror().remember_greatest(indices.raw().layout(), greatest);
        if greatest as usize >= len {
            return Err(Error::OutOfRange { index: greatest.into(), axis, len });
        }
    }
    Ok(with_axis_replaced(shape, axis, indices.shape()))
}

/// The greatest of `indices`, found in the cheapest way for work on `device`. `None` if there are none.
fn greatest_index(indices: &ArrayRef<u32>, device: &Device) -> Result<Option<u32>> {
    let mirror = indices.raw().mirror();
    if device.as_gpu().is_some() {
        // Only a GPU, whose kernels also clamp, relies on an earlier look: a lent buffer may have changed since.
        if let Some(known) = mirror.known_greatest(indices.raw().layout()) {
            return Ok(Some(known));
        }
        if !mirror.is_on_host() && !indices.is_empty() {
            return Ok(Some(indices.max(..).item()?));
        }
    }
    Ok(indices.host()?.iter().max())
}

/// The lengths or strides `per_axis`, with the entries of `replacement` in place of that for `axis`.
fn with_axis_replaced<T: Copy>(per_axis: &[T], axis: usize, replacement: &[T]) -> Vec<T> {
    [&per_axis[..axis], replacement, &per_axis[axis + 1..]].concat()
}

/// The loops that visit each picked element.
struct Picking<'a> {
    indices: &'a RawRef,
    /// The length of the axis that is indexed.
    len: usize,
    /// The stride of that axis.
    step: isize,
    /// The loops, with strides for the [`OPERANDS`]. The whole's offset is that of index 0 along the indexed axis.
    loops: Vec<Loop>,
}

impl<'a> Picking<'a> {
    fn new(whole: &RawRef, axis: usize, indices: &'a RawRef, picked: &RawRef) -> Result<Self> {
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

    fn gather_on_cpu<T: Element>(&self, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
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

    fn scatter_on_cpu<T: Element>(&self, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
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
