//! The normal forms of SENSE and of the NUFFT, each as one [`Convolution`].

use std::sync::Arc;

use super::multiply::{Factor, Multiply};
use super::{Array, Kind, Linop, Operator};
use crate::array::Placement;
use crate::device::Kept;
use crate::layout::aligned_len;
use crate::ops::{Convolution, Coupling, Nufft};
use crate::{Complex32, Device, NDArray, Result, View};

impl<'a> Linop<'a> {
    /// Whether the normal form of this operator, with `weights` on its output, is best applied as a convolution.
    pub(super) fn suits_convolution(&self, weights: Option<&NDArray<f32>>) -> bool {
        match &self.0.kind {
            // Without weights, an FFT's normal form is the identity.
            Kind::Fft(_) => weights.is_some(),
            Kind::Nufft(nufft) => {
                nufft.suits_normal(self.input_shape(), weights.map_or(&[], |weights| weights.shape()))
            }
            Kind::OffResonantNufft(transform) => {
                transform.suits_convolution(self.input_shape(), weights.map_or(&[], |weights| weights.shape()))
            }
            _ => false,
        }
    }

    /// `Sᴴ Fᴴ W F S`, where `F` is this operator, `W` the `weights` and `S` the `maps`. Panics unless they
    /// [suit a convolution](Self::suits_convolution).
    pub(super) fn convolution(&self, weights: Option<NDArray<f32>>, maps: Option<CoilMaps<'a>>) -> Result<Self> {
        match (&self.0.kind, weights) {
            (Kind::Fft(axes), Some(weights)) => {
                Self::cartesian(Convolution::new(self.input_shape(), axes, weights)?, maps)
            }
            (Kind::Nufft(nufft), weights) => Ok(Self::toeplitz(nufft.clone(), self.input_shape(), weights, None, maps)),
            (Kind::OffResonantNufft(transform), weights) => {
                Ok(transform.convolution(self.input_shape(), weights, maps))
            }
            _ => unreachable!("only a weighted FFT or a NUFFT suits a convolution"),
        }
    }

    /// The operator of `convolution` between `maps`.
    pub(super) fn cartesian(mut convolution: Convolution<'a>, maps: Option<CoilMaps<'a>>) -> Result<Self> {
        if let Some(maps) = maps {
            convolution = convolution.between(&maps.image_shape, maps.values, maps.set_axis)?;
        }
        Ok(Self::built_in(Cartesian(convolution)))
    }

    /// The Toeplitz form of `nufft` for coil images of `shape`, between `maps`. With a `coupling`, the `weights` are the entries of a
    /// matrix for each sample.
    pub(super) fn toeplitz(
        nufft: Nufft,
        shape: &[usize],
        weights: Option<NDArray<f32>>,
        coupling: Option<Coupling>,
        maps: Option<CoilMaps<'a>>,
    ) -> Self {
        let coil_images_shape = shape.to_vec();
        Self::built_in(Toeplitz { nufft, coil_images_shape, weights, coupling, maps, convolutions: Kept::default() })
    }
}

/// A product with a complex array, which a convolution can take in.
pub(super) struct CoilMaps<'a> {
    pub values: View<'a, Complex32>,
    /// The shape of what they multiply.
    pub image_shape: Vec<usize>,
    /// The axis of the sets of maps, which the product is summed over.
    pub set_axis: Option<usize>,
}

impl<'a> CoilMaps<'a> {
    /// The maps that `operator` multiplies by, if that is what it does.
    pub fn of(operator: &Linop<'a>) -> Option<Self> {
        let Kind::Multiply(Multiply { factor: Factor::Complex(values), set_axis, .. }) = &operator.0.kind else {
            return None;
        };
        Some(Self { values: values.clone(), image_shape: operator.input_shape().to_vec(), set_axis: *set_axis })
    }

    /// Whether all indices on `axis` of the coil images have the same maps, and are not sets of them.
    pub fn are_constant_along(&self, axis: usize) -> bool {
        let rank = self.values.rank().max(self.image_shape.len());
        aligned_len(self.values.shape(), rank, axis) == 1 && self.set_axis != Some(axis)
    }

    /// These coil maps, as a factor of images of `shape`.
    pub fn for_images(self, shape: &[usize]) -> Self {
        Self { image_shape: shape.to_vec(), ..self }
    }

    /// The operator that multiplies by them.
    pub fn operator(self) -> Result<Linop<'a>> {
        match self.set_axis {
            Some(axis) => Linop::coil_map_sets(&self.image_shape, self.values, axis),
            None => Linop::coil_maps(&self.image_shape, self.values),
        }
    }
}

/// The normal form of a weighted FFT, which is its own adjoint.
struct Cartesian<'a>(Convolution<'a>);

impl Operator for Cartesian<'_> {
    fn input_shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.0.apply_into(input, output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.forward(input, output)
    }

    fn name(&self) -> &str {
        "convolution"
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}

/// The normal form of a NUFFT, which is its own adjoint. Its spectrum is computed on each device that it is used on.
struct Toeplitz<'a> {
    nufft: Nufft,
    coil_images_shape: Vec<usize>,
    weights: Option<NDArray<f32>>,
    coupling: Option<Coupling>,
    maps: Option<CoilMaps<'a>>,
    /// One for each device.
    convolutions: Kept<Arc<Convolution<'static>>>,
}

impl Toeplitz<'_> {
    /// Computes the spectrum on `device`, and puts the maps around it.
    fn build(&self, device: &Device) -> Result<Convolution<'static>> {
        let shape = &self.coil_images_shape;
        let convolution = match (self.coupling, self.weights.as_deref()) {
            (Some(coupling), Some(entries)) => self.nufft.coupled_normal(shape, coupling, entries, device)?,
            (_, weights) => self.nufft.normal(shape, weights, device)?,
        };
        let Some(maps) = &self.maps else { return Ok(convolution) };
        // SAFETY: the convolution is applied only through `self`, which borrows the maps.
        let values = unsafe { maps.values.clone().without_lifetime() };
        convolution.between(&maps.image_shape, values, maps.set_axis)
    }
}

impl Operator for Toeplitz<'_> {
    fn input_shape(&self) -> &[usize] {
        match &self.maps {
            Some(maps) => &maps.image_shape,
            None => &self.coil_images_shape,
        }
    }

    fn output_shape(&self) -> &[usize] {
        self.input_shape()
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        let device = device_of_toeplitz(input, output, self.maps.as_ref(), self.weights.as_ref())?;
        let convolution = self.convolutions.get_or_build(&device, |_| true, || self.build(&device).map(Arc::new))?;
        convolution.apply_into(input, output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.forward(input, output)
    }

    fn name(&self) -> &str {
        "convolution"
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}

/// The device that a Toeplitz form works on, as its arrays and any `maps` and `weights` decide.
pub(super) fn device_of_toeplitz(
    input: &Array,
    output: &Array,
    maps: Option<&CoilMaps>,
    weights: Option<&NDArray<f32>>,
) -> Result<Device> {
    let maps = maps.map(|maps| maps.values.raw());
    let weights = weights.map(|weights| weights.raw());
    Ok(Placement::of([input.raw(), output.raw()].into_iter().chain(maps).chain(weights))?.device())
}
