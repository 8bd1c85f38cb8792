//! Pieces of WGSL that several kernel generators write.

pub(crate) mod library;
pub(crate) mod tokens;

/// Complex arithmetic on `vec2<f32>`.
pub(crate) const COMPLEX: &str = include_str!("../../../shaders/complex.wgsl");
/// Angles to nearly full precision, and tests for special values. They need [`COMPLEX`].
pub(crate) const FUNCTIONS: &str = include_str!("../../../shaders/functions.wgsl");
/// Quotients, roots, exponentials, logarithms and powers, real and complex. They need [`FUNCTIONS`].
pub(crate) const TRANSCENDENTAL: &str = include_str!("../../../shaders/transcendental.wgsl");
/// The `run` of a kernel that has a `visit(index)`.
pub(crate) const FOR_EACH: &str = include_str!("../../../shaders/for_each.wgsl");

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($code:expr, $($format:tt)*) => {{
        $code.push_str(&format!($($format)*));
        $code.push('\n');
    }};
}
pub(crate) use emit;
