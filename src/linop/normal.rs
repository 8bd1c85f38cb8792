//! Finding a fast form of `Aᴴ A` from an operator's structure.

use std::sync::Arc;

use parking_lot::Mutex;

use super::multiply::{Factor, Multiply};
use super::{Function, Kind, Linop, Opaque};
use crate::array::Placement;
use crate::ops::Convolution;
use crate::{Device, NDArray, Result};

impl<'a> Linop<'a> {
    /// Its adjoint after it.
    ///
    /// A product of masks or weights, an FFT or a NUFFT, and coil maps becomes one [`Convolution`], with any further factors
    /// around it. Otherwise the leftmost factor's own normal form is used, if it has one.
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
        let (maps, rest) = match rest.split_first().map(|(next, rest)| (next, &next.0.kind, rest)) {
            Some((next, Kind::Multiply(Multiply { factor: Factor::Complex(maps), set_axis, .. }), rest)) => {
                (Some((maps.clone(), next.input_shape().to_vec(), *set_axis)), rest)
            }
            _ => (None, rest),
        };
        let image = maps.as_ref().map_or(&shape, |(_, image, _)| image).clone();
        let with_maps = move |convolution: Convolution<'a>| match &maps {
            Some((maps, image, set_axis)) => convolution.between(image, maps.clone(), *set_axis),
            None => Ok(convolution),
        };
        let function: Function<'a> = match &transform.0.kind {
            Kind::Fft(axes) if let Some(weights) = weights.take() => {
                let convolution = with_maps(Convolution::new(&shape, axes, weights)?)?;
                Arc::new(move |from, to| convolution.apply_into(from, to))
            }
            Kind::Nufft(nufft)
                if weights.as_ref().is_none_or(|weights| nufft.suits_normal(&shape, weights.shape())) =>
            {
                // Its spectrum is computed where it is first needed.
                let (nufft, weights, built) = (nufft.clone(), weights.take(), Mutex::new(None::<Arc<Convolution>>));
                let build =
                    move |device: &Device| with_maps(nufft.normal(&shape, weights.as_deref(), device)?).map(Arc::new);
                Arc::new(move |from, to| {
                    let known = built.lock().clone();
                    let convolution =
                        known.map_or_else(|| build(&Placement::of([from.raw(), to.raw()])?.device()), Ok)?;
                    *built.lock() = Some(convolution.clone());
                    convolution.apply_into(from, to)
                })
            }
            _ => return Ok(None),
        };
        let opaque = Opaque { name: "convolution", functions: [function.clone(), function], normal: None, bound: None };
        Ok(Some((Self::new(&image, &image, Kind::Opaque(opaque)), rest)))
    }
}
