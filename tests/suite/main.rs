//! The tests of the public API and the program, in one binary to keep linking short.

#[path = "../support/mod.rs"]
mod support;

mod arrays;
#[cfg(feature = "cli")]
mod cli;
mod expressions;
mod fft;
mod files;
mod interop;
mod kernels;
mod layout;
mod mat;
mod matmul;
mod memory;
mod mirror;
mod mirror_model;
mod mri;
mod pictures;
mod processes;
mod random;
mod rearranging;
mod reductions;
mod sampling;
mod textures;
mod views;
