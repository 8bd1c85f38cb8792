//! Gridding on a GPU, from samples sorted by cell.

use super::gridding::Gridding;
use super::window::MOST_TAPS;
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Gpu};
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::wgsl::emit;
use crate::{Device, NDArray, Result};

/// The samples that a cell takes in one launch. Drivers may end longer loops early, and long sums lose precision.
const SAMPLES_PER_LAUNCH: usize = 1 << 12;

pub(super) struct Tables {
    order: NDArray<u32>,
    starts: NDArray<u32>,
    samples: NDArray<u32>,
    polynomials: NDArray<f32>,
    /// No cell is reached by more samples.
    most_samples: usize,
}

impl Tables {
    pub fn new(gridding: &Gridding) -> Result<Self> {
        let grid = gridding.windows.each_ref().map(|window| window.grid);
        let number = |cell: [u32; 3]| (cell[0] as usize * grid[1] + cell[1] as usize) * grid[2] + cell[2] as usize;
        let (order, starts) = gridding.sorted(grid.iter().product(), number);
        let words = |&sample: &u32| {
            let [first, second, third] = gridding.places[sample as usize].map(f32::to_bits);
            [number(gridding.cells[sample as usize]) as u32, first, second, third]
        };
        let samples = order.iter().flat_map(words).collect();
        let polynomials =
            gridding.windows.iter().flat_map(|window| window.polynomials.as_flattened()).copied().collect();
        let most_samples = most_samples(gridding, starts.windows(2).map(|pair| pair[1] - pair[0]).collect());
        fn table<T: crate::Element>(values: Vec<T>) -> Result<NDArray<T>> {
            NDArray::from_vec(values.len(), values)
        }
        Ok(Self {
            order: table(order)?,
            starts: table(starts)?,
            samples: table(samples)?,
            polynomials: table(polynomials)?,
            most_samples,
        })
    }
}

/// The greatest sum of `counts` over a window's cells.
fn most_samples(gridding: &Gridding, mut counts: Vec<u32>) -> usize {
    let mut stride = 1;
    for window in gridding.windows.iter().rev() {
        for plane in counts.chunks_exact_mut(window.grid * stride).filter(|_| window.taps > 1) {
            let before = plane.to_vec();
            for tap in 1..window.taps {
                let (wrapped, rest) = before.split_at(tap * stride);
                plane.iter_mut().zip(rest.iter().chain(wrapped)).for_each(|(sum, count)| *sum += count);
            }
        }
        stride *= window.grid;
    }
    counts.into_iter().max().unwrap_or(0) as usize
}

pub(super) fn run(
    device: &Device,
    gpu: &Gpu,
    gridding: &Gridding,
    tables: &Tables,
    grid: &RawArray,
    values: &RawArray,
    spreads: bool,
) -> Result<()> {
    let (input, output, name) = if spreads { (values, grid, "spread") } else { (grid, values, "interpolate") };
    for skipped in (0..if spreads { tables.most_samples.max(1) } else { 1 }).step_by(SAMPLES_PER_LAUNCH) {
        let mut kernel = KernelBuilder::new(device, gpu);
        let operands = [
            ("input", input),
            ("order", tables.order.raw()),
            ("starts", tables.starts.raw()),
            ("samples", tables.samples.raw()),
            ("polynomials", tables.polynomials.raw()),
        ];
        operands.into_iter().try_for_each(|(name, array)| kernel.input(name, array))?;
        kernel.array("output", output, Access::Write, if skipped == 0 { Coverage::Replace } else { Coverage::Keep })?;
        kernel.count("skipped", skipped)?;
        kernel.count("most", SAMPLES_PER_LAUNCH)?;
        let (code, [a, b, c]) = (&mut kernel.code, &*gridding.windows);
        emit!(
            code,
            "const GRID = vec3({}u, {}u, {}u);\nconst TAPS = vec3({}u, {}u, {}u);",
            a.grid,
            b.grid,
            c.grid,
            a.taps,
            b.taps,
            c.taps
        );
        emit!(code, "const BATCH = {}u;\nfn visit(index: u32) {{ {name}(index); }}", values.shape()[1]);
        let mut rows = 0;
        for (axis, window) in gridding.windows.iter().enumerate() {
            let coefficients = (rows..rows + window.polynomials.len())
                .map(|row| format!("load_polynomials({}u + tap)", row * MOST_TAPS));
            let horner = coefficients
                .reduce(|sum, coefficient| format!("({sum} * place + {coefficient})"))
                .filter(|_| window.grid > 1);
            emit!(
                code,
                "fn weight{axis}(tap: u32, place: f32) -> f32 {{ return {}; }}",
                horner.as_deref().unwrap_or("1.0")
            );
            rows += window.polynomials.len();
        }
        kernel
            .finish_for_each("gridding", &[include_str!("../../../shaders/gridding.wgsl")], output.layout.len())?
            .write(output)?;
    }
    Ok(())
}
