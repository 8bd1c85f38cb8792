//! The trait for operators of your own, and the ways to make a [`Linop`] of one.

use std::sync::Arc;

use super::{Array, Direction, Kind, Linop};
use crate::{ArrayRef, Complex32, Error, Result};

/// A linear operator and its adjoint, which [`Linop::new`] lets you combine with others and give to a solver.
///
/// Only the shapes, [`forward`](Self::forward) and [`adjoint`](Self::adjoint) are needed. The other methods tell what you know
/// of the operator, to make solvers faster. [`Linop::adjoint_error`] tests the adjoint.
///
/// ```
/// use larmor::{ArrayRef, Complex32, Result, linop::{Linop, Operator}};
///
/// /// Mirrors an image from top to bottom.
/// struct Flip {
///     shape: [usize; 2],
/// }
///
/// impl Operator for Flip {
///     fn input_shape(&self) -> &[usize] {
///         &self.shape
///     }
///
///     fn output_shape(&self) -> &[usize] {
///         &self.shape
///     }
///
///     fn forward(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
///         output.assign(input.view().flip(0)?)
///     }
///
///     fn adjoint(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
///         self.forward(input, output)
///     }
/// }
///
/// let model = (Linop::fft_centered(&[8, 6], &[0, 1])? * Linop::new(Flip { shape: [8, 6] }))?;
/// assert!(model.adjoint_error(&larmor::Device::cpu())? < 1e-5);
/// # Ok::<(), larmor::Error>(())
/// ```
pub trait Operator: Send + Sync {
    /// The shape of the arrays that the operator takes.
    fn input_shape(&self) -> &[usize];

    /// The shape of the arrays that the operator gives.
    fn output_shape(&self) -> &[usize];

    /// Overwrites all of `output` with the operator applied to `input`. A [`Linop`] has checked their shapes. Both may have any
    /// strides, and be on any device.
    ///
    /// # Errors
    /// Any error that you return reaches the caller of the `Linop`, or of the solver.
    fn forward(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()>;

    /// Overwrites all of `output`, which has the operator's input shape, with the adjoint applied to `input`.
    ///
    /// If the operator `A` is linear only over the reals, its adjoint is the one for which `⟨A x, y⟩` and `⟨x, Aᴴ y⟩` have the
    /// same real part.
    ///
    /// # Errors
    /// Any error that you return reaches the caller of the [`Linop`], or of the solver.
    fn adjoint(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()>;

    /// What the operator is called when it is printed, and in errors. By default that is `custom`.
    fn name(&self) -> &str {
        "custom"
    }

    /// A faster way to apply the adjoint after the operator, if there is one. [`Linop::normal`] asks for it, so it is built only
    /// when it is needed. For a form that borrows arrays, use [`Linop::with_normal`].
    ///
    /// # Errors
    /// Any error that you return reaches the caller of [`Linop::normal`], or of the solver.
    fn normal(&self) -> Result<Option<Linop<'static>>> {
        Ok(None)
    }

    /// A factor that no array's norm grows by more than, if one is known. It spares solvers a power iteration for their step
    /// length. One that is too large slows them down, and one that is too small makes them diverge.
    fn norm_bound(&self) -> Option<f32> {
        None
    }

    /// Whether `A(i x)` is `i A(x)`, which lets a complex factor be applied on the side with fewer elements.
    ///
    /// An operator that conjugates, or takes the real part, is linear only over the reals and must not claim this. The default,
    /// `false`, gives right results for both kinds.
    fn is_complex_linear(&self) -> bool {
        false
    }
}

/// An [`Operator`] inside a [`Linop`].
#[derive(Clone)]
pub(super) struct Opaque<'a> {
    pub operator: Arc<dyn Operator + 'a>,
    pub author: Author,
    /// What [`Linop::with_normal`] was given, which takes the place of the operator's own normal form.
    pub given_normal: Option<Linop<'a>>,
}

/// Who wrote an operator. A solver tests the adjoint of a user's before it relies on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    Library,
    User,
}

