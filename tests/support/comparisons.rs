//! Compares results with what is expected of them. Arrays are first made "wide": complex, and of double precision.

use larmor::ndarray::{ArrayD, ArrayViewD};
use larmor::{ArrayRef, Complex32, Complex64, Element};

/// An element as a double-precision complex number, without the library's casts.
pub trait Wide: Element {
    fn wide(self) -> Complex64;
}

macro_rules! wide_reals {
    ($($type:ty)*) => {$(
        impl Wide for $type {
            fn wide(self) -> Complex64 {
                Complex64::new(self as f64, 0.0)
            }
        }
    )*};
}
wide_reals!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);

impl Wide for Complex32 {
    fn wide(self) -> Complex64 {
        Complex64::new(self.re.into(), self.im.into())
    }
}

impl Wide for Complex64 {
    fn wide(self) -> Complex64 {
        self
    }
}

/// A copy of `array` as an ndarray of double-precision complex numbers.
pub fn wide<T: Wide>(array: &ArrayRef<T>) -> ArrayD<Complex64> {
    ArrayViewD::from(array.host().unwrap()).mapv(T::wide)
}

/// The L2 norm over all elements.
pub fn norm(array: &ArrayD<Complex64>) -> f64 {
    array.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// The normalised root mean square error, `‖actual − expected‖ / ‖expected‖`, of two arrays of one shape.
#[track_caller]
pub fn nrmse(actual: &ArrayD<Complex64>, expected: &ArrayD<Complex64>) -> f64 {
    assert_eq!(actual.shape(), expected.shape());
    norm(&(actual - expected)) / norm(expected)
}

/// Fails unless the shapes are equal and the relative L2 error is at most `tolerance`.
#[track_caller]
pub fn assert_close<T: Wide>(
    actual: &ArrayRef<T>,
    expected: &ArrayD<Complex64>,
    tolerance: f64,
    case: impl std::fmt::Display,
) {
    assert_eq!(actual.shape(), expected.shape(), "{case}");
    let error = norm(&(wide(actual) - expected));
    let size = norm(expected);
    assert!(error <= tolerance * size, "{case}: relative error {:e} on {:?}", error / size, actual.device());
}

/// Fails unless `text` has each of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{text:?} lacks {part:?}");
    }
}

/// Fails unless `result` is an error whose message has each of `parts`.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: larmor::Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should be refused").to_string();
    assert_mentions(&message, parts);
}
