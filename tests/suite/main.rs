//! The tests of the public API and the program, in one binary to keep linking short.

#[path = "../support/mod.rs"]
mod support;

mod arrays;
#[cfg(feature = "cli")]
mod cli;
mod expressions;
mod fft;
mod files;
mod layout;
mod mat;
mod mirror;
mod mri;
mod pictures;
mod reductions;
mod views;
