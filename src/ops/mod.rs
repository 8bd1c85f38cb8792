//! Operations on arrays. Each runs on its operands' device, and never falls back to another.
//!
//! Expressions, FFTs, rearrangements and the like are methods of [`ArrayRef`](crate::ArrayRef); here are the types that
//! go with them, and the operations that have settings of their own.

mod custom;
pub(crate) mod expr;
mod fft;
mod gather;
mod kernel_builder;
mod matmul;
mod pack;
mod pointer;
mod process;
mod random;
mod rearrange;
mod sample;
mod scratch;
mod tasks;
mod wgsl;

pub use custom::{Kernel, Launch};
pub use expr::{Axes, Expr, Operand, Promote};
pub use fft::{Fft, Norm};
pub use matmul::MatMul;
pub use pack::Pack;
pub use process::{Chain, Process, StageTime};
pub use random::Random;
pub use rearrange::{concatenate, stack};
pub use sample::{Border, Sampler};
