//! The operators that come with the library, other than products with an array.

use std::ops::Range;

use super::{Kind, Linop};
use crate::layout::axis_flags;
use crate::ops::{Nufft, Sampler, Wavelet};
use crate::{ArrayRef, Complex32, Error, NDArray, Result, View};

type Array = ArrayRef<Complex32>;

impl<'a> Linop<'a> {
    /// Leaves arrays of `shape` as they are.
    pub fn identity(shape: &[usize]) -> Self {
        Self::new(shape, shape, Kind::Scale(Complex32::ONE))
    }

    /// The centred, unitary FFT over `axes`.
    pub fn fft_centered(shape: &[usize], axes: &[usize]) -> Result<Self> {
        axis_flags(shape, axes)?;
        Ok(Self::new(shape, shape, Kind::Fft(axes.to_vec())))
    }

    /// `nufft` of images of `shape`, which ends with its size.
    pub fn nufft(shape: &[usize], nufft: &Nufft) -> Result<Self> {
        Ok(Self::new(shape, &nufft.data_shape(shape)?, Kind::Nufft(nufft.clone())))
    }

    /// `x[i] - x[i - 1]` along each of `axes`, wrapping around. The result has a new first axis, with an entry for each.
    pub fn differences(shape: &[usize], axes: &[usize]) -> Result<Self> {
        if !axis_flags(shape, axes)?.contains(&true) || shape.contains(&0) {
            return Err(Error::invalid(format!("there are no differences along the axes {axes:?} of shape {shape:?}")));
        }
        // Each range of an axis with the one before it.
        let neighbours = |len: usize| -> [[Range<usize>; 2]; 2] { [[1..len, 0..len - 1], [0..1, len - 1..len]] };
        let (there, back, bound) = (axes.to_vec(), axes.to_vec(), 2.0 * (axes.len() as f32).sqrt());
        let forward = move |x: &Array, y: &mut Array| {
            for (place, &axis) in there.iter().enumerate() {
                for [own, before] in neighbours(x.shape()[axis]) {
                    let difference = x.view().slice(axis, own.clone())? - x.view().slice(axis, before)?;
                    y.view_mut().index_axis(0, place)?.slice(axis, own)?.assign(difference)?;
                }
            }
            Ok(())
        };
        let adjoint = move |y: &Array, x: &mut Array| {
            for (place, &axis) in back.iter().enumerate() {
                let along = y.view().index_axis(0, place)?;
                for [after, own] in neighbours(x.shape()[axis]) {
                    let difference = along.clone().slice(axis, own.clone())? - along.clone().slice(axis, after)?;
                    let mut part = x.view_mut().slice(axis, own)?;
                    if place == 0 { part.assign(difference) } else { part.update(|sum| sum + difference) }?;
                }
            }
            Ok(())
        };
        Ok(Self::custom(shape, &[&[axes.len()], shape].concat(), forward, adjoint).named("differences", Some(bound)))
    }

    /// The coefficients of `wavelet`.
    pub fn wavelet(shape: &[usize], wavelet: Wavelet) -> Result<Self> {
        wavelet.check(shape)?;
        let same = wavelet.clone();
        let forward = move |x: &Array, y: &mut Array| y.assign(x).and_then(|()| wavelet.forward_in_place(y));
        let adjoint = move |y: &Array, x: &mut Array| x.assign(y).and_then(|()| same.inverse_in_place(x));
        Self::custom(shape, shape, forward, adjoint).named("wavelet", Some(1.0)).with_normal(Self::identity(shape))
    }

    /// Pads with zeros or crops each axis about its centre, as [`pad_or_crop`](ArrayRef::pad_or_crop) does.
    pub fn pad_or_crop(input_shape: &[usize], output_shape: &[usize]) -> Result<Self> {
        if input_shape.len() != output_shape.len() {
            return Err(Error::shape_mismatch("padding or cropping", input_shape, output_shape));
        }
        Ok(Self::custom(input_shape, output_shape, Array::pad_or_crop_into, Array::pad_or_crop_into)
            .named("resize", Some(1.0)))
    }

    /// [`Sampler::warp`] of images of `shape` by `field`.
    pub fn warp(shape: &[usize], sampler: Sampler, axes: &[usize], field: impl Into<View<'a, f32>>) -> Result<Self> {
        let field = field.into();
        sampler.check_warp(shape, axes, &field)?;
        // Each result is an average, so the squared norm is at most the most that any pixel is read.
        let reads = sampler.warp_adjoint(&NDArray::full([], 1.0f32)?.view().broadcast(shape)?, axes, &field)?;
        let bound = if reads.is_empty() { 0.0 } else { reads.max(..).item()?.sqrt() };
        let (there, back) = ((axes.to_vec(), field.clone()), (axes.to_vec(), field));
        let forward = move |x: &Array, y: &mut Array| sampler.warp_into(x, &there.0, &there.1, y);
        let adjoint = move |y: &Array, x: &mut Array| sampler.warp_adjoint_into(y, &back.0, &back.1, x);
        Ok(Self::custom(shape, shape, forward, adjoint).named("warp", Some(bound)))
    }

    fn named(self, name: &'static str, bound: Option<f32>) -> Self {
        self.described(|opaque| (opaque.name, opaque.bound) = (name, bound))
    }
}
