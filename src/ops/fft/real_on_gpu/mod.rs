//! Real FFTs on a GPU, as a complex transform of half the size and one more kernel.
//!
//! Along one transformed axis of even length, the *paired axis*, neighbouring real numbers become the two parts of a
//! complex one. Mostly they lie so in memory already. The spectrum of these *pairs* holds those of the even and of the odd
//! samples, *tangled* together, and `kernels` goes between it and the half spectrum.
//!
//! If all lengths are odd, the halved axis gets a whole complex transform, and the others one of half the size.

mod kernels;

use self::kernels::Kernels;
use super::problem::{Operands, Problem, RealDirection, RealProblem};
use super::run_in_place;
use crate::array::{RawArray, RawRef};
use crate::device::Gpu;
use crate::layout::Layout;
use crate::{Complex32, DType, Device, NDArray, Result};

/// Transforms `input` into `output`, and multiplies by `scale`.
pub(super) fn run(
    device: &Device,
    gpu: &Gpu,
    problem: &RealProblem,
    scale: f64,
    input: &RawRef,
    output: &mut RawRef,
) -> Result<()> {
    let mut axes = problem.other_axes.clone();
    axes.push(problem.halved_axis);
    let even_axes = axes.iter().copied().filter(|&axis| problem.shape[axis].is_multiple_of(2));
    let paired_axis = even_axes.min_by_key(|&axis| problem.real_strides[axis].unsigned_abs());

    let transform = Transform { device, kernels: Kernels { device, gpu, problem }, problem, axes, scale };
    match (problem.direction, paired_axis) {
        (RealDirection::ToSpectrum, Some(axis)) => transform.pairs_to_spectrum(axis, input, output),
        (RealDirection::ToReal, Some(axis)) => transform.pairs_to_real(axis, input, output),
        (RealDirection::ToSpectrum, None) => transform.odd_to_spectrum(input, output),
        (RealDirection::ToReal, None) => transform.odd_to_real(input, output),
    }
}

/// One real transform. Whichever of its steps comes first does the scaling, which keeps large values from overflowing.
struct Transform<'a> {
    device: &'a Device,
    kernels: Kernels<'a>,
    problem: &'a RealProblem,
    /// All transformed axes.
    axes: Vec<usize>,
    scale: f64,
}

impl Transform<'_> {
    fn pairs_to_spectrum(&self, paired_axis: usize, real: &RawRef, spectrum: &mut RawRef) -> Result<()> {
        let variant = self.problem.variant;
        let mut pairs = self.new_pairs(real, paired_axis)?;
        let direct = strides_as_pairs(real, paired_axis)
            .and_then(|strides| Problem::new(pairs.shape(), [&strides, pairs.layout().strides()], &self.axes));
        if let Some(problem) = direct {
            let input = real.view().relayout(with_offset_in_pairs)?;
            super::run(problem, variant, self.scale, Operands { separate_input: Some(&input), output: &mut pairs })?;
        } else {
            self.kernels.pack(paired_axis, self.scale, real, &mut pairs)?;
            run_in_place(&mut pairs, &self.axes, variant, 1.0)?;
        }
        self.kernels.untangle(paired_axis, &pairs, spectrum)
    }

    fn pairs_to_real(&self, paired_axis: usize, spectrum: &RawRef, real: &mut RawRef) -> Result<()> {
        let variant = self.problem.variant;
        let mut pairs = self.new_pairs(real, paired_axis)?;
        self.kernels.tangle(paired_axis, self.scale, spectrum, &mut pairs)?;

        let direct = strides_as_pairs(real, paired_axis)
            .and_then(|strides| Problem::new(pairs.shape(), [pairs.layout().strides(), &strides], &self.axes));
        if let Some(problem) = direct {
            let mut output = real.view_mut().relayout(with_offset_in_pairs)?;
            return super::run(problem, variant, 1.0, Operands { separate_input: Some(&pairs), output: &mut output });
        }
        run_in_place(&mut pairs, &self.axes, variant, 1.0)?;
        self.kernels.unpack(paired_axis, &pairs, real)
    }

    fn odd_to_spectrum(&self, real: &RawRef, spectrum: &mut RawRef) -> Result<()> {
        let RealProblem { halved_axis, other_axes, variant, .. } = self.problem;
        let mut whole = NDArray::<Complex32>::from_raw(self.new_array(real, real.shape())?);
        whole.assign((real.typed::<f32>() * self.scale as f32).cast::<Complex32>())?;
        run_in_place(whole.raw_mut(), &[*halved_axis], *variant, 1.0)?;

        let half = whole.view().corner(spectrum.shape())?;
        match Problem::new(half.shape(), [half.strides(), spectrum.layout().strides()], other_axes) {
            Some(problem) => {
                super::run(problem, *variant, 1.0, Operands { separate_input: Some(half.raw()), output: spectrum })
            }
            None => spectrum.typed_mut::<Complex32>().assign(half),
        }
    }

    fn odd_to_real(&self, spectrum: &RawRef, real: &mut RawRef) -> Result<()> {
        let RealProblem { halved_axis, other_axes, variant, .. } = self.problem;
        let mut whole = self.new_array(real, real.shape())?;
        let mut half = self.new_array(real, spectrum.shape())?;
        match Problem::new(half.shape(), [spectrum.layout().strides(), half.layout().strides()], other_axes) {
            Some(problem) => {
                let operands = Operands { separate_input: Some(spectrum), output: &mut half };
                super::run(problem, *variant, self.scale, operands)?;
                self.kernels.mirror(1.0, &half, &mut whole)?;
            }
            None => self.kernels.mirror(self.scale, spectrum, &mut whole)?,
        }

        run_in_place(&mut whole, &[*halved_axis], *variant, 1.0)?;
        real.typed_mut::<f32>().assign(whole.typed::<Complex32>().real())
    }

    /// Room for the pairs of `real`.
    fn new_pairs(&self, real: &RawRef, paired_axis: usize) -> Result<RawArray> {
        let mut shape = real.shape().to_vec();
        shape[paired_axis] /= 2;
        self.new_array(real, &shape)
    }

    /// A complex array of `shape` with the memory order of `real`. It takes no memory until it is written.
    fn new_array(&self, real: &RawRef, shape: &[usize]) -> Result<RawArray> {
        RawArray::zeros(DType::C32, real.layout().packed_like(shape)?, Some(self.device.clone()))
    }
}

/// The strides of the pairs of `real` in its own buffer, if each pair lies there as a complex number would.
fn strides_as_pairs(real: &RawRef, paired_axis: usize) -> Option<Vec<isize>> {
    let layout = real.layout();
    let mut strides = Vec::new();
    for (axis, (&len, &stride)) in layout.shape().iter().zip(layout.strides()).enumerate() {
        strides.push(match stride {
            1 if axis == paired_axis => 1,
            _ if len == 1 => 0,
            0.. if axis != paired_axis && stride % 2 == 0 => stride / 2,
            _ => return None,
        });
    }
    layout.offset().is_multiple_of(2).then_some(strides)
}

/// Makes a real array stand for its pairs in the launch of a complex transform.
///
/// That launch binds each operand's buffer as complex numbers, and has the strides from its [`Problem`]. Of the layout it
/// takes only the offset, and whether all of the storage is covered.
fn with_offset_in_pairs(layout: Layout) -> Result<Layout> {
    Layout::new(layout.shape().to_vec(), layout.strides().to_vec(), layout.offset() / 2)
}
