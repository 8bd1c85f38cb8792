//! Gridding on a GPU, from samples sorted by cell.
//!
//! To interpolate, a thread takes one sample and sums the cells around it. To spread, a thread takes one cell and sums
//! the samples that reach it, so no atomics are needed. Where too many do, the rest are cut into *shares* for further
//! threads, in one or more *rounds*.

mod kernels;
mod shares;

use std::sync::Arc;

use self::kernels::{GriddingKernel, MergeKernel};
use self::shares::SAMPLES_PER_THREAD;
use super::locations::{Locations, Sorted};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Gpu, GpuBuffer, WORK_PER_BYTE};
use crate::ops::kernel_builder::{KernelBuilder, Prepared};
use crate::{Complex32, DType, Device, Result};

/// The work of joining one sample of one image to one cell.
const WORK_PER_TAP: u64 = 8 + size_of::<Complex32>() as u64 * WORK_PER_BYTE;

/// A trajectory on one device.
pub(super) struct Tables {
    /// The numbers of the samples, sorted by the cell at which their window starts.
    order: Arc<GpuBuffer>,
    /// Where in that order each cell's samples start.
    starts: Arc<GpuBuffer>,
    /// Four words for each sorted sample: the number of its cell, and its place within that along each axis.
    samples: Arc<GpuBuffer>,
    /// The coefficients of the three windows, one after another.
    polynomials: Arc<GpuBuffer>,
    /// Each round's shares, and then its cells.
    shares: Arc<GpuBuffer>,
    rounds: Vec<RoundInTable>,
}

/// Where one round's shares and cells are in [`Tables::shares`].
struct RoundInTable {
    shares_start: usize,
    share_count: usize,
    cells_start: usize,
    cell_count: usize,
}

impl Tables {
    pub fn new(gpu: &Gpu, locations: &Locations) -> Result<Self> {
        let grid = locations.windows.each_ref().map(|window| window.grid_len);
        let number = |cell: [u32; 3]| (cell[0] as usize * grid[1] + cell[1] as usize) * grid[2] + cell[2] as usize;
        let Sorted { order, starts } = locations.sorted(grid.iter().product(), number);
        let mut samples = Vec::with_capacity(4 * order.len());
        for &sample in &order {
            samples.push(number(locations.cells[sample as usize]) as u32);
            samples.extend(locations.places[sample as usize].map(f32::to_bits));
        }
        let polynomials: Vec<f32> =
            locations.windows.iter().flat_map(|window| window.polynomials.as_flattened()).copied().collect();

        let counts = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let mut shares: Vec<u32> = Vec::new();
        let mut rounds = Vec::new();
        for round in shares::rounds(&shares::reaching_counts(&locations.windows, counts)) {
            let shares_start = shares.len();
            shares.extend(round.shares.as_flattened());
            let cells_start = shares.len();
            shares.extend(round.cells.as_flattened());
            let share_count = round.shares.len();
            rounds.push(RoundInTable { shares_start, share_count, cells_start, cell_count: round.cells.len() });
        }
        Ok(Self {
            order: gpu.table(&order)?.into(),
            starts: gpu.table(&starts)?.into(),
            samples: gpu.table(&samples)?.into(),
            polynomials: gpu.table(&polynomials)?.into(),
            shares: gpu.table(&shares)?.into(),
            rounds,
        })
    }
}

/// One launch, between a grid and the values of the samples.
pub(super) struct Launch<'a> {
    pub device: &'a Device,
    pub gpu: &'a Gpu,
    pub locations: &'a Locations,
    pub tables: &'a Tables,
    /// The number of images that are gridded together, which is the length of the last axis of the grid and of the
    /// values.
    pub members: usize,
}

impl<'a> Launch<'a> {
    pub fn interpolate(&self, grid: &RawRef, values: &mut RawRef) -> Result<()> {
        let mut kernel = self.kernel_reading(grid, 0)?;
        kernel.output(values)?;
        self.finish(kernel, "interpolate", self.locations.sample_count(), self.taps())?.write(values)
    }

    pub fn spread(&self, values: &RawRef, grid: &mut RawRef) -> Result<()> {
        let cells = grid.layout().len() / self.members;
        let mean_samples = (self.locations.sample_count() * self.taps()).div_ceil(cells);
        let mut kernel = self.kernel_reading(values, 0)?;
        kernel.output(grid)?;
        let mut launches = self.finish(kernel, "spread", cells, mean_samples.min(SAMPLES_PER_THREAD as usize))?;

        if let Some(most_shares) = self.tables.rounds.iter().map(|round| round.share_count).max() {
            let sums = Arc::new(self.gpu.allocate((most_shares * self.members * size_of::<Complex32>()) as u64)?);
            for round in &self.tables.rounds {
                launches = self.sum_shares(round, values, &sums)?.after(Some(launches));
                launches = self.merge(round, &sums, grid)?.after(Some(launches));
            }
        }
        launches.write(grid)
    }

    /// The launch that sums the samples of each share of `round` into `sums`.
    fn sum_shares(&self, round: &RoundInTable, values: &RawRef, sums: &Arc<GpuBuffer>) -> Result<Prepared<'a>> {
        let mut kernel = self.kernel_reading(values, round.shares_start)?;
        kernel.bind(DType::C32.binding("output", Access::Write)?, sums.clone());
        self.finish(kernel, "spread_share", round.share_count, SAMPLES_PER_THREAD as usize)
    }

    /// The launch that adds the `sums` of a round's shares to their cells.
    fn merge(&self, round: &RoundInTable, sums: &Arc<GpuBuffer>, grid: &mut RawRef) -> Result<Prepared<'a>> {
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        kernel.bind(DType::U32.binding("shares", Access::Read)?, self.tables.shares.clone());
        kernel.bind(DType::C32.binding("sums", Access::Read)?, sums.clone());
        // The first launch of this operation replaces all of the grid.
        kernel.writable_array("grid", grid, Access::Write, Coverage::Replace)?;
        kernel.parameters.count("cells_start", round.cells_start)?;
        kernel.parameters.count("batch", self.members)?;
        let work = WORK_PER_TAP * round.share_count.div_ceil(round.cell_count) as u64;
        kernel.finish_for_each(MergeKernel, round.cell_count * self.members, work)
    }

    /// Starts a kernel that reads `input` and the tables.
    fn kernel_reading(&self, input: &RawRef, shares_start: usize) -> Result<KernelBuilder<'a>> {
        let Tables { order, starts, samples, polynomials, shares, .. } = self.tables;
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        kernel.input("input", input)?;
        for (name, table) in [("order", order), ("starts", starts), ("samples", samples), ("shares", shares)] {
            kernel.bind(DType::U32.binding(name, Access::Read)?, table.clone());
        }
        kernel.bind(DType::F32.binding("polynomials", Access::Read)?, polynomials.clone());
        kernel.parameters.count("shares_start", shares_start)?;
        Ok(kernel)
    }

    /// Runs `entry` for each of `count` samples, cells or shares, which has about `taps` terms.
    fn finish(
        &self,
        kernel: KernelBuilder<'a>,
        entry: &'static str,
        count: usize,
        taps: usize,
    ) -> Result<Prepared<'a>> {
        let recipe = GriddingKernel::new(entry, &self.locations.windows, self.members);
        let chunks = recipe.chunks();
        kernel.finish_for_each(recipe, count * chunks, WORK_PER_TAP * (taps * self.members.div_ceil(chunks)) as u64)
    }

    /// The cells that one sample touches.
    fn taps(&self) -> usize {
        self.locations.windows.iter().map(|window| window.taps).product()
    }
}
