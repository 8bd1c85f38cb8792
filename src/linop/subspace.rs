//! Fast forms of `F S Φ`, where the matrix `Φ` takes a few coefficients to many frames, `S` is coil maps and `F` an FFT or a NUFFT.
//!
//! `Φ` commutes with the other two, so only the coefficients' images need be transformed. In the normal form the frames vanish: with
//! weights `w`, each frequency has the matrix `Σₜ wₜ conj(Φ[t, i]) Φ[t, j]` (Tamir and others, Magnetic Resonance in Medicine, 2017).

use super::convolution::CoilMaps;
use super::matrix::Matrix;
use super::merged_frames::MergedFrames;
use super::{Kind, Linop};
use crate::ops::{Convolution, Coupling, Nufft};
use crate::{Complex32, NDArray, Order, Result, View};

/// Products of a basis whose imaginary parts are all below this share of the greatest product are taken to be real.
const ROUNDING: f32 = 1e-6;

/// Factors of a product that begin with `F S Φ` or `F Φ`.
pub(super) struct Subspace<'f, 'a> {
    transform: &'f Linop<'a>,
    maps: Option<&'f Linop<'a>>,
    basis: &'f Matrix,
    /// The shape of the coefficients' images.
    shape: &'f [usize],
    /// The factors to the right of `Φ`.
    inner: &'f [Linop<'a>],
}

impl Linop<'_> {
    /// This operator in a form that makes no image of each frame, if it is a product with `F S Φ` in it.
    pub(crate) fn on_coefficients(&self) -> Result<Self> {
        let factors = self.factors();
        for start in 0..factors.len() {
            if let Some(subspace) = Subspace::find(&factors[start..]) {
                return Ok(Self::product(&[&factors[..start], &subspace.commuted()?].concat()));
            }
        }
        Ok(self.clone())
    }
}

