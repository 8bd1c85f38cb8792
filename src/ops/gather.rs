//! Reading and writing along an axis at the places that an index array gives.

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

/// Indexing by arrays. The indices are checked first, which after a GPU has written them reads one
/// number back.
impl<T: Element> ArrayRef<T> {
    /// The elements at `indices` along `axis`, whose place the axes of `indices` take: `numpy.take`.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let a = NDArray::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.gather(1, &NDArray::from_vec(2, vec![2, 0])?)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn gather(&self, axis: usize, indices: &ArrayRef<u32>) -> Result<NDArray<T>> {
        let placement = Placement::of([self.raw(), indices.raw()])?;
        let shape = picked_shape(self.shape(), axis, indices, &placement.device())?;
        let is_column_major = self.is_packed(Order::ColumnMajor) && !self.is_packed(Order::RowMajor);
        let layout = Layout::packed(&shape, if is_column_major { Order::ColumnMajor } else { Order::RowMajor })?;
        let mut picked = NDArray::<T>::zeros_in(layout, placement.0.clone())?;
        let walk = Walk::new(self.raw(), axis, indices.raw(), picked.raw())?;
        let device = placement.device();
        match device.as_gpu() {
            _ if picked.is_empty() => {}
            Some(gpu) => walk.gather_on_gpu(&device, gpu, self.raw(), picked.raw_mut())?,
            None => walk.gather_on_cpu::<T>(self.raw(), picked.raw_mut())?,
        }
        Ok(picked)
    }

    /// Writes `values`, which broadcast to the shape that [`gather`](Self::gather) would give, at `indices` along `axis`.
    /// Where an index comes twice, the last in row-major order wins.
    pub fn scatter(&mut self, axis: usize, indices: &ArrayRef<u32>, values: &ArrayRef<T>) -> Result<()> {
        let device = Placement::of([self.raw(), indices.raw(), values.raw()])?.device();
        let values = values.view().broadcast(&picked_shape(self.shape(), axis, indices, &device)?)?;
        let walk = Walk::new(self.raw(), axis, indices.raw(), values.raw())?;
        match device.as_gpu() {
            _ if values.is_empty() => Ok(()),
            Some(gpu) => walk.scatter_on_gpu(&device, gpu, values.raw(), self.raw_mut()),
            None => walk.scatter_on_cpu::<T>(values.raw(), self.raw_mut()),
        }
    }
}

/// Checks the indices, and returns the shape of what they pick.
fn picked_shape(shape: &[usize], axis: usize, indices: &ArrayRef<u32>, device: &Device) -> Result<Vec<usize>> {
    let len = check_axis(shape, axis)?;
    let mirror = indices.raw().mirror();
    let layout = indices.raw().layout();
    // Only a GPU, whose kernels also clamp, relies on an earlier look: a lent buffer may have changed since.
    let greatest = match mirror.known_greatest(layout) {
        Some(known) if device.as_gpu().is_some() => Some(known),
        _ if device.as_gpu().is_none() || mirror.is_on_host() || indices.is_empty() => indices.host()?.iter().max(),
        _ => Some(indices.max(..).item()?),
    };
    greatest.inspect(|&greatest| mirror.remember_greatest(layout, greatest));
    match greatest.filter(|&index| index as usize >= len) {
        Some(index) => Err(Error::OutOfRange { index: index.into(), axis, len }),
        None => Ok([&shape[..axis], indices.shape(), &shape[axis + 1..]].concat()),
    }
}

/// Visits each picked element.
struct Walk<'a> {
    indices: &'a RawRef,
    /// The length and stride of the axis that is indexed.
    len: usize,
    step: isize,
    /// With the strides of the three arrays, and of the row-major rank of the index.
    loops: Vec<Loop>,
}

impl<'a> Walk<'a> {
    fn new(whole: &RawRef, axis: usize, indices: &'a RawRef, picked: &RawRef) -> Result<Self> {
        let (own, others) = (whole.layout().strides(), vec![0; whole.shape().len()]);
        let spliced = |outer: &[isize], inner: &[isize]| [&outer[..axis], inner, &outer[axis + 1..]].concat();
        let ranks = Layout::packed(indices.shape(), Order::RowMajor)?;
        let strides = [
            &spliced(own, &vec![0; indices.shape().len()])[..],
            &spliced(&others, indices.layout().strides()),
            picked.layout().strides(),
            &spliced(&others, ranks.strides()),
        ];
        let loops = merged_loops(picked.shape(), &strides, picked.layout().fastest_first());
        Ok(Self { indices, len: whole.shape()[axis], step: own[axis], loops })
    }

