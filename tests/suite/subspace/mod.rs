//! Echoes that are solved jointly, a matrix along an axis, and reconstruction in the subspace of a basis.

mod operators;
#[cfg(feature = "cli")]
mod program;
mod reconstruction;
