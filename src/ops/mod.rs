//! Operations on arrays. Each runs on its operands' device, and never falls back to another.

mod expr;
mod fft;
mod pointer;
mod scratch;
mod wgsl;

pub use expr::{Axes, Expr, Operand, Promote};
pub use fft::{Fft, Norm};