    fn gather_on_cpu<T: Element>(&self, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
        let (whole, indices) = (SharedPointer::<T>::to_read(whole)?, SharedPointer::<u32>::to_read(self.indices)?);
        let picked = SharedPointer::<T>::to_overwrite(picked)?;
        // SAFETY: the loops are those of the arrays, the indices have been checked, and each visit writes its own element.
        walk_in_parallel(&self.loops, 2, |[line, index, place]| unsafe {
            *picked.offset(place).get() = *whole.offset(line + *indices.offset(index).get() as isize * self.step).get();
        });
        Ok(())
    }

    fn scatter_on_cpu<T: Element>(&self, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
        let mut table = NDArray::<u64>::zeros(self.len)?;
        let winners = table.host_mut()?.storage();
        self.indices.typed::<u32>().host()?.iter().zip(0..).for_each(|(index, rank)| winners[index as usize] = rank);
        let (picked, indices) = (SharedPointer::<T>::to_read(picked)?, SharedPointer::<u32>::to_read(self.indices)?);
        let whole = SharedPointer::<T>::to_modify(whole)?;
        // SAFETY: as for gathering, and only one winner writes each element.
        walk_in_parallel(&self.loops, 2, |[line, index, place, rank]| unsafe {
            let index = *indices.offset(index).get();
            if winners[index as usize] == rank as u64 {
                *whole.offset(line + index as isize * self.step).get() = *picked.offset(place).get();
            }
        });
        Ok(())
    }

    fn start_kernel<'k>(&self, device: &'k Device, gpu: &'k Gpu) -> Result<KernelBuilder<'k>> {
        let mut kernel = KernelBuilder::new(device, gpu);
        kernel.input("indices", self.indices)?;
        kernel.parameters.count("len", self.len)?;
        kernel.parameters.named("step", self.step as u32);
        Ok(kernel)
    }

    fn gather_on_gpu(&self, device: &Device, gpu: &Gpu, whole: &RawRef, picked: &mut RawRef) -> Result<()> {
        whole.dtype().wgsl()?;
        let mut kernel = self.start_kernel(device, gpu)?;
        kernel.input("whole", whole)?;
        kernel.output(picked)?;
        let recipe = Visit { task: Task::Gather, loops: kernel.parameters.loops(&self.loops, 4) };
        kernel.finish_for_each(recipe, picked.layout().len(), WORK_PER_ELEMENT)?.write(picked)
    }

    fn scatter_on_gpu(&self, device: &Device, gpu: &Gpu, picked: &RawRef, whole: &mut RawRef) -> Result<()> {
        whole.dtype().wgsl()?;
        let mut winners = NDArray::<u32>::zeros(self.len)?;
        let shape = self.indices.shape();
        let ranks = Layout::packed(shape, Order::RowMajor)?;
        let still = vec![0; shape.len()];
        let strides = [&still, self.indices.layout().strides(), &still, ranks.strides()];
        let loops = merged_loops(shape, &strides, ranks.fastest_first());
        let mut election = self.start_kernel(device, gpu)?;
        election.array("winners", winners.raw_mut(), Access::Atomic("atomicMax"), Coverage::Keep)?;
        let recipe = Visit { task: Task::Elect, loops: election.parameters.loops(&loops, 4) };
        election.finish_for_each(recipe, ranks.len(), WORK_PER_ELEMENT)?.write(winners.raw_mut())?;

        let mut kernel = self.start_kernel(device, gpu)?;
        kernel.input("winners", winners.raw())?;
        kernel.input("picked", picked)?;
        kernel.array("whole", whole, Access::Write, Coverage::Keep)?;
        let recipe = Visit { task: Task::Scatter, loops: kernel.parameters.loops(&self.loops, 4) };
        kernel.finish_for_each(recipe, picked.layout().len(), WORK_PER_ELEMENT)?.write(whole)
    }
}

/// A kernel that visits each index.
#[derive(PartialEq, Eq, Hash)]
struct Visit {
    task: Task,
    loops: LoopNest,
}

#[derive(PartialEq, Eq, Hash)]
enum Task {
    Gather,
    /// Finds which of equal indices comes last.
    Elect,
    Scatter,
}

impl Recipe for Visit {
    fn label(&self) -> &'static str {
        match self.task {
            Task::Gather => "gather",
            Task::Elect => "scatter election",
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
            Task::Elect => "update_winners(chosen, rank);",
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
