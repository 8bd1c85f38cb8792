//! The plan of a convolution on the CPU: the FFTs of each axis, the packed constants, and the size of the working
//! memory.

use pulp::Arch;

use super::line::LinePlan;
use super::packing::Packing;
use super::rows::LANES;
use crate::Result;
use crate::array::RawRef;
use crate::layout::Loop;
use crate::ops::fft::convolution_problem::Problem;
use crate::ops::fft::coupling::Element;

/// The rows in a thread's share, below which handing it over costs more than it saves.
pub(super) const SMALLEST_TASK: usize = 1 << 12;

pub(super) struct Plan {
    pub arch: Arch,
    pub problem: Problem,
    pub packing: Packing,
    /// The FFTs along each transformed axis.
    pub axes: Vec<LinePlan>,
    /// The loops over an image's lines along the first axis.
    pub lines: Vec<Loop>,
    /// The rows of the plane, which holds coil images between the passes along different axes. One axis needs none.
    pub plane_rows: usize,
    /// Where each element of a coupled convolution's matrices is among their entries, row by row.
    pub elements: Vec<Element>,
}

impl Plan {
    /// Plans `problem`, or gives `None` if it does not suit tiles.
    pub fn new(problem: Problem, maps: &RawRef, weights: &RawRef) -> Result<Option<Self>> {
        let arch = Arch::new();
        if matches!(arch, Arch::Scalar) {
            return Ok(None);
        }

        let mut axes = Vec::new();
        let mut step = 1;
        for axis in &problem.axes {
            let Some(plan) = LinePlan::new(arch, axis.along.len, axis.padded_len, step) else { return Ok(None) };
            axes.push(plan);
            // An odd step keeps a line's rows in different sets of the cache.
            step = (step * axis.padded_len) | 1;
        }
        let last = &axes[axes.len() - 1];
        let plane_rows = if axes.len() > 1 { last.step * last.len } else { 0 };
        // A tile's offsets have 32 bits, and count scalars.
        if last.step * last.padded_len * 2 * LANES > i32::MAX as usize {
            return Ok(None);
        }

        let Some(packing) = Packing::new(&problem, maps, weights)? else { return Ok(None) };
        let lines = problem.lines_along_first_axis();
        let mut elements = Vec::new();
        if let Some(coupled) = &problem.coupled {
            for row in 0..problem.members() {
                elements.extend((0..problem.members()).map(|column| coupled.coupling.element(row, column)));
            }
        }
        Ok(Some(Self { arch, problem, packing, axes, lines, plane_rows, elements }))
    }

    /// The elements that a group's images have at one pixel: one for each lane, or just one if the lanes are coils.
    pub fn image_width(&self) -> usize {
        if self.packing.across.is_some() { LANES } else { 1 }
    }

    /// The elements of a group's images along one line, for all sets.
    pub fn image_line_len(&self) -> usize {
        self.problem.sets.len * self.axes[0].len * self.image_width()
    }

    /// The loops over the plane's lines along `axis`, when the axes before it have been transformed and those after it
    /// have not.
    pub fn lines_of_plane(&self, axis: usize) -> Vec<Loop> {
        let mut lines = Vec::new();
        for (other, plan) in self.axes.iter().enumerate() {
            if other != axis {
                let len = if other < axis { plan.padded_len } else { plan.len };
                lines.push(Loop { len, strides: vec![plan.step as isize] });
            }
        }
        lines
    }
}
