//! A row of running sums for one reduction, without its types, so that one walk over the terms can feed several.

use std::any::Any;

use pulp::{Arch, Simd, WithSimd};

use super::products::{InexactProduct, WrappingProduct};
use super::reducers::{Accumulator, Extreme, IndexOfExtreme, InexactSum, Rss, WrappingSum};
use crate::ops::expr::op::Reducer;
use crate::{Complex, Complex64, DType, Element, Float, Ordered};

/// The sums that a long run of terms is spread over, so that they can be added as vectors.
pub(super) const LANES: usize = 16;

/// What the elements of a reduction's tile have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TileOf {
    /// The elements are terms of one result, and are spread over [`LANES`] sums.
    Terms,
    /// Each is a term of another result, and has a sum of its own.
    Results,
}

/// A row of running sums.
pub(super) trait Sums: Any + Send {
    /// Empties every sum.
    fn clear(&mut self);

    /// Merges a tile's terms into the sums. `indices` gives the number of each among the terms of its result.
    ///
    /// # Safety
    /// `terms` has an element of the reduction's type for each of `indices`.
    unsafe fn add_terms(&mut self, terms: *const u8, indices: &[u32], tile_of: TileOf);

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

/// A function that makes a row of empty sums, given their number.
pub(super) type NewSums = fn(usize) -> Box<dyn Sums>;

/// Finds the maker of sums for `reducer` on terms of the type `terms`.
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
        Reducer::Product => new_row::<WrappingProduct<T>>,
        _ => new_row::<WrappingSum<T>>,
    }
}

fn real<F: Float>(reducer: Reducer) -> NewSums {
    match reducer {
        Reducer::Sum => new_row::<InexactSum<F, f64, false>>,
        Reducer::Mean => new_row::<InexactSum<F, f64, true>>,
        Reducer::Product => new_row::<InexactProduct<F, f64>>,
        Reducer::Rss => new_row::<Rss<F>>,
        // Extremes are found as they are among integers.
        extreme => integer::<F>(extreme),
    }
}

fn complex<F: Float>(reducer: Reducer) -> NewSums {
    match reducer {
        Reducer::Sum => new_row::<InexactSum<Complex<F>, Complex64, false>>,
        Reducer::Mean => new_row::<InexactSum<Complex<F>, Complex64, true>>,
        Reducer::Product => new_row::<InexactProduct<Complex<F>, Complex64>>,
        _ => new_row::<Rss<Complex<F>>>,
    }
}

/// The sums of the accumulator `A`.
struct Row<A: Accumulator>(Vec<A::Sum>);

fn new_row<A: Accumulator + 'static>(len: usize) -> Box<dyn Sums> {
    Box::new(Row::<A>(vec![A::empty(); len]))
}

impl<A: Accumulator + 'static> Sums for Row<A> {
    fn clear(&mut self) {
        self.0.fill(A::empty());
    }

    unsafe fn add_terms(&mut self, terms: *const u8, indices: &[u32], tile_of: TileOf) {
        // SAFETY: the caller's promise.
        let terms = unsafe { std::slice::from_raw_parts(terms.cast(), indices.len()) };
        let adding = AddTerms::<A> { sums: &mut self.0, terms, indices, tile_of };
        // Integers are too rare to be worth a loop for each instruction set.
        if A::Term::DTYPE.is_integer() { adding.run() } else { Arch::new().dispatch(adding) }
    }

    fn merge(&mut self, later: &dyn Sums) {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are of one reduction");
        for (sum, more) in self.0.iter_mut().zip(&later.0) {
            *sum = A::merge(*sum, *more);
        }
    }

    unsafe fn finish_together(&self, count: usize, result: *mut u8) {
        let sum = self.0.iter().copied().fold(A::empty(), A::merge);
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

/// The loop of [`Sums::add_terms`], in a form that is compiled for each instruction set.
struct AddTerms<'a, A: Accumulator> {
    sums: &'a mut [A::Sum],
    terms: &'a [A::Term],
    indices: &'a [u32],
    tile_of: TileOf,
}

impl<A: Accumulator> AddTerms<'_, A> {
    #[inline(always)]
    fn run(self) {
        let Self { sums, mut terms, mut indices, tile_of } = self;
        if tile_of == TileOf::Terms
            && let Some(stored_lanes) = sums.first_chunk_mut::<LANES>()
        {
            let (term_chunks, last_terms) = terms.as_chunks::<LANES>();
            let (index_chunks, last_indices) = indices.as_chunks::<LANES>();

            // A copy can stay in the processor's registers throughout.
            let mut lanes = *stored_lanes;
            for (terms, indices) in term_chunks.iter().zip(index_chunks) {
                add_one_to_each::<A>(&mut lanes, terms, indices);
            }
            *stored_lanes = lanes;

            terms = last_terms;
            indices = last_indices;
        }
        add_one_to_each::<A>(sums, terms, indices);
    }
}

/// Merges the first term into the first sum, the second into the second, and so on.
#[inline(always)]
fn add_one_to_each<A: Accumulator>(sums: &mut [A::Sum], terms: &[A::Term], indices: &[u32]) {
    for ((sum, &term), &index) in sums.iter_mut().zip(terms).zip(indices) {
        *sum = A::merge(*sum, A::of_term(term, index));
    }
}

impl<A: Accumulator> WithSimd for AddTerms<'_, A> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.run();
    }
}
