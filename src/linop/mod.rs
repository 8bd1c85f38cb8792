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

mod algebra;
mod apply;
mod measure;
mod multiply;
mod normal;
mod pieces;
mod standard;

use std::sync::Arc;

pub(crate) use pieces::Pieces;

use self::multiply::Multiply;
use crate::array::Spares;
use crate::ops::Nufft;
use crate::{ArrayRef, Complex32, Result};

/// The name of a user's operator.
const CUSTOM: &str = "custom";

/// A linear operator from arrays of one shape to arrays of another. Clones share it.
///
/// `a * b` applies `b` first, and `a + b` and `a - b` combine results. Each checks the shapes and gives a `Result`, which can be
/// multiplied on. `&a * &b` keeps both. A real or complex number scales. An operator runs on its operands' device, and keeps the arrays between its
/// parts from one call to the next.
#[derive(Clone)]
#[must_use]
pub struct Linop<'a>(Arc<Node<'a>>);

struct Node<'a> {
    input: Vec<usize>,
    output: Vec<usize>,
    kind: Kind<'a>,
    spares: Spares,
}

/// What an operator is, as far as its normal form can make use of it.
enum Kind<'a> {
    Scale(Complex32),
    Multiply(Multiply<'a>),
    Fft(Vec<usize>),
    Nufft(Nufft),
    Opaque(Opaque<'a>),
    Adjoint(Linop<'a>),
    /// As written, so the last is applied first.
    Product(Vec<Linop<'a>>),
    Sum(Vec<Linop<'a>>),
    /// Results joined along an axis.
    Stack(Vec<Linop<'a>>, usize),
}

/// Overwrites the second array.
type Function<'a> = Arc<dyn Fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> Result<()> + Send + Sync + 'a>;

#[derive(Clone)]
struct Opaque<'a> {
    name: &'static str,
    /// The forward form and the adjoint.
    functions: [Function<'a>; 2],
    normal: Option<Linop<'a>>,
    /// No vector grows by more than this factor.
    bound: Option<f32>,
}

impl<'a> Linop<'a> {
    fn new(input: &[usize], output: &[usize], kind: Kind<'a>) -> Self {
        Self(Arc::new(Node { input: input.to_vec(), output: output.to_vec(), kind, spares: Spares::default() }))
    }

    /// An operator of your own. Each function overwrites all of its second argument, whose shape has been checked.
    /// Both may have any strides.
    ///
    /// It need be linear only over the reals, as conjugating or taking the real part is. Its adjoint is then the one for which
    /// `⟨A x, y⟩` and `⟨x, Aᴴ y⟩` have the same real part.
    ///
    /// ```
    /// use larmor::linop::Linop;
    /// let sum = Linop::custom(&[5, 3], &[3], |x, y| y.assign(x.sum(&[0])), |y, x| x.assign(y));
    /// assert!(sum.adjoint_error(&larmor::Device::cpu())? < 1e-5);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn custom(
        input_shape: &[usize],
        output_shape: &[usize],
        forward: impl Fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> Result<()> + Send + Sync + 'a,
        adjoint: impl Fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        let opaque =
            Opaque { name: CUSTOM, functions: [Arc::new(forward), Arc::new(adjoint)], normal: None, bound: None };
        Self::new(input_shape, output_shape, Kind::Opaque(opaque))
    }

    /// The same operator, with a faster way to apply its adjoint after it.
    pub fn with_normal(self, normal: Self) -> Result<Self> {
        if let Some(wrong) =
            [normal.input_shape(), normal.output_shape()].into_iter().find(|&shape| shape != self.input_shape())
        {
            return Err(crate::Error::shape_mismatch(
                "an operator's input and its normal form",
                self.input_shape(),
                wrong,
            ));
        }
        Ok(self.described(|opaque| opaque.normal = Some(normal)))
    }

    /// As an opaque operator, changed by `describe`.
    fn described(self, describe: impl FnOnce(&mut Opaque<'a>)) -> Self {
        let mut opaque = match &self.0.kind {
            Kind::Opaque(opaque) => opaque.clone(),
            _ => {
                let function =
                    |is_adjoint, own: Self| -> Function<'a> { Arc::new(move |from, to| own.run(from, to, is_adjoint)) };
                Opaque {
                    name: CUSTOM,
                    functions: [function(false, self.clone()), function(true, self.clone())],
                    normal: None,
                    bound: None,
                }
            }
        };
        describe(&mut opaque);
        Self::new(self.input_shape(), self.output_shape(), Kind::Opaque(opaque))
    }

    /// The shape that it takes.
    pub fn input_shape(&self) -> &[usize] {
        &self.0.input
    }

    /// The shape that it gives.
    pub fn output_shape(&self) -> &[usize] {
        &self.0.output
    }

    /// Its conjugate transpose.
    pub fn adjoint(&self) -> Self {
        let kind = match &self.0.kind {
            Kind::Adjoint(original) => return original.clone(),
            Kind::Scale(factor) => Kind::Scale(factor.conj()),
            Kind::Product(factors) => Kind::Product(factors.iter().rev().map(Self::adjoint).collect()),
            _ => Kind::Adjoint(self.clone()),
        };
        Self::new(self.output_shape(), self.input_shape(), kind)
    }
}

impl std::fmt::Display for Linop<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = |parts: &[Self], separator| parts.iter().map(Self::to_string).collect::<Vec<_>>().join(separator);
        match &self.0.kind {
            Kind::Scale(factor) if factor.im == 0.0 => write!(f, "{}", factor.re),
            Kind::Scale(factor) => write!(f, "({factor})"),
            Kind::Multiply(_) => f.write_str("multiply"),
            Kind::Fft(_) => f.write_str("fft"),
            Kind::Nufft(_) => f.write_str("nufft"),
            Kind::Opaque(opaque) => f.write_str(opaque.name),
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
