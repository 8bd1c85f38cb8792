//! A real or complex double from each of several matrices, one in each *lane* of a SIMD register.
//!
//! Lanes cannot branch apart, so a comparison gives a [`Mask`], which chooses between two results. Everything here is inlined, so
//! that it is compiled with the instruction set of its caller.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

/// A real number for each lane.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Reals<S: Simd> {
    register: S::f64s,
    /// This takes no memory. It shows that the processor has the instruction set.
    simd: S,
}

/// A complex number for each lane: all the real parts, and then all the imaginary ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complexes<S: Simd> {
    re: Reals<S>,
    im: Reals<S>,
}

/// A truth value for each lane.
#[derive(Clone, Copy)]
pub(super) struct Mask<S: Simd> {
    bits: S::m64s,
    simd: S,
}

/// [`Reals`] or [`Complexes`].
///
/// # Safety
/// The type is made of nothing but [`Reals`].
pub(super) unsafe trait Number<S: Simd>: Copy + Sub<Output = Self> {
    fn from_real(real: Reals<S>) -> Self;
    fn re(self) -> Reals<S>;
    fn conj(self) -> Self;
    /// The squared magnitude.
    fn abs2(self) -> Reals<S>;
    /// The sum of the parts' magnitudes, which needs no square.
    fn size(self) -> Reals<S>;
    fn scaled(self, factor: Reals<S>) -> Self;
    /// `self + a b`.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self - a b`.
    fn minus_product(self, a: Self, b: Self) -> Self;
    /// The quotient, which overflows or vanishes only if it must.
    fn over(self, divisor: Self) -> Self;
    /// `self` in the lanes where `mask` is true, and `otherwise` in the others.
    fn if_else(self, mask: Mask<S>, otherwise: Self) -> Self;

    #[inline(always)]
    fn splat(simd: S, value: f64) -> Self {
        Self::from_real(Reals { register: simd.splat_f64s(value), simd })
    }

    /// Sees `memory`, which is aligned for a register, as numbers.
    #[inline(always)]
    fn slice(_simd: S, memory: &mut [f64]) -> &mut [Self] {
        const { assert!(size_of::<S>() == 0) };
        let registers: &mut [S::f64s] = bytemuck::cast_slice_mut(memory);
        let len = size_of_val(registers) / size_of::<Self>();
        // SAFETY: a number is made of registers, which any bits fit, and of an `S`, of which the caller has one.
        unsafe { std::slice::from_raw_parts_mut(registers.as_mut_ptr().cast(), len) }
    }
}

impl<S: Simd> Reals<S> {
    /// Wraps another `register` of the same instruction set.
    #[inline(always)]
    fn with(self, register: S::f64s) -> Self {
        Self { register, simd: self.simd }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f64s(self.register))
    }

    /// Where this is greater than `other`, and neither is NaN.
    #[inline(always)]
    pub fn exceeds(self, other: Self) -> Mask<S> {
        Mask { bits: self.simd.greater_than_f64s(self.register, other.register), simd: self.simd }
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self { bits: self.simd.and_m64s(self.bits, other.bits), simd: self.simd }
    }

    /// Whether any lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.simd.first_true_m64s(self.bits) < S::F64_LANES
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $operation:ident),*) => {$(
        impl<S: Simd> $Trait for Reals<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$operation(self.register, other.register))
            }
        }
    )*};
}

operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> Neg for Reals<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f64s(self.register))
    }
}

impl<S: Simd> Sub for Complexes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

// SAFETY: it is one `Reals`.
unsafe impl<S: Simd> Number<S> for Reals<S> {
    #[inline(always)]
    fn from_real(real: Self) -> Self {
        real
    }

    #[inline(always)]
    fn re(self) -> Self {
        self
    }

    #[inline(always)]
    fn conj(self) -> Self {
        self
    }

    #[inline(always)]
    fn abs2(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn size(self) -> Self {
        self.with(self.simd.abs_f64s(self.register))
    }

    #[inline(always)]
    fn scaled(self, factor: Self) -> Self {
        self * factor
    }

    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self.with(self.simd.mul_add_e_f64s(a.register, b.register, self.register))
    }

    #[inline(always)]
    fn minus_product(self, a: Self, b: Self) -> Self {
        self.with(self.simd.negate_mul_add_e_f64s(a.register, b.register, self.register))
    }

    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }

    #[inline(always)]
    fn if_else(self, mask: Mask<S>, otherwise: Self) -> Self {
        self.with(self.simd.select_f64s(mask.bits, self.register, otherwise.register))
    }
}

// SAFETY: it is two `Reals`.
unsafe impl<S: Simd> Number<S> for Complexes<S> {
    #[inline(always)]
    fn from_real(real: Reals<S>) -> Self {
        Self { re: real, im: Reals::splat(real.simd, 0.0) }
    }

    #[inline(always)]
    fn re(self) -> Reals<S> {
        self.re
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    #[inline(always)]
    fn abs2(self) -> Reals<S> {
        self.re.abs2().plus_product(self.im, self.im)
    }

    #[inline(always)]
    fn size(self) -> Reals<S> {
        self.re.size() + self.im.size()
    }

    #[inline(always)]
    fn scaled(self, factor: Reals<S>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        Self {
            re: self.re.plus_product(a.re, b.re).minus_product(a.im, b.im),
            im: self.im.plus_product(a.re, b.im).plus_product(a.im, b.re),
        }
    }

    #[inline(always)]
    fn minus_product(self, a: Self, b: Self) -> Self {
        Self {
            re: self.re.minus_product(a.re, b.re).plus_product(a.im, b.im),
            im: self.im.minus_product(a.re, b.im).minus_product(a.im, b.re),
        }
    }

    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        let size = divisor.size();
        let direction = Self { re: divisor.re / size, im: divisor.im / size };
        let turned = Self::splat(size.simd, 0.0).plus_product(self, direction.conj());
        let length = direction.abs2() * size;
        Self { re: turned.re / length, im: turned.im / length }
    }

    #[inline(always)]
    fn if_else(self, mask: Mask<S>, otherwise: Self) -> Self {
        Self { re: self.re.if_else(mask, otherwise.re), im: self.im.if_else(mask, otherwise.im) }
    }
}
