//! A scan's encoding operator `M F S`, with the scan's own axes.
//!
//! `S` multiplies an image by the coil maps, `F` is the Fourier transform, and `M` keeps the samples that were taken.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use std::sync::{Arc, OnceLock};

use crate::layout::Block;
use crate::linop::{Linop, Operator};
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
            let model = model_of(&batch)?;
            parts.push(Part { block, adjoint: model.adjoint(), normal: OnceLock::new(), model });
        }

        // A NUFFT's norm takes a power iteration, which is left to the solver that wants it.
        let mut norm_bound = None;
        if self.axes.is_cartesian() {
            let mut greatest_square: f32 = 0.0;
            for part in &parts {
                greatest_square = greatest_square.max(part.model.squared_norm(&self.working_device())?);
            }
            norm_bound = Some(greatest_square.sqrt());
        }

        let parts: Arc<[Part]> = parts.into();
        let images = Side { axes: image.axes, shape: image.shape, axes_in_batch: &IMAGE_AXES };
        let data =
            Side { axes: self.axes.clone(), shape: self.kspace.shape().to_vec(), axes_in_batch: data_axes(&self.axes) };
        let normal = Linop::new(NormalForm { parts: parts.clone(), images: images.clone() });
        Linop::new(Encoding { parts, images, data, norm_bound }).with_normal(normal)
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

/// The encoding operator on arrays with a scan's axes, made of one for each batch of its pieces.
struct Encoding<'a> {
    parts: Arc<[Part<'a>]>,
    images: Side,
    data: Side,
    norm_bound: Option<f32>,
}

/// The normal form `Aᴴ A` of the encoding operator `A`, from images to images.
struct NormalForm<'a> {
    parts: Arc<[Part<'a>]>,
    images: Side,
}

/// The operators for the pieces that `block` covers, on arrays with a batch's axes.
struct Part<'a> {
    block: Block,
    model: Linop<'a>,
    adjoint: Linop<'a>,
    /// The normal form, which is built when it is first applied, since that takes a NUFFT of twice the size.
    normal: OnceLock<Linop<'a>>,
}

impl Operator for Encoding<'_> {
    fn name(&self) -> &str {
        "encoding"
    }

    fn input_shape(&self) -> &[usize] {
        &self.images.shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.data.shape
    }

    fn forward(&self, image: &ArrayRef<Complex32>, kspace: &mut ArrayRef<Complex32>) -> Result<()> {
        for Part { block, model, .. } in self.parts.iter() {
            model.apply_into(&self.images.part(image, block)?, &mut self.data.part_mut(kspace, block)?)?;
        }
        Ok(())
    }

    fn adjoint(&self, kspace: &ArrayRef<Complex32>, image: &mut ArrayRef<Complex32>) -> Result<()> {
        for Part { block, adjoint, .. } in self.parts.iter() {
            adjoint.apply_into(&self.data.part(kspace, block)?, &mut self.images.part_mut(image, block)?)?;
        }
        Ok(())
    }

    fn norm_bound(&self) -> Option<f32> {
        self.norm_bound
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}

impl Operator for NormalForm<'_> {
    fn name(&self) -> &str {
        "normal form of encoding"
    }

    fn input_shape(&self) -> &[usize] {
        &self.images.shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.images.shape
    }

    fn forward(&self, image: &ArrayRef<Complex32>, result: &mut ArrayRef<Complex32>) -> Result<()> {
        for Part { block, model, normal, .. } in self.parts.iter() {
            let normal = match normal.get() {
                Some(normal) => normal,
                None => {
                    let built = model.normal()?;
                    normal.get_or_init(|| built)
                }
            };
            normal.apply_into(&self.images.part(image, block)?, &mut self.images.part_mut(result, block)?)?;
        }
        Ok(())
    }

    /// A normal form is its own adjoint.
    fn adjoint(&self, image: &ArrayRef<Complex32>, result: &mut ArrayRef<Complex32>) -> Result<()> {
        self.forward(image, result)
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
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
