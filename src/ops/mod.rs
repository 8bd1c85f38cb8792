//! Operations on arrays. Each runs on its operands' device, and never falls back to another.
//!
//! Expressions, FFTs, rearrangements and the like are methods of [`ArrayRef`](crate::ArrayRef); here are the types that
//! go with them, and the operations that have settings of their own.

mod accumulate;
mod border;
mod chain;
mod custom;
mod diff;
mod eigen;
pub(crate) mod expr;
mod fft;
mod gather;
mod indices;
mod kernel_builder;
pub mod linalg;
mod low_rank;
mod mask;
mod matmul;
mod nufft;
mod pack;
mod parameters;
mod pointer;
mod process;
mod random;
mod rearrange;
mod repeat;
mod reshape;
mod sample;
mod scan;
mod scratch;
mod simd;
mod sort;
mod stencil;
mod tally;
mod tasks;
mod wavelet;
mod wgsl;

pub use border::Border;
pub use chain::{Chain, StageTime};
pub use custom::{CpuLaunch, Kernel, Launch};
pub use diff::Diff;
pub use eigen::leading_eigenpairs;
pub use expr::{Assignments, Axes, Expr, Operand, Promote, PromoteProduct};
pub use expr::{arange, eye, eye_with_offset, index, linspace, linspace_half_open};
pub use fft::{Convolution, Fft, Norm, RealAsComplex, fftfreq, rfftfreq};
pub(crate) use fft::{ConvolutionSizes, Coupling};
pub use low_rank::LowRank;
pub use matmul::MatMul;
pub(crate) use nufft::NufftSizes;
pub use nufft::{Accuracy, Nufft, Trajectory, TrajectoryDesign, Units};
pub use pack::Pack;
pub use process::Process;
pub use random::Random;
pub use rearrange::{concatenate, stack};
pub use reshape::{Indexing, broadcast_arrays, meshgrid};
pub use sample::Sampler;
pub use scan::Cumulative;
pub use sort::{Side, Sort, Unique};
pub use stencil::{Filter, FilterMethod};
pub use tally::Bins;
pub(crate) use wavelet::Shrinkage;
pub use wavelet::Wavelet;