impl<'f, 'a> Subspace<'f, 'a> {
    /// The parts of `factors`, if they begin with such a product.
    pub fn find(factors: &'f [Linop<'a>]) -> Option<Self> {
        let (transform, mut rest) = factors.split_first()?;
        let maps = rest.first().filter(|factor| CoilMaps::of(factor).is_some());
        if maps.is_some() {
            rest = &rest[1..];
        }
        let (expansion, inner) = rest.split_first()?;
        let Kind::Matrix(basis) = &expansion.0.kind else { return None };

        let shape = expansion.input_shape();
        let added_axes = transform.input_shape().len() - shape.len();
        let axis = basis.axis + added_axes;
        let commutes_with_transform = match &transform.0.kind {
            Kind::Fft(axes) => !axes.contains(&axis),
            Kind::Nufft(nufft) if nufft.is_per_frame() => axis == 0,
            Kind::Nufft(nufft) => axis + nufft.size().len() < transform.input_shape().len(),
            _ => false,
        };
        let commutes_with_maps = maps.and_then(CoilMaps::of).is_none_or(|maps| maps.are_constant_along(axis));
        let expands = (1..=basis.values.shape()[0]).contains(&shape[basis.axis]);
        (commutes_with_transform && commutes_with_maps && expands).then_some(Self {
            transform,
            maps,
            basis,
            shape,
            inner,
        })
    }

    /// The axis that has the frames or the coefficients in the coil images. Maps may add axes in front.
    fn axis(&self) -> usize {
        self.basis.axis + self.transform.input_shape().len() - self.shape.len()
    }

    /// The shape of the coefficients' coil images.
    fn coil_images_shape(&self) -> Vec<usize> {
        let mut shape = self.transform.input_shape().to_vec();
        shape[self.axis()] = self.shape[self.basis.axis];
        shape
    }

    /// The maps, for the coefficients' images.
    fn maps(&self) -> Option<CoilMaps<'a>> {
        Some(CoilMaps::of(self.maps?)?.for_images(self.shape))
    }

    /// The factors with `Φ` after the transform.
    fn commuted(&self) -> Result<Vec<Linop<'a>>> {
        let shape = self.coil_images_shape();
        let mut factors = Vec::new();
        let transform = match &self.transform.0.kind {
            Kind::Nufft(nufft) if nufft.is_per_frame() => None,
            Kind::Nufft(nufft) => Some(Linop::nufft(&shape, nufft)?),
            Kind::Fft(axes) => Some(Linop::fft_centered(&shape, axes)?),
            _ => unreachable!("only an FFT or a NUFFT is found"),
        };
        if let Some(transform) = transform {
            factors.push(Linop::matrix(transform.output_shape(), self.axis(), &self.basis.values)?);
            factors.push(transform);
        } else if let Kind::Nufft(nufft) = &self.transform.0.kind {
            let data_shape = self.transform.output_shape();
            factors.push(Linop::built_in(MergedFrames::new(nufft, &self.basis.values, &shape, data_shape)?));
        }
        if let Some(maps) = self.maps() {
            factors.push(maps.operator()?);
        }
        factors.extend_from_slice(self.inner);
        Ok(factors)
    }

    /// The normal form, with `weights` on the transform's output.
    pub fn normal(&self, weights: Option<NDArray<f32>>) -> Result<Linop<'a>> {
        let data_shape = self.transform.output_shape();
        let mut weights = weights.map_or_else(|| NDArray::full([], 1.0), Ok)?;
        while weights.rank() < data_shape.len() {
            weights = weights.insert_axis(0)?;
        }
        if data_shape.contains(&0) {
            return Ok(Linop::between(Linop::weights(data_shape, weights)?, &self.commuted()?));
        }

        let shape = self.coil_images_shape();
        let (coupling, products) = self.products()?;
        let convolution = match &self.transform.0.kind {
            Kind::Nufft(nufft) if self.suits_toeplitz(nufft, weights.shape()) => {
                let (nufft, entries) = self.entries_of_samples(nufft, &products, weights.view())?;
                Linop::toeplitz(nufft, &shape, Some(entries), Some(coupling), self.maps())
            }
            Kind::Fft(axes) => {
                let entries = summed_over_frames(&products, weights.view().without_repeats()?, self.axis())?;
                Linop::cartesian(Convolution::coupled(&shape, axes, coupling, entries)?, self.maps())?
            }
            _ => return Ok(Linop::between(Linop::weights(data_shape, weights)?, &self.commuted()?)),
        };
        Ok(Linop::between(convolution, self.inner))
    }

    /// What each frame adds to a frequency's matrix, as entries × frames.
    fn products(&self) -> Result<(Coupling, NDArray<f32>)> {
        let basis = self.basis.values.host()?;
        let frames = self.basis.values.shape()[0];
        let members = self.basis.values.shape()[1];
        let complex = Coupling { axis: self.axis(), members, is_complex: true };
        let mut products = vec![0.0; complex.entries() * frames];
        for row in 0..members {
            for column in 0..=row {
                let element = complex.element(row, column);
                for frame in 0..frames {
                    let product: Complex32 = basis[[frame, row]].conj() * basis[[frame, column]];
                    products[element.imaginary * frames + frame] = product.im;
                    // On the diagonal both have one place, which the real part keeps.
                    products[element.real * frames + frame] = product.re;
                }
            }
        }

        let real = Coupling { is_complex: false, ..complex };
        let (real_parts, imaginary_parts) = products.split_at(real.entries() * frames);
        let greatest = |parts: &[f32]| parts.iter().fold(0.0, |greatest: f32, part| greatest.max(part.abs()));
        let coupling = if greatest(imaginary_parts) > ROUNDING * greatest(real_parts) { complex } else { real };
        products.truncate(coupling.entries() * frames);
        Ok((coupling, NDArray::from_vec([coupling.entries(), frames], products)?))
    }

    /// Whether a Toeplitz form serves for weights of `shape`, which must then differ only from frame to frame and sample to sample.
    fn suits_toeplitz(&self, nufft: &Nufft, shape: &[usize]) -> bool {
        let mut of_one_frame = shape.to_vec();
        of_one_frame[self.axis()] = 1;
        nufft.suits_normal(self.transform.input_shape(), &of_one_frame)
    }

    /// A NUFFT with one trajectory for all frames, and the entries of the matrix of each of its samples, as entries × samples.
    fn entries_of_samples(
        &self,
        nufft: &Nufft,
        products: &NDArray<f32>,
        weights: View<f32>,
    ) -> Result<(Nufft, NDArray<f32>)> {
        let leading_axes = self.transform.input_shape().len() - nufft.size().len();
        let samples = &self.transform.output_shape()[leading_axes..];
        let mut of_frames = weights;
        for axis in (0..leading_axes).rev().filter(|&axis| axis != self.axis()) {
            of_frames = of_frames.index_axis(axis, 0)?;
        }
        if !nufft.is_per_frame() {
            return Ok((nufft.clone(), summed_over_frames(products, of_frames, 0)?));
        }
        let products = products.view().reshape(crate::shape![products.shape(), vec![1; samples.len()]])?;
        Ok((nufft.with_frames_merged()?, (&products * &of_frames).eval()?))
    }
}

/// The sum over the frames of `products`, which are entries × frames, times `weights`. The entries take the frames' `axis`.
fn summed_over_frames(products: &NDArray<f32>, weights: View<f32>, axis: usize) -> Result<NDArray<f32>> {
    let mut frames_first: Vec<usize> = (0..weights.rank()).collect();
    frames_first.swap(0, axis);
    let weights = weights.permute(&frames_first)?;
    let points = &weights.shape()[1..];

    let frames = products.shape()[1];
    let rows = weights.to_order(Order::RowMajor)?.reshape([weights.shape()[0], points.iter().product()])?;
    let sums = products.matmul(&rows.view().broadcast(&[frames, rows.shape()[1]])?)?;
    sums.reshape(crate::shape![products.shape()[0], points])?.permute(&frames_first)
}
