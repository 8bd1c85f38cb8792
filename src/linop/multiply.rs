//! Multiplying by an array: diagonals, masks and coil maps.

use super::{Array, Direction, Kind, Linop, Pieces};
use crate::layout::{aligned_len, broadcast_shapes, check_axis};
use crate::ops::{Axes, Expr};
use crate::{ArrayRef, Complex32, Device, Element, Error, Inexact, Result, View};

/// A product with broadcasting, perhaps summed over sets.
pub(super) struct Multiply<'a> {
    pub factor: Factor<'a>,
    /// The axis of the sets of maps, which the product is summed over.
    pub set_axis: Option<usize>,
    /// The axes of the product that the input is repeated along.
    pub spread_axes: Vec<usize>,
}

/// The array that the input is multiplied by.
pub(super) enum Factor<'a> {
    Real(View<'a, f32>),
    Complex(View<'a, Complex32>),
    /// Ones and zeros. It chooses rather than multiplies, since 0 times NaN is NaN.
    Mask(View<'a, u32>),
}

impl<'a> Linop<'a> {
    /// Multiplies arrays of `shape` by `factors`, which broadcast to it.
    ///
    /// # Errors
    /// If `factors` do not broadcast to `shape`.
    pub fn diagonal(shape: &[usize], factors: impl Into<View<'a, Complex32>>) -> Result<Self> {
        let factors = factors.into();
        check_broadcasts("a diagonal and its array", factors.shape(), shape)?;
        Self::multiply(shape, Factor::Complex(factors), None)
    }

    /// Multiplies arrays of `shape` by real `weights`, such as the square roots of density weights.
    ///
    /// # Errors
    /// If `weights` do not broadcast to `shape`.
    pub fn weights(shape: &[usize], weights: impl Into<View<'a, f32>>) -> Result<Self> {
        let weights = weights.into();
        check_broadcasts("a mask or weights, and their array", weights.shape(), shape)?;
        Self::multiply(shape, Factor::Real(weights), None)
    }

    /// Keeps the elements where `mask`, which broadcasts to `shape`, is not 0. The others become 0, even if they are NaN.
    ///
    /// # Errors
    /// If `mask` does not broadcast to `shape`, or its device cannot compare it with 0, as a GPU cannot for a type that WGSL lacks.
    pub fn mask<T: Element>(shape: &[usize], mask: &ArrayRef<T>) -> Result<Self> {
        check_broadcasts("a mask or weights, and their array", mask.shape(), shape)?;
        Self::multiply(shape, Factor::Mask(mask.not_equal(T::default()).eval()?.into()), None)
    }

    /// Takes images of `shape` to coil images: the product with `maps`, under NumPy's broadcasting.
    ///
    /// # Errors
    /// If `shape` and the shape of `maps` do not broadcast together.
    pub fn coil_maps(shape: &[usize], maps: impl Into<View<'a, Complex32>>) -> Result<Self> {
        Self::multiply(shape, Factor::Complex(maps.into()), None)
    }

    /// Takes images of `shape`, one for each set of `maps`, to coil images. The product is summed over `set_axis`, which stays with
    /// length 1.
    ///
    /// # Errors
    /// If `shape` and the shape of `maps` do not broadcast together, their product has no `set_axis`, or `shape` has fewer images on
    /// that axis than there are sets.
    pub fn coil_map_sets(shape: &[usize], maps: impl Into<View<'a, Complex32>>, set_axis: usize) -> Result<Self> {
        Self::multiply(shape, Factor::Complex(maps.into()), Some(set_axis))
    }

    /// Multiplies arrays of `shape` by `factor`, and sums over `set_axis` if there is one.
    fn multiply(shape: &[usize], factor: Factor<'a>, set_axis: Option<usize>) -> Result<Self> {
        let own = match &factor {
            Factor::Real(factor) => factor.shape(),
            Factor::Complex(factor) => factor.shape(),
            Factor::Mask(mask) => mask.shape(),
        };
        let mut output =
            broadcast_shapes(own, shape).map_err(|_| Error::shape_mismatch("maps and their image", own, shape))?;
        let rank = output.len();
        let spread_axes: Vec<usize> =
            (0..rank).filter(|&axis| aligned_len(shape, rank, axis) != output[axis]).collect();

        let mut summed = None;
        if let Some(axis) = set_axis {
            if spread_axes.contains(&axis) {
                return Err(Error::invalid(format!(
                    "maps of shape {own:?} need an image for each set on axis {axis}, not the shape {shape:?}"
                )));
            }
            if check_axis(&output, axis)? != 1 {
                summed = Some(axis);
            }
            output[axis] = 1;
        }
        Ok(Self::of_kind(shape, &output, Kind::Multiply(Multiply { factor, set_axis: summed, spread_axes })))
    }
}

/// Refuses a factor of the shape `own` that does not broadcast to `shape`.
fn check_broadcasts(what: &'static str, own: &[usize], shape: &[usize]) -> Result<()> {
    let fits = broadcast_shapes(own, shape).is_ok_and(|joint| joint == shape);
    if fits { Ok(()) } else { Err(Error::shape_mismatch(what, own, shape)) }
}

impl Multiply<'_> {
    /// Overwrites `to` with the product of `from` and the factor, or with the adjoint of that.
    pub fn run(&self, from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        let product = match &self.factor {
            Factor::Real(factor) => from * factor,
            Factor::Complex(factor) if direction == Direction::Adjoint => from * factor.conj(),
            Factor::Complex(factor) => from * factor,
            Factor::Mask(mask) => from.masked(mask),
        };
        if direction == Direction::Forward {
            return to.assign(product.sum_over(self.set_axis.as_slice()));
        }

        // The sum keeps its axes with length 1, so the output needs as many as the product has.
        let mut to = to.view_mut();
        while to.rank() < from.rank() {
            to = to.insert_axis(0)?;
        }
        to.assign(product.sum_over(&self.spread_axes))
    }

    /// Whether each element of the result comes from one element of the input, which nothing else comes from.
    pub fn is_diagonal(&self) -> bool {
        self.set_axis.is_none() && self.spread_axes.is_empty()
    }

    /// The squared magnitude of each of the factor's elements.
    pub fn squared_magnitudes(&self) -> Expr<'_, f32> {
        match &self.factor {
            Factor::Real(factor) => factor.abs2(),
            Factor::Complex(factor) => factor.abs2(),
            Factor::Mask(mask) => mask.cast(),
        }
    }

    /// The device of the factor.
    pub fn device(&self) -> Option<Device> {
        match &self.factor {
            Factor::Real(factor) => factor.device(),
            Factor::Complex(factor) => factor.device(),
            Factor::Mask(mask) => mask.device(),
        }
    }

    /// The operator's exact norm in each of `pieces`, unless sets are summed. The product has `rank` axes.
    pub fn norms(&self, rank: usize, pieces: Pieces) -> Result<Option<Vec<f32>>> {
        if self.set_axis.is_some() {
            return Ok(None);
        }
        match &self.factor {
            Factor::Real(factor) => self.greatest_gains(factor, rank, pieces).map(Some),
            Factor::Complex(factor) => self.greatest_gains(factor, rank, pieces).map(Some),
            Factor::Mask(mask) if mask.is_empty() => Ok(Some(vec![0.0; pieces.count()])),
            Factor::Mask(mask) => pieces.maxima(&mask.cast::<f32>().eval()?).map(Some),
        }
    }

    /// The most that `factor` makes one element's norm grow, in each of `pieces`. The product has `rank` axes.
    fn greatest_gains<T: Inexact<Real = f32>>(
        &self,
        factor: &ArrayRef<T>,
        rank: usize,
        pieces: Pieces,
    ) -> Result<Vec<f32>> {
        if factor.is_empty() {
            return Ok(vec![0.0; pieces.count()]);
        }
        if self.spread_axes.is_empty() {
            return pieces.maxima(&factor.abs().eval()?);
        }
        let spread: Vec<usize> = self.spread_axes.iter().map(|axis| axis + factor.rank() - rank).collect();
        // One image is little to read back, and it spares a GPU two kernels to compile.
        let gains = factor.rss(Axes::keep(&spread)).eval()?.on(&Device::cpu());
        pieces.maxima(&gains)
    }
}