impl<'a> Linop<'a> {
    /// Makes an [`Operator`] of your own one that combines with others. Its shapes are read once, here.
    pub fn new(operator: impl Operator + 'a) -> Self {
        Self::opaque(Arc::new(operator), Author::User)
    }

    /// Makes a `Linop` of one of this library's own operators, whose adjoint needs no test.
    pub(super) fn built_in(operator: impl Operator + 'a) -> Self {
        Self::opaque(Arc::new(operator), Author::Library)
    }

    fn opaque(operator: Arc<dyn Operator + 'a>, author: Author) -> Self {
        let opaque = Opaque { operator: operator.clone(), author, given_normal: None };
        Self::of_kind(operator.input_shape(), operator.output_shape(), Kind::Opaque(opaque))
    }

    /// An operator of your own from two closures, where implementing [`Operator`] is not worth it. Each overwrites all of its
    /// second argument, whose shape has been checked. Both arguments may have any strides.
    ///
    /// It need be linear only over the reals, as conjugating or taking the real part is. Its adjoint is then the one for which
    /// `⟨A x, y⟩` and `⟨x, Aᴴ y⟩` have the same real part.
    ///
    /// ```
    /// use larmor::linop::Linop;
    /// let sum = Linop::custom(&[5, 3], &[3], |x, y| y.assign(x.sum(0)), |y, x| x.assign(y));
    /// assert!(sum.adjoint_error(&larmor::Device::cpu())? < 1e-5);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn custom(
        input_shape: &[usize],
        output_shape: &[usize],
        forward: impl Fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> Result<()> + Send + Sync + 'a,
        adjoint: impl Fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self::new(Closures {
            input_shape: input_shape.to_vec(),
            output_shape: output_shape.to_vec(),
            forward: Box::new(forward),
            adjoint: Box::new(adjoint),
        })
    }

    /// Gives the operator a faster way to apply its adjoint after it, which [`normal`](Self::normal) then uses.
    ///
    /// # Errors
    /// Unless `normal` both takes and gives arrays of this operator's input shape.
    pub fn with_normal(self, normal: Self) -> Result<Self> {
        self.check_normal(&normal)?;
        let mut opaque = self.as_opaque();
        opaque.given_normal = Some(normal);
        Ok(Self::of_kind(self.input_shape(), self.output_shape(), Kind::Opaque(opaque)))
    }

    /// Refuses a `normal` form that has the wrong shapes for this operator.
    pub(super) fn check_normal(&self, normal: &Self) -> Result<()> {
        for shape in [normal.input_shape(), normal.output_shape()] {
            if shape != self.input_shape() {
                return Err(Error::shape_mismatch(
                    "an operator's input and its normal form",
                    self.input_shape(),
                    shape,
                ));
            }
        }
        Ok(())
    }

    /// The operator with its structure hidden, so that no other normal form is found in that.
    fn as_opaque(&self) -> Opaque<'a> {
        if let Kind::Opaque(opaque) = &self.0.kind {
            return opaque.clone();
        }
        Opaque { operator: Arc::new(Hidden(self.clone())), author: Author::User, given_normal: None }
    }
}

/// A function that overwrites its second array.
type Closure<'a> = Box<dyn Fn(&Array, &mut Array) -> Result<()> + Send + Sync + 'a>;

/// The operator of [`Linop::custom`].
struct Closures<'a> {
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    forward: Closure<'a>,
    adjoint: Closure<'a>,
}

impl Operator for Closures<'_> {
    fn input_shape(&self) -> &[usize] {
        &self.input_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        (self.forward)(input, output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        (self.adjoint)(input, output)
    }
}

/// A [`Linop`] that shows nothing of its structure.
struct Hidden<'a>(Linop<'a>);

impl Operator for Hidden<'_> {
    fn input_shape(&self) -> &[usize] {
        self.0.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.0.output_shape()
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.0.run(input, output, Direction::Forward)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.0.run(input, output, Direction::Adjoint)
    }
}
