//! Finding a fast form of `Aᴴ A` from an operator's structure.

use std::sync::Arc;

use super::multiply::{Factor, Multiply};
use super::{Function, Kind, Linop, Opaque};
use crate::array::Placement;
use crate::device::Kept;
use crate::ops::{Convolution, Nufft};
use crate::{ArrayRef, Complex32, NDArray, Result, View};

impl<'a> Linop<'a> {
    /// Its adjoint after it.
    ///
    /// A product of masks or weights, an FFT or a NUFFT, and coil maps becomes one [`Convolution`], with any further factors
    /// around it. Otherwise the leftmost factor's own normal form is used, if it has one. A NUFFT of a volume above 256³
    /// is applied there and back, since its convolution would take gigabytes for each coil.
    pub fn normal(&self) -> Result<Self> {
        let (mut factors, mut gain, mut weights) = (self.factors(), 1.0, None::<NDArray<f32>>);
        while let Some((first, rest)) = factors.split_first() {
            match &first.0.kind {
                Kind::Scale(factor) => gain *= factor.norm_sqr(),
                Kind::Multiply(multiply) if multiply.is_diagonal() && first.input_shape() == first.output_shape() => {
                    let squares = multiply.squared_sizes();
                    weights = Some(weights.as_ref().map_or(squares.clone(), |weights| squares * weights).eval()?);
                }
                _ => break,
            }
            factors = rest;
        }
        let shape = factors.first().map_or(self.input_shape(), Self::output_shape);
        let (core, rest) = match (Self::convolution(factors, &mut weights)?, weights, factors.split_first()) {
            (Some(found), ..) => found,
            (None, Some(weights), _) => (Self::weights(shape, weights)?, factors),
            (None, None, None) => (Self::identity(shape), factors),
            (None, None, Some((first, rest))) => match (&first.0.kind, first.own_normal()?) {
                (Kind::Fft(_), _) => return Self::normal_of(rest, first.input_shape()).map(|normal| gain * normal),
                (_, Some(normal)) => (normal, rest),
                (_, None) => (Self::identity(shape), factors),
            },
        };
        let adjoints = rest.iter().rev().map(Self::adjoint);
        Ok(gain * Self::product(&adjoints.chain([core]).chain(rest.iter().cloned()).collect::<Vec<_>>()))
    }

    fn normal_of(factors: &[Self], shape: &[usize]) -> Result<Self> {
        if factors.is_empty() { Ok(Self::identity(shape)) } else { Self::product(factors).normal() }
    }

    fn own_normal(&self) -> Result<Option<Self>> {
        match &self.0.kind {
            Kind::Opaque(opaque) => Ok(opaque.normal.clone()),
            Kind::Stack(parts, _) => {
                parts[1..].iter().try_fold(parts[0].normal()?, |sum, part| sum + part.normal()?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The convolution that the first of `factors` and the `weights` make, which it then takes, and the factors that are left.
    fn convolution<'f>(factors: &'f [Self], weights: &mut Option<NDArray<f32>>) -> Result<Option<(Self, &'f [Self])>> {
        let Some((transform, rest)) = factors.split_first() else { return Ok(None) };
        let shape = transform.input_shape().to_vec();
        let mut rest = rest;
        let mut maps = None;
        if let [next, later @ ..] = rest
            && let Kind::Multiply(Multiply { factor: Factor::Complex(values), set_axis, .. }) = &next.0.kind
        {
            maps = Some(CoilMaps { values: values.clone(), image: next.input_shape().to_vec(), set_axis: *set_axis });
            rest = later;
        }
        let image = maps.as_ref().map_or(&shape, |maps| &maps.image).clone();
        let function: Function<'a> = match &transform.0.kind {
            Kind::Fft(axes) if let Some(weights) = weights.take() => {
                let mut convolution = Convolution::new(&shape, axes, weights)?;
                if let Some(maps) = maps {
                    convolution = convolution.between(&maps.image, maps.values, maps.set_axis)?;
                }
                Arc::new(move |from, to| convolution.apply_into(from, to))
            }
            Kind::Nufft(nufft)
                if nufft.suits_normal(&shape, weights.as_ref().map_or(&[], |weights| weights.shape())) =>
            {
                let toeplitz =
                    Toeplitz { nufft: nufft.clone(), shape, weights: weights.take(), maps, built: Kept::default() };
                Arc::new(move |from, to| toeplitz.apply_into(from, to))
            }
            _ => return Ok(None),
        };
        let opaque = Opaque { name: "convolution", functions: [function.clone(), function], normal: None, bound: None };
        Ok(Some((Self::new(&image, &image, Kind::Opaque(opaque)), rest)))
    }
}

struct CoilMaps<'a> {
    values: View<'a, Complex32>,
    /// The shape of what they multiply.
    image: Vec<usize>,
    set_axis: Option<usize>,
}

/// The normal operator of a NUFFT, whose spectrum is computed on each device that it is used on.
struct Toeplitz<'a> {
    nufft: Nufft,
    /// That of the coil images.
    shape: Vec<usize>,
    weights: Option<NDArray<f32>>,
    maps: Option<CoilMaps<'a>>,
    built: Kept<Arc<Convolution<'static>>>,
}

impl Toeplitz<'_> {
    fn apply_into(&self, from: &ArrayRef<Complex32>, to: &mut ArrayRef<Complex32>) -> Result<()> {
        let maps = self.maps.as_ref().map(|maps| maps.values.raw());
        let weights = self.weights.as_ref().map(|weights| weights.raw());
        let device = Placement::of([from.raw(), to.raw()].into_iter().chain(maps).chain(weights))?.device();
        let build = || {
            let convolution = self.nufft.normal(&self.shape, self.weights.as_deref(), &device)?;
            let Some(maps) = &self.maps else { return Ok(Arc::new(convolution)) };
            // SAFETY: the convolution is applied only through `self`, which borrows the maps.
            let values = unsafe { maps.values.clone().without_lifetime() };
            convolution.between(&maps.image, values, maps.set_axis).map(Arc::new)
        };
        self.built.get_or_build(&device, |_| true, build)?.apply_into(from, to)
    }
}
