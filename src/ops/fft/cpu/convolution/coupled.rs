//! Convolves one *group* of a convolution that has a matrix at each frequency.
//!
//! Each of the coupled images, or *members*, has passes and a workspace of its own. They meet on the last axis, where one line of each is
//! transformed, mixed with the others' while all are in cache, and transformed back.

use pulp::{Simd, WithSimd};

use super::line::{Buffers, Direction};
use super::passes::GroupPasses;
use super::plan::Plan;
use super::rows::{Row, vectors, vectors_mut, vectors_per_row};
use crate::Complex32;
use crate::ops::fft::coupling::Element;
use crate::ops::scratch::with_scratch;

/// The narrowest instruction set has this many vectors in a row.
const MOST_VECTORS_PER_ROW: usize = 4;

/// The passes of all the members of one group.
pub(super) struct Members<'a> {
    pub plan: &'a Plan,
    pub passes: Vec<GroupPasses<'a>>,
}

impl Members<'_> {
    /// Convolves the group from the input to the output.
    pub fn convolve(&self) {
        let rounds = 0..self.plan.packing.rounds;
        let first = &self.passes[0];
        if self.plan.axes.len() == 1 {
            first.visit_in_turn(rounds, &|round, buffers| self.filter(round, 0, None, buffers));
            return;
        }
        for round in rounds {
            for member in &self.passes {
                member.towards_last_axis(round);
            }
            first.pass(self.plan.axes.len() - 1, &|line, in_plane, buffers| {
                self.filter(round, line, Some(first.row_number(in_plane)), buffers);
            });
            for member in &self.passes {
                member.back_from_last_axis(round);
            }
        }
    }

    /// Transforms `line` of each member along the last axis, mixes them, and transforms them back. The lines start at `start_in_plane` of
    /// the members' planes. With a single axis there are no planes, and they are the coil images of `round`.
    fn filter(&self, round: usize, line: usize, start_in_plane: Option<isize>, buffers: &mut Buffers) {
        let axis = &self.plan.axes[self.plan.axes.len() - 1];
        let weights = self.passes[0].weights_of(line);
        // The extra row keeps the members' spectra in different sets of the cache.
        let spacing = axis.padded_len + 1;
        with_scratch(self.passes.len() * spacing, |spectra: &mut [Row]| {
            for (member, spectrum) in self.passes.iter().zip(spectra.chunks_exact_mut(spacing)) {
                let mut own = Buffers { line: spectrum, tile: buffers.tile };
                let in_plane = start_in_plane.map(|row| member.row_of_plane(row));
                if in_plane.is_none() {
                    member.apply_maps(round, line, &mut own);
                }
                // SAFETY: the lines of one pass lie apart, and every member's plane has the same layout.
                unsafe { axis.transform(Direction::Forward, in_plane, None, &mut own, None) };
            }

            for (member, elements) in self.passes.iter().zip(self.plan.elements.chunks_exact(self.passes.len())) {
                let mixed = &mut buffers.line[..axis.padded_len];
                self.plan.arch.dispatch(Mix { mixed, spectra, weights, elements });
                let in_plane = start_in_plane.map(|row| member.row_of_plane(row));
                // SAFETY: the lines of one pass lie apart, and every member's plane has the same layout.
                unsafe { axis.transform(Direction::Inverse, None, in_plane, buffers, None) };
                if in_plane.is_none() {
                    member.apply_maps_adjoint(round, line, buffers);
                }
            }
        });
    }
}

/// Makes one member's line: at each frequency, one row of the matrix times the spectra of all the members.
struct Mix<'a> {
    mixed: &'a mut [Row],
    /// The spectrum of each member in turn.
    spectra: &'a [Row],
    /// The entries of the matrix of each frequency in turn.
    weights: &'a [f32],
    /// Where the elements of the member's row are among those entries.
    elements: &'a [Element],
}

impl WithSimd for Mix<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = vectors_per_row::<S>();
        let spacing = width * self.spectra.len() / self.elements.len();
        let matrices = self.weights.chunks_exact(self.weights.len() / self.mixed.len());
        let spectra = vectors::<S>(self.spectra);
        for (frequency, (mixed, entries)) in
            vectors_mut::<S>(self.mixed).chunks_exact_mut(width).zip(matrices).enumerate()
        {
            let mut sums = [simd.splat_c32s(Complex32::ZERO); MOST_VECTORS_PER_ROW];
            for (member, element) in self.elements.iter().enumerate() {
                let values = &spectra[member * spacing + frequency * width..][..width];
                let real = entries[element.real];
                for part in 0..width {
                    sums[part] = if element.sign == 0.0 {
                        real_times_plus(simd, real, values[part], sums[part])
                    } else {
                        let factor = Complex32::new(real, element.sign * entries[element.imaginary]);
                        simd.mul_add_e_c32s(simd.splat_c32s(factor), values[part], sums[part])
                    };
                }
            }
            mixed.copy_from_slice(&sums[..width]);
        }
    }
}

/// `factor · values + sums`, which takes half the work of a complex factor.
#[inline(always)]
fn real_times_plus<S: Simd>(simd: S, factor: f32, values: S::c32s, sums: S::c32s) -> S::c32s {
    bytemuck::cast(simd.mul_add_e_f32s(simd.splat_f32s(factor), bytemuck::cast(values), bytemuck::cast(sums)))
}
