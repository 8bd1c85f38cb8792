//! Runs one *sweep*: butterflies of one radix that together visit every row of a tile once.
//!
//! A row holds one element of each of several lines, a line to a SIMD lane. The rows may be read from anywhere in
//! memory and written anywhere, so the first and the last sweep can work on the arrays themselves.

use pulp::{Arch, Simd, WithSimd};

use super::butterflies::{Sink, constants, transform};
use super::prefetch::{Prefetch, fetch_row};
use super::recipe::{self, LARGEST_REPEATED_RADIX};
use super::vector::{Precision, Twiddle, Vector};

/// Rows of whole vectors: `offsets`, in scalars from `base`, lists those of each butterfly in turn.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, F> {
    pub base: *mut F,
    pub offsets: &'a [i32],
}

/// A sweep's constants, in the precision of the data.
pub(super) struct Sweep<F> {
    radix: usize,
    /// The cosines and sines within one butterfly.
    constants: Vec<[F; 2]>,
    /// The factors on the butterflies' results, `radix - 1` for each. Empty if all are 1.
    twiddles: Vec<Twiddle<F>>,
}

/// What one run of a sweep works on.
pub(super) struct Job<'a, F> {
    pub from: Rows<'a, F>,
    pub to: Rows<'a, F>,
    /// The lines in a row.
    pub width: usize,
    /// A factor on all results. Only a sweep without twiddles takes one, and the last sweep never has any.
    pub scale: Option<F>,
    pub prefetch: &'a mut Prefetch,
    /// Whether each butterfly fetches the rows that the next will write. Stores that miss the first-level cache wait in turn.
    /// Only the last sweep does this.
    pub is_output_cold: bool,
}

impl<F: Precision> Sweep<F> {
    pub fn new(recipe: &recipe::Sweep) -> Self {
        let twiddles = recipe.twiddles.iter().map(|root| Twiddle::new(root.re, root.im)).collect();
        Self { radix: recipe.radix, constants: constants(recipe.radix), twiddles }
    }

    /// Runs the code that was compiled for this radix and this CPU.
    ///
    /// # Safety
    /// The job's rows are this sweep's, `width` is a whole number of `arch`'s vectors, and that many elements can be
    /// read at each row of `from` and written at each row of `to`.
    pub unsafe fn run(&self, arch: Arch, job: Job<'_, F>) {
        macro_rules! by_radix {
            ($($radix:literal)*) => {
                match self.radix {
                    $($radix => arch.dispatch(Kernel::<F, $radix> { sweep: self, job }),)*
                    other => unreachable!("no recipe has radix {other}"),
                }
            };
        }
        by_radix!(2 3 4 5 6 7 8 9 10 11 13 16 17 19 23 29 31)
    }
}

/// The sweep for radix `R`. It is built only by [`Sweep::run`], whose promises it relies on.
struct Kernel<'a, 'b, F, const R: usize> {
    sweep: &'a Sweep<F>,
    job: Job<'b, F>,
}

impl<F: Precision, const R: usize> WithSimd for Kernel<'_, '_, F, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // The constant conditions keep loops that no plan uses from being compiled.
        if const { S::IS_SCALAR } {
            unreachable!("tiles are planned only for CPUs with SIMD");
        } else if const { R <= LARGEST_REPEATED_RADIX } && !self.sweep.twiddles.is_empty() {
            self.butterflies(simd, Twiddled { all: &self.sweep.twiddles, current: &[] });
        } else if const { R <= LARGEST_REPEATED_RADIX } && self.job.scale.is_none() {
            self.butterflies(simd, Plain);
        } else {
            self.butterflies(simd, Scaled(Vector::splat(simd, self.job.scale.unwrap_or(F::one()))));
        }
    }
}

