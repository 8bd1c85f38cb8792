//! The tests of the public API and the program, in one binary to keep linking short.

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod arrays;
mod budgets;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod cli_bare_arrays;
#[cfg(feature = "cli")]
mod cli_batches;
#[cfg(feature = "cli")]
mod cli_devices;
#[cfg(feature = "cli")]
mod cli_files;
#[cfg(feature = "cli")]
mod cli_fit;
#[cfg(feature = "cli")]
mod cli_mri;
#[cfg(feature = "cli")]
mod cli_noise_maps;
#[cfg(all(feature = "cli", unix))]
mod cli_outputs;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod cli_scans;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod cli_slice_maps;
#[cfg(all(feature = "cli", unix))]
mod cli_systems;
#[cfg(feature = "cli")]
mod cli_traj;
#[cfg(feature = "cli")]
mod cli_trajectories;
#[cfg(feature = "cli")]
mod cli_whole_files;
#[cfg(feature = "cli")]
mod cli_workspace;
mod concurrent_saves;
mod constructors;
mod conveniences;
mod delays;
#[cfg(all(feature = "cli", feature = "dicom", feature = "hdf5"))]
mod dicom;
mod distinct_values;
mod drivers;
mod eigenpairs;
mod elementwise;
mod epi;
mod expressions;
#[cfg(all(feature = "cli", unix))]
mod faults;
mod fft;
mod fft_real;
mod files;
mod filters;
#[cfg(feature = "cli")]
mod foreign_files;
mod foreign_memory;
mod gauss_newton;
mod generalised_variation;
mod grappa;
mod gridding;
#[cfg(feature = "hdf5")]
mod hdf5_files;
mod indexing;
mod interop;
#[cfg(feature = "hdf5")]
mod ismrmrd_files;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod ismrmrd_output;
mod kernel_records;
mod kernel_sides;
mod kernels;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod large_volumes;
mod launches;
mod layout;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod leaks;
mod linalg;
mod long_expressions;
mod low_rank;
mod manipulation;
mod mat;
mod matmul;
mod memory;
mod mirror;
mod mirror_model;
mod mri;
mod mri_batches;
mod mri_coils;
mod mri_compression;
#[cfg(feature = "cli")]
mod mri_defaults;
mod mri_iterative;
mod mri_low_rank;
mod mri_maps_and_masks;
mod mri_motion;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod multiband;
mod nifti;
mod nlinv;
mod noise_maps;
mod npz;
mod nufft;
mod off_resonance;
mod opencliper_trajectories;
mod operators;
mod own_operators;
mod own_steps;
#[cfg(feature = "cli")]
mod partial_fourier;
#[cfg(all(feature = "cli", feature = "hdf5"))]
mod patient_fields;
mod pictures;
mod processes;
mod pulseq;
mod quantiles;
mod random;
mod readout_sources;
mod rearranging;
mod reductions;
mod relaxation;
mod round_trips;
mod sampling;
mod scans;
mod solver_states;
mod solvers;
mod sorting;
mod special_values;
mod splitting;
mod statistics;
mod streaming;
mod subspace;
mod tallies;
mod text;
mod textures;
mod trajectories;
mod trajectory_designs;
mod twix;
mod unusual_operators;
mod views;
