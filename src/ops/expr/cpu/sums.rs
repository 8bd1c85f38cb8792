//! A row of running sums for one reduction, without its types, so that one walk over the terms can feed several.

use std::any::Any;

use pulp::{Arch, Simd, WithSimd};

use super::reducers::{Accumulator, Extreme, IndexOfExtreme, InexactSum, Rss, WrappingSum};
use crate::ops::expr::node::Reducer;
use crate::{Complex, Complex64, DType, Element, Float, Ordered};

/// The sums that a long run of terms is spread over, so that they can be added as vectors.
pub(super) const LANES: usize = 16;

pub(super) trait Sums: Any + Send {
    fn clear(&mut self);

    /// Merges terms into the sums: each into its own, or if `in_lanes`, all into [`LANES`] of them.
    ///
    /// # Safety
    /// `terms` has an element of the reduction's type for each of `indices`.
    unsafe fn absorb(&mut self, terms: *const u8, indices: &[u32], in_lanes: bool);

    /// Merges in the sums of `later` terms of the same reduction.
    fn merge(&mut self, later: &dyn Sums);

    /// Writes the one result of all the sums together, which have taken `count` terms.
    ///
    /// # Safety
    /// `result` has room for it.
    unsafe fn finish_together(&self, count: usize, result: *mut u8);

    /// Writes the result of each sum, which has taken `count` terms.
    ///
    /// # Safety
    /// `results` has room for them.
    unsafe fn finish_each(&self, count: usize, results: *mut u8);
}

/// Makes that many empty sums.
pub(super) type NewSums = fn(usize) -> Box<dyn Sums>;

pub(super) fn for_reducer(reducer: Reducer, terms: DType) -> NewSums {
    match terms {
        DType::U8 => integer::<u8>(reducer),
        DType::I8 => integer::<i8>(reducer),
        DType::U16 => integer::<u16>(reducer),
        DType::I16 => integer::<i16>(reducer),
        DType::U32 => integer::<u32>(reducer),
        DType::I32 => integer::<i32>(reducer),
        DType::U64 => integer::<u64>(reducer),
        DType::I64 => integer::<i64>(reducer),
        DType::F32 => real::<f32>(reducer),
        DType::F64 => real::<f64>(reducer),
        DType::C32 => complex::<f32>(reducer),
        DType::C64 => complex::<f64>(reducer),
    }
}

fn integer<T: Ordered>(reducer: Reducer) -> NewSums {
    match reducer {
        Reducer::Min => new_row::<Extreme<T, false>>,
        Reducer::Max => new_row::<Extreme<T, true>>,
        Reducer::ArgMin => new_row::<IndexOfExtreme<T, false>>,
        Reducer::ArgMax => new_row::<IndexOfExtreme<T, true>>,
        _ => new_row::<WrappingSum<T>>,
    }
}

fn real<F: Float>(reducer: Reducer) -> NewSums {
    match reducer {
        Reducer::Sum => new_row::<InexactSum<F, f64, false>>,
        Reducer::Mean => new_row::<InexactSum<F, f64, true>>,
        Reducer::Rss => new_row::<Rss<F>>,
        extreme => integer::<F>(extreme),
    }
}

fn complex<F: Float>(reducer: Reducer) -> NewSums {
    match reducer {
        Reducer::Sum => new_row::<InexactSum<Complex<F>, Complex64, false>>,
        Reducer::Mean => new_row::<InexactSum<Complex<F>, Complex64, true>>,
        _ => new_row::<Rss<Complex<F>>>,
    }
}

struct Row<A: Accumulator>(Vec<A::Sum>);

fn new_row<A: Accumulator + 'static>(len: usize) -> Box<dyn Sums> {
    Box::new(Row::<A>(vec![A::identity(); len]))
}

impl<A: Accumulator + 'static> Sums for Row<A> {
    fn clear(&mut self) {
        self.0.fill(A::identity());
    }

    unsafe fn absorb(&mut self, terms: *const u8, indices: &[u32], in_lanes: bool) {
        // SAFETY: the caller's promise.
        let terms = unsafe { std::slice::from_raw_parts(terms.cast(), indices.len()) };
        let absorb = Absorb::<A> { sums: &mut self.0, terms, indices, in_lanes };
        if A::Term::DTYPE.is_integer() { absorb.run() } else { Arch::new().dispatch(absorb) }
    }

    fn merge(&mut self, later: &dyn Sums) {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are of one reduction");
        for (sum, more) in self.0.iter_mut().zip(&later.0) {
            *sum = A::merge(*sum, *more);
        }
    }

    unsafe fn finish_together(&self, count: usize, result: *mut u8) {
        let sum = self.0.iter().copied().fold(A::identity(), A::merge);
        // SAFETY: the caller's promise.
        unsafe { result.cast::<A::Output>().write(A::finish(sum, count)) }
    }

    unsafe fn finish_each(&self, count: usize, results: *mut u8) {
        for (place, &sum) in self.0.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { results.cast::<A::Output>().add(place).write(A::finish(sum, count)) }
        }
    }
}

/// The loop of [`Sums::absorb`], in a form that is compiled for each instruction set.
struct Absorb<'a, A: Accumulator> {
    sums: &'a mut [A::Sum],
    terms: &'a [A::Term],
    indices: &'a [u32],
    in_lanes: bool,
}

impl<A: Accumulator> Absorb<'_, A> {
    #[inline(always)]
    fn run(self) {
        #[inline(always)]
        fn each<A: Accumulator>(sums: &mut [A::Sum], terms: &[A::Term], indices: &[u32]) {
            for ((sum, &term), &index) in sums.iter_mut().zip(terms).zip(indices) {
                *sum = A::merge(*sum, A::lift(term, index));
            }
        }
        let Self { sums, mut terms, mut indices, in_lanes } = self;
        if in_lanes && let Some(held) = sums.first_chunk_mut::<LANES>() {
            let (term_runs, index_runs);
            ((term_runs, terms), (index_runs, indices)) = (terms.as_chunks::<LANES>(), indices.as_chunks::<LANES>());
            let mut lanes = *held;
            for (terms, indices) in term_runs.iter().zip(index_runs) {
                each::<A>(&mut lanes, terms, indices);
            }
            *held = lanes;
        }
        each::<A>(sums, terms, indices);
    }
}

impl<A: Accumulator> WithSimd for Absorb<'_, A> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.run();
    }
}
