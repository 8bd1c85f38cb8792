//! Linear operators on single-precision complex arrays, which combine as the mathematics does.
//!
//! ```
//! use larmor::{Complex32, NDArray, linop::Linop};
//! let maps = NDArray::full([4, 8, 6], Complex32::new(0.5, 0.0))?;
//! let lines = NDArray::from_fn([8, 1], |i| i[0] as u32 % 2)?;
//! let coils = maps.shape();
//! let sense = (Linop::mask(coils, &lines)? * Linop::fft_centered(coils, &[1, 2])? * Linop::coil_maps(&[8, 6], &maps)?)?;
//! assert_eq!(sense.apply(&NDArray::full([8, 6], Complex32::ONE)?)?.shape(), [4, 8, 6]);
//! assert!(sense.adjoint_error(&larmor::Device::cpu())? < 1e-5);
//! # Ok::<(), larmor::Error>(())
//! ```
//!
//! To add an operator of your own, implement [`Operator`], or give two closures to [`Linop::custom`]. A model that is not linear is a
//! [`NonlinearOperator`].

mod algebra;
mod apply;
mod convolution;
mod differences;
mod matrix;
mod measure;
mod merged_frames;
mod multiply;
mod nonlinear;
mod normal;
mod off_resonance;
mod operator;
mod pieces;
mod slopes;
mod standard;
mod subspace;

use std::sync::Arc;

pub use nonlinear::NonlinearOperator;
pub(crate) use off_resonance::{Band, SegmentCounts, suits_toeplitz};
pub use operator::Operator;
pub(crate) use pieces::Pieces;
pub(crate) use slopes::JointLayout;

use self::matrix::Matrix;
use self::multiply::Multiply;
use self::off_resonance::OffResonantNufft;
use self::operator::Opaque;
use crate::array::Spares;
use crate::ops::Nufft;
use crate::{ArrayRef, Complex32};

/// What operators take and give.
type Array = ArrayRef<Complex32>;

/// A linear operator from arrays of one shape to arrays of another. Clones share it.
///
/// `a * b` applies `b` first, and `a + b` and `a - b` combine results. Each checks the shapes and gives a `Result`, which can be
/// multiplied on. `&a * &b` keeps both. A real or complex number scales. An operator runs on its operands' device, and keeps the arrays between its
/// parts from one call to the next.
#[derive(Clone)]
#[must_use]
pub struct Linop<'a>(Arc<Node<'a>>);

/// What a [`Linop`] points to: one operator, or a combination of others, with its shapes.
struct Node<'a> {
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    kind: Kind<'a>,
    /// The arrays between its parts.
    spares: Spares,
}

/// What an operator is, as far as its normal form can make use of it.
enum Kind<'a> {
    /// The product with a number.
    Scale(Complex32),
    /// The product with an array.
    Multiply(Multiply<'a>),
    /// The product with a matrix along an axis.
    Matrix(Matrix),
    /// The centred, unitary FFT over these axes.
    Fft(Vec<usize>),
    Nufft(Nufft),
    OffResonantNufft(Arc<OffResonantNufft>),
    /// An [`Operator`], of whose structure nothing is known.
    Opaque(Opaque<'a>),
    Adjoint(Linop<'a>),
    /// The factors as they are written, so the last is applied first.
    Product(Vec<Linop<'a>>),
    Sum(Vec<Linop<'a>>),
    /// The parts' results joined along an axis.
    Stack(Vec<Linop<'a>>, usize),
}

/// Whether an operator itself is applied, or its adjoint.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Adjoint,
}

impl Direction {
    fn reversed(self) -> Self {
        match self {
            Self::Forward => Self::Adjoint,
            Self::Adjoint => Self::Forward,
        }
    }
}

impl<'a> Linop<'a> {
    fn of_kind(input_shape: &[usize], output_shape: &[usize], kind: Kind<'a>) -> Self {
        Self(Arc::new(Node {
            input_shape: input_shape.to_vec(),
            output_shape: output_shape.to_vec(),
            kind,
            spares: Spares::default(),
        }))
    }

    /// The shape of the arrays that the operator takes.
    pub fn input_shape(&self) -> &[usize] {
        &self.0.input_shape
    }

    /// The shape of the arrays that the operator gives.
    pub fn output_shape(&self) -> &[usize] {
        &self.0.output_shape
    }

    /// The operator's conjugate transpose.
    pub fn adjoint(&self) -> Self {
        let kind = match &self.0.kind {
            Kind::Adjoint(original) => return original.clone(),
            Kind::Scale(factor) => Kind::Scale(factor.conj()),
            Kind::Product(factors) => Kind::Product(factors.iter().rev().map(Self::adjoint).collect()),
            _ => Kind::Adjoint(self.clone()),
        };
        Self::of_kind(self.output_shape(), self.input_shape(), kind)
    }

    /// Whether `test` holds for any [`Operator`] that this one is made of.
    fn has_opaque_part(&self, test: &dyn Fn(&Opaque) -> bool) -> bool {
        match &self.0.kind {
            Kind::Opaque(opaque) => test(opaque),
            Kind::Adjoint(original) => original.has_opaque_part(test),
            Kind::Product(parts) | Kind::Sum(parts) | Kind::Stack(parts, _) => {
                parts.iter().any(|part| part.has_opaque_part(test))
            }
            Kind::Scale(_) | Kind::Multiply(_) | Kind::Matrix(_) | Kind::Fft(_) | Kind::Nufft(_) => false,
            Kind::OffResonantNufft(_) => false,
        }
    }
}

impl std::fmt::Display for Linop<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = |parts: &[Self], separator| parts.iter().map(Self::to_string).collect::<Vec<_>>().join(separator);
        match &self.0.kind {
            Kind::Scale(factor) if factor.im == 0.0 => write!(f, "{}", factor.re),
            Kind::Scale(factor) => write!(f, "({factor})"),
            Kind::Multiply(_) => f.write_str("multiply"),
            Kind::Matrix(_) => f.write_str("matrix"),
            Kind::Fft(_) => f.write_str("fft"),
            Kind::Nufft(_) => f.write_str("nufft"),
            Kind::OffResonantNufft(_) => f.write_str("off-resonant nufft"),
            Kind::Opaque(opaque) => f.write_str(opaque.operator.name()),
            Kind::Adjoint(original) => write!(f, "{original}ᴴ"),
            Kind::Product(factors) => f.write_str(&joined(factors, " * ")),
            Kind::Sum(terms) => write!(f, "({})", joined(terms, " + ")),
            Kind::Stack(parts, _) => write!(f, "[{}]", joined(parts, "; ")),
        }
    }
}

impl std::fmt::Debug for Linop<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}, from {:?} to {:?}", self.input_shape(), self.output_shape())
    }
}
