//! A scan's encoding operator `M F S`, with the scan's own axes.

use crate::layout::Block;
use crate::linop::Linop;
use crate::mri::pieces::batch::{Batch, IMAGE_AXES, SETS, batch_names, data_axes};
use crate::mri::pieces::division::{Division, LONGEST_BATCH};
use crate::mri::{Acquisition, Axis, AxisNames};
use crate::{ArrayRef, Complex32, Error, Result, View, ViewMut};

impl Acquisition {
    /// The operator `M F S` from an image to this scan's k-space: the coil maps, the FFT or the NUFFT along its trajectory, and its
    /// sampling pattern. It takes the [image's layout](Self::image_layout), and gives the k-space's shape.
    ///
    /// It is the operator that larmor's own methods use, with the same fast normal form.
    ///
    /// ```
    /// use larmor::mri::{Phantom, Sampling};
    /// use larmor::solve::LeastSquares;
    /// let phantom = Phantom::new(&[64, 48])?.sampling(Sampling::Regular(2)).simulate()?;
    /// let scan = phantom.acquisition.with_maps(phantom.maps)?;
    /// let image = LeastSquares::new(&scan.encoding()?, &scan.kspace)?.solve()?;
    /// assert!((&image - &phantom.truth).norm().item()? < 1e-3 * phantom.truth.norm().item()?);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the scan has several coils and no maps, or its arrays do not fit each other.
    pub fn encoding(&self) -> Result<Linop<'_>> {
        let image = self.image_layout()?;
        if self.maps.is_none() && self.len_of(Axis::Coil) > 1 {
            return Err(Error::invalid(
                "the encoding operator needs coil maps; `with_maps` gives a scan some, or in an algorithm `Context::with_maps`",
            ));
        }

        let mut parts = Vec::new();
        let mut division = Division::into_batches_of(self, &self.check()?, LONGEST_BATCH)?;
        while let Some((block, batch)) = division.next_batch()? {
            parts.push(Part { model: model_of(&batch)?, block });
        }
        let images = Side { axes: image.axes, shape: image.shape, axes_in_batch: &IMAGE_AXES };
        let data =
            Side { axes: self.axes.clone(), shape: self.kspace.shape().to_vec(), axes_in_batch: data_axes(&self.axes) };
        ByBatches { parts, input: images, output: data }.temporary(true)
    }
}

/// `M F S` for one batch, whose echo is where the scan has it.
fn model_of<'a>(batch: &Batch<'a>) -> Result<Linop<'a>> {
    let mut sampled = batch.sampled()?.copy()?;
    if !batch.rolled.is_empty() {
        sampled = sampled.ifftshift(&batch.rolled)?;
    }
    let model = (Linop::mask(batch.kspace.shape(), &sampled)? * batch.transform()?)?;
    let Some(maps) = &batch.maps else { return Ok(model) };
    model * Linop::coil_map_sets(&batch.image_shape(maps.shape()[SETS], 1), maps.clone(), SETS)?
}

/// An operator on arrays with a scan's axes, made of one for each batch of its pieces.
struct ByBatches<'a> {
    parts: Vec<Part<'a>>,
    input: Side,
    output: Side,
}

/// The operator for the pieces that `block` covers, on arrays with a batch's axes.
struct Part<'a> {
    model: Linop<'a>,
    block: Block,
}

/// What an operator takes or gives.
#[derive(Clone)]
struct Side {
    axes: AxisNames,
    shape: Vec<usize>,
    axes_in_batch: &'static [Axis],
}

impl Side {
    /// The pieces of `array` that `block` covers, with a batch's axes.
    fn part<'v>(&self, array: &'v ArrayRef<Complex32>, block: &Block) -> Result<View<'v, Complex32>> {
        let mut part = array.view();
        for (place, axis) in self.axes.independent().into_iter().enumerate() {
            part = part.slice(axis, block.range(place))?;
        }
        batch_names(&self.axes, block)?.arrange(part, self.axes_in_batch)
    }

    /// The pieces of `array` that `block` covers, with a batch's axes, for writing.
    fn part_mut<'v>(&self, array: &'v mut ArrayRef<Complex32>, block: &Block) -> Result<ViewMut<'v, Complex32>> {
        let mut part = array.view_mut();
        for (place, axis) in self.axes.independent().into_iter().enumerate() {
            part = part.slice(axis, block.range(place))?;
        }
        let (sequence, shape) = batch_names(&self.axes, block)?.arrangement(part.shape(), self.axes_in_batch)?;
        part.permute(&sequence)?.reshape(shape)
    }
}

impl<'a> ByBatches<'a> {
    fn temporary(self, with_normal: bool) -> Result<Linop<'a>> {
        let this = std::sync::Arc::new(self);
        let (a, b) = (this.clone(), this.clone());
        let op = Linop::custom(
            &this.input.shape,
            &this.output.shape,
            move |x, y| {
                for p in &a.parts {
                    p.model.apply_into(&a.input.part(x, &p.block)?, &mut a.output.part_mut(y, &p.block)?)?;
                }
                Ok(())
            },
            move |y, x| {
                for p in &b.parts {
                    p.model.adjoint().apply_into(&b.output.part(y, &p.block)?, &mut b.input.part_mut(x, &p.block)?)?;
                }
                Ok(())
            },
        );
        if !with_normal {
            return Ok(op);
        }
        let parts = this
            .parts
            .iter()
            .map(|p| Ok(Part { model: p.model.normal()?, block: p.block.clone() }))
            .collect::<Result<_>>()?;
        op.with_normal(ByBatches { parts, input: this.input.clone(), output: this.input.clone() }.temporary(false)?)
    }
}
