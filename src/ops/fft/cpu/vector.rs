//! A SIMD register of complex numbers, one from each of several lines.
//!
//! A *lane* is the place of one complex number, with its real and imaginary *parts* side by side. Everything here is
//! inlined, so that it is compiled with the instruction set of its caller.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, cast};
use pulp::Simd;

use crate::{Complex, Float};

/// Gives pulp's operations on `f32` and `f64` one set of names.
pub(in crate::ops::fft) trait Precision: Float {
    type Register<S: Simd>: Pod;
    /// Puts `value` in both parts of every lane.
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Register<S>;
    /// Puts the complex `value` in every lane.
    fn splat_pair<S: Simd>(simd: S, value: Complex<Self>) -> Self::Register<S>;
    fn plus<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    fn minus<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    /// Multiplies part by part, which is not the complex product.
    fn times<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    /// `a * b + c`, part by part.
    fn fused<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>, c: Self::Register<S>) -> Self::Register<S>;
    /// The complex product, lane by lane.
    fn product<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    /// Exchanges the real and the imaginary part of each lane.
    fn swap_parts<S: Simd>(simd: S, a: Self::Register<S>) -> Self::Register<S>;
}

macro_rules! precision {
    ($float:ty, $register:ident, $splat:ident, $splat_pair:ident, $add:ident, $sub:ident, $mul:ident, $fused:ident, $product:ident, $swap:ident) => {
        impl Precision for $float {
            type Register<S: Simd> = S::$register;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$register {
                cast(simd.$splat(value))
            }

            #[inline(always)]
            fn splat_pair<S: Simd>(simd: S, value: Complex<Self>) -> S::$register {
                simd.$splat_pair(value)
            }

            #[inline(always)]
            fn plus<S: Simd>(simd: S, a: S::$register, b: S::$register) -> S::$register {
                simd.$add(a, b)
            }

            #[inline(always)]
            fn minus<S: Simd>(simd: S, a: S::$register, b: S::$register) -> S::$register {
                simd.$sub(a, b)
            }

            #[inline(always)]
            fn times<S: Simd>(simd: S, a: S::$register, b: S::$register) -> S::$register {
                cast(simd.$mul(cast(a), cast(b)))
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$register, b: S::$register, c: S::$register) -> S::$register {
                cast(simd.$fused(cast(a), cast(b), cast(c)))
            }

            #[inline(always)]
            fn product<S: Simd>(simd: S, a: S::$register, b: S::$register) -> S::$register {
                simd.$product(a, b)
            }

            #[inline(always)]
            fn swap_parts<S: Simd>(simd: S, a: S::$register) -> S::$register {
                simd.$swap(a)
            }
        }
    };
}

precision!(
    f32,
    c32s,
    splat_f32s,
    splat_c32s,
    add_c32s,
    sub_c32s,
    mul_f32s,
    mul_add_e_f32s,
    mul_e_c32s,
    swap_re_im_c32s
);
precision!(
    f64,
    c64s,
    splat_f64s,
    splat_c64s,
    add_c64s,
    sub_c64s,
    mul_f64s,
    mul_add_e_f64s,
    mul_e_c64s,
    swap_re_im_c64s
);

/// A complex factor `w`, laid out so that multiplying by it takes one shuffle and two multiplications.
#[derive(Clone, Copy)]
pub(super) struct Twiddle<F> {
    /// `(w.re, w.re)`.
    straight: Complex<F>,
    /// `(-w.im, w.im)`.
    crossed: Complex<F>,
}

impl<F: Float> Twiddle<F> {
    #[inline(always)]
    pub fn new(re: f64, im: f64) -> Self {
        let re: F = crate::array::cast(re);
        let im: F = crate::array::cast(im);
        Self { straight: Complex::new(re, re), crossed: Complex::new(-im, im) }
    }
}

/// A register of complex numbers. Its operators `+`, `-` and `*` work part by part.
#[derive(Clone, Copy)]
pub(super) struct Vector<F: Precision, S: Simd> {
    simd: S,
    register: F::Register<S>,
}

impl<F: Precision, S: Simd> Vector<F, S> {
    /// The complex numbers in a register.
    pub const LANES: usize = size_of::<F::Register<S>>() / size_of::<Complex<F>>();

    /// Wraps another `register` of the same instruction set.
    #[inline(always)]
    fn with(self, register: F::Register<S>) -> Self {
        Self { simd: self.simd, register }
    }

    /// Puts `value` in both parts of every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: F) -> Self {
        Self { simd, register: F::splat(simd, value) }
    }

    /// A vector of the same instruction set with `value` in every lane.
    #[inline(always)]
    pub fn splat_pair(self, value: Complex<F>) -> Self {
        self.with(F::splat_pair(self.simd, value))
    }

    /// The address of the first lane.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const Complex<F> {
        std::ptr::from_ref(&self.register).cast()
    }

    /// Reads a vector from memory of any alignment.
    ///
    /// # Safety
    /// `from` is valid for reading `LANES` complex numbers.
    #[inline(always)]
    pub unsafe fn load(simd: S, from: *const F) -> Self {
        // SAFETY: the caller's promise.
        Self { simd, register: unsafe { from.cast::<F::Register<S>>().read_unaligned() } }
    }

    /// Writes the vector to memory of any alignment.
    ///
    /// # Safety
    /// `to` is valid for writing `LANES` complex numbers.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut F) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<F::Register<S>>().write_unaligned(self.register) }
    }

    /// `self * factor + addend`, part by part.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(F::fused(self.simd, self.register, factor.register, addend.register))
    }

    /// Exchanges the real and the imaginary part of each lane.
    #[inline(always)]
    pub fn swap_parts(self) -> Self {
        self.with(F::swap_parts(self.simd, self.register))
    }

    /// `[self - i·other, self + i·other]`.
    #[inline(always)]
    pub fn minus_plus_i(self, other: Self) -> [Self; 2] {
        let swapped = other.swap_parts();
        let one = F::one();
        [
            swapped.mul_add(self.splat_pair(Complex::new(one, -one)), self),
            swapped.mul_add(self.splat_pair(Complex::new(-one, one)), self),
        ]
    }

    /// `-i·self`.
    #[inline(always)]
    pub fn times_minus_i(self) -> Self {
        self.swap_parts() * self.splat_pair(Complex::new(F::one(), -F::one()))
    }

    /// `[self + factor·other, self - factor·other]`.
    #[inline(always)]
    pub fn plus_minus_scaled(self, factor: F, other: Self) -> [Self; 2] {
        [other.mul_add(Self::splat(self.simd, factor), self), other.mul_add(Self::splat(self.simd, -factor), self)]
    }

    /// The complex conjugate.
    #[inline(always)]
    pub fn conj(self) -> Self {
        self * self.splat_pair(Complex::new(F::one(), -F::one()))
    }

    /// The complex product with `other`, lane by lane.
    #[inline(always)]
    pub fn product(self, other: Self) -> Self {
        self.with(F::product(self.simd, self.register, other.register))
    }

    /// The complex product with `twiddle`.
    #[inline(always)]
    pub fn twiddled(self, twiddle: &Twiddle<F>) -> Self {
        self.swap_parts().mul_add(self.splat_pair(twiddle.crossed), self * self.splat_pair(twiddle.straight))
    }
}

macro_rules! part_by_part {
    ($($Trait:ident $method:ident $operation:ident),*) => {$(
        impl<F: Precision, S: Simd> $Trait for Vector<F, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(F::$operation(self.simd, self.register, other.register))
            }
        }
    )*};
}

part_by_part!(Add add plus, Sub sub minus, Mul mul times);