impl<F: Precision, const R: usize> Kernel<'_, '_, F, R> {
    /// Loads, transforms and stores the rows of each butterfly, one vector of lines after another.
    #[inline(always)]
    fn butterflies<S: Simd, A: Finish<F, S>>(&mut self, simd: S, mut finish: A) {
        let Job { from, to, width, is_output_cold, .. } = self.job;
        let constants = &self.sweep.constants[..];
        let mut prefetch = *self.job.prefetch;
        // Offsets count scalars, of which a complex number has two.
        for column in (0..2 * width).step_by(2 * Vector::<F, S>::LANES) {
            let from_base = from.base.wrapping_add(column);
            let to_base = to.base.wrapping_add(column);
            let to_fetch = if A::MAY_BE_LAST && is_output_cold && column == 0 { &to.offsets[R..] } else { &[] };
            let mut to_fetch = to_fetch.as_chunks::<R>().0.iter();
            for (inputs, outputs) in from.offsets.as_chunks::<R>().0.iter().zip(to.offsets.as_chunks::<R>().0) {
                finish.next_butterfly(R);
                if column == 0 {
                    prefetch.advance(R);
                }
                if let Some(next_outputs) = to_fetch.next() {
                    for &offset in next_outputs {
                        fetch_row(to.base.wrapping_offset(offset as isize).cast());
                    }
                }
                let mut x = [Vector::splat(simd, F::zero()); R];
                for j in 0..R {
                    // SAFETY: promised to `Sweep::run`.
                    x[j] = unsafe { Vector::load(simd, from_base.offset(inputs[j] as isize)) };
                }
                transform(simd, x, constants, &Store { base: to_base, offsets: outputs, finish: &finish });
            }
        }
        *self.job.prefetch = prefetch;
    }
}

/// What is done to a butterfly's results before they are stored.
trait Finish<F: Precision, S: Simd> {
    /// Whether the last sweep of a transform may finish in this way.
    const MAY_BE_LAST: bool = true;

    /// Moves on to the next butterfly, before any of its results.
    #[inline(always)]
    fn next_butterfly(&mut self, _radix: usize) {}

    /// What is stored for result `k` of the current butterfly.
    fn apply(&self, k: usize, value: Vector<F, S>) -> Vector<F, S>;
}

/// Leaves the results as they are.
struct Plain;

impl<F: Precision, S: Simd> Finish<F, S> for Plain {
    #[inline(always)]
    fn apply(&self, _: usize, value: Vector<F, S>) -> Vector<F, S> {
        value
    }
}

/// Multiplies all results by one real factor.
struct Scaled<F: Precision, S: Simd>(Vector<F, S>);

impl<F: Precision, S: Simd> Finish<F, S> for Scaled<F, S> {
    #[inline(always)]
    fn apply(&self, _: usize, value: Vector<F, S>) -> Vector<F, S> {
        value * self.0
    }
}

/// Multiplies each result but the first by its twiddle, and starts over when the table runs out.
struct Twiddled<'a, F> {
    all: &'a [Twiddle<F>],
    /// The twiddles of the current butterfly, and of those after it.
    current: &'a [Twiddle<F>],
}

impl<F: Precision, S: Simd> Finish<F, S> for Twiddled<'_, F> {
    const MAY_BE_LAST: bool = false;

    #[inline(always)]
    fn next_butterfly(&mut self, radix: usize) {
        self.current = if self.current.len() >= radix { &self.current[radix - 1..] } else { self.all };
        // This one check lets the compiler drop those of `apply`.
        assert!(self.current.len() >= radix - 1);
    }

    #[inline(always)]
    fn apply(&self, k: usize, value: Vector<F, S>) -> Vector<F, S> {
        if k == 0 { value } else { value.twiddled(&self.current[k - 1]) }
    }
}

/// Finishes the results of one butterfly and writes them to their rows.
struct Store<'a, F, A, const R: usize> {
    base: *mut F,
    offsets: &'a [i32; R],
    finish: &'a A,
}

impl<F: Precision, S: Simd, A: Finish<F, S>, const R: usize> Sink<F, S> for Store<'_, F, A, R> {
    #[inline(always)]
    fn one(&self, k: usize, value: Vector<F, S>) {
        // SAFETY: promised to `Sweep::run`.
        unsafe { self.finish.apply(k, value).store(self.base.offset(self.offsets[k] as isize)) }
    }
}
