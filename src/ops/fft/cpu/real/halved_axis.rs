//! The transform between real lines and their half spectra, along one axis.

use pulp::Arch;

use super::by_line::RealByLine;
use super::tiled::RealTiled;
use crate::Complex;
use crate::layout::{Loop, loop_count};
use crate::ops::fft::cpu::axis::Bundles;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::tile;
use crate::ops::fft::cpu::vector::Precision;
use crate::ops::fft::problem::{RealDirection, RealProblem};
use crate::ops::pointer::SharedPointer;

/// The plan of the transforms of all lines along the halved axis, in one direction.
pub(super) struct HalvedAxis<F> {
    direction: RealDirection,
    /// The distance between a line's elements, in the real array and in the spectrum.
    steps: [isize; 2],
    /// The loops over the lines, with the strides of the real array and of the spectrum.
    lines: Vec<Loop>,
    bundles: Bundles,
    engine: Engine<F>,
}

/// What transforms a bundle.
enum Engine<F> {
    Tiled(RealTiled<F>),
    ByLine(RealByLine<F>),
}

impl<F: Precision> HalvedAxis<F> {
    pub fn new(arch: Arch, problem: &RealProblem, steps: [isize; 2], lines: Vec<Loop>) -> Self {
        let RealProblem { direction, variant, .. } = *problem;
        let len = problem.shape[problem.halved_axis];
        let line_count = loop_count(&lines);
        let engine = match RealTiled::new(arch, len, line_count, direction, variant) {
            Some(tiled) => Engine::Tiled(tiled),
            None => Engine::ByLine(RealByLine::new(arch, len, steps, direction, variant)),
        };
        let (width, scratch_len) = match &engine {
            Engine::Tiled(tiled) => (tile::width::<F>(), tiled.scratch_len()),
            Engine::ByLine(by_line) => (1, by_line.scratch_len()),
        };
        Self { direction, steps, lines, bundles: Bundles { line_count, len: len / 2 + 1, width, scratch_len }, engine }
    }

    /// Transforms every line of one array into the other, and multiplies by `scale`.
    ///
    /// # Safety
    /// The two arrays have this plan's layouts and are apart, and nothing else uses the one that is written.
    pub unsafe fn run(&self, real: SharedPointer<F>, spectrum: SharedPointer<Complex<F>>, scale: F) {
        self.bundles.for_each(|numbers, scratch| {
            let real = Lines::find(real, &self.lines, 0, numbers.clone(), self.steps[0]);
            let spectrum = Lines::find(spectrum, &self.lines, 1, numbers, self.steps[1]);
            // SAFETY: the caller's promise, and each line is in one bundle only.
            unsafe {
                match (&self.engine, self.direction) {
                    (Engine::Tiled(tiled), RealDirection::ToSpectrum) => {
                        tiled.write_spectrum(&real, &spectrum, scale, scratch)
                    }
                    (Engine::Tiled(tiled), RealDirection::ToReal) => tiled.write_real(&real, &spectrum, scale, scratch),
                    (Engine::ByLine(plan), RealDirection::ToSpectrum) => {
                        plan.write_spectrum(&real, &spectrum, scale, scratch)
                    }
                    (Engine::ByLine(plan), RealDirection::ToReal) => plan.write_real(&real, &spectrum, scale, scratch),
                }
            }
        });
    }
}
