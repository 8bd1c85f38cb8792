//! Finding a fast form of `Aᴴ A`, the *normal form*, from an operator's structure.

use super::convolution::CoilMaps;
use super::subspace::Subspace;
use super::{Kind, Linop};
use crate::{NDArray, Result};

/// A product of operators, split after the numbers and diagonals on its left. In the normal form, each of those meets its own
/// adjoint in the middle.
struct Split<'f, 'a> {
    /// The product of the numbers' squared magnitudes.
    gain: f32,
    /// The product of the diagonals' squared magnitudes, if there are any.
    weights: Option<NDArray<f32>>,
    /// The factors to their right.
    rest: &'f [Linop<'a>],
}

impl<'a> Linop<'a> {
    /// The operator's adjoint applied after it, in the fastest form that its structure shows.
    ///
    /// A product of masks or weights, an FFT or a NUFFT, and coil maps becomes one [`Convolution`](crate::ops::Convolution), with any
    /// further factors around it. Otherwise the leftmost factor's own normal form is used, if it has one. A NUFFT of a volume above
    /// 256³ is applied there and back, since its convolution would take gigabytes for each coil.
    ///
    /// A [matrix](Self::matrix) right after those factors, which takes a few coefficients to many frames, joins that convolution. No
    /// frame's image is then made, so its time does not grow with their number.
    ///
    /// # Errors
    /// If the weights cannot be computed, because they are on two GPUs or their device fails. Also if
    /// [`Operator::normal`](super::Operator::normal) fails, or gives a form of the wrong shape.
    pub fn normal(&self) -> Result<Self> {
        let Split { gain, weights, rest } = self.split_off_diagonals()?;
        if let Some(subspace) = Subspace::find(rest) {
            return Ok(gain * subspace.normal(weights)?);
        }
        let normal = match (weights, rest.split_first()) {
            (weights, Some((transform, inner))) if transform.suits_convolution(weights.as_ref()) => {
                let maps = inner.first().and_then(CoilMaps::of);
                let inner = if maps.is_some() { &inner[1..] } else { inner };
                Self::between(transform.convolution(weights, maps)?, inner)
            }
            (Some(weights), _) => {
                let shape = rest.first().map_or(self.input_shape(), Self::output_shape);
                Self::between(Self::weights(shape, weights)?, rest)
            }
            (None, Some((leftmost, inner))) => Self::unweighted_normal(leftmost, inner)?,
            (None, None) => Self::identity(self.input_shape()),
        };
        Ok(gain * normal)
    }

    fn split_off_diagonals(&self) -> Result<Split<'_, 'a>> {
        let mut split = Split { gain: 1.0, weights: None, rest: self.factors() };
        while let Some((first, rest)) = split.rest.split_first() {
            match &first.0.kind {
                Kind::Scale(factor) => split.gain *= factor.norm_sqr(),
                Kind::Multiply(multiply) if multiply.is_diagonal() && first.input_shape() == first.output_shape() => {
                    let mut squares = multiply.squared_magnitudes();
                    if let Some(weights) = &split.weights {
                        squares = squares * weights;
                    }
                    split.weights = Some(squares.eval()?);
                }
                _ => break,
            }
            split.rest = rest;
        }
        Ok(split)
    }

    /// The normal form of the product of `leftmost` and `inner`, where `leftmost` is no number, diagonal or convolution.
    fn unweighted_normal(leftmost: &Self, inner: &[Self]) -> Result<Self> {
        // An FFT is unitary, so it cancels, and what is inside may simplify further.
        if let Kind::Fft(_) = leftmost.0.kind {
            if inner.is_empty() {
                return Ok(Self::identity(leftmost.input_shape()));
            }
            return Self::product(inner).normal();
        }
        let middle = match leftmost.own_normal()? {
            Some(normal) => normal,
            None => Self::product(&[leftmost.adjoint(), leftmost.clone()]),
        };
        Ok(Self::between(middle, inner))
    }

    /// `Bᴴ M B`, where `M` is `middle` and `B` the product of `factors`.
    pub(super) fn between(middle: Self, factors: &[Self]) -> Self {
        let mut all: Vec<Self> = factors.iter().rev().map(Self::adjoint).collect();
        all.push(middle);
        all.extend_from_slice(factors);
        Self::product(&all)
    }

    /// The normal form of one factor, if it has a faster one than its adjoint after it.
    fn own_normal(&self) -> Result<Option<Self>> {
        match &self.0.kind {
            Kind::Opaque(opaque) if opaque.given_normal.is_some() => Ok(opaque.given_normal.clone()),
            Kind::Opaque(opaque) => {
                let Some(normal) = opaque.operator.normal()? else { return Ok(None) };
                self.check_normal(&normal)?;
                Ok(Some(normal))
            }
            // That of a wide matrix would be larger than the matrix itself.
            Kind::Matrix(matrix) if self.input_shape()[matrix.axis] <= self.output_shape()[matrix.axis] => {
                Self::matrix(self.input_shape(), matrix.axis, &matrix.gram()?).map(Some)
            }
            Kind::Stack(parts, _) => {
                let mut sum = parts[0].normal()?;
                for part in &parts[1..] {
                    sum = (sum + part.normal()?)?;
                }
                Ok(Some(sum))
            }
            _ => Ok(None),
        }
    }
}
