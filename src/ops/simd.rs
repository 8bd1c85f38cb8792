//! Running a loop with the widest SIMD instructions that the CPU has.

use pulp::Arch;

/// Runs `work`, compiled once for each instruction set. It and all that it calls must be `#[inline(always)]`.
///
/// This differs from [`Arch::dispatch`] in asking for an `FnOnce`. Any other closure is called through a wrapper, which the compiler
/// does not inline if it is large, and which then has only the instructions that all CPUs have.
#[inline(always)]
pub(crate) fn with_simd<R>(arch: Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}
