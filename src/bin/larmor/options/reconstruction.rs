//! The options that `recon` and `batch` share: how an image is made.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use larmor::job::{ArrayPath, Job, Product};
use larmor::mri::{Method, Nlinv, PartialFourier, Reconstruction, Regulariser};
use larmor::solve::Solver;
use larmor::{Error, Result};

use super::computing::ComputingOptions;
use super::espirit::EspiritOptions;
use super::scan::ScanOptions;
use super::series::SeriesOptions;
use super::{array_path, values};

#[derive(clap::Args)]
pub struct ReconstructionOptions {
    /// rss, combine, sense, cs, mc, grappa or nlinv [default: if fully sampled, combine with maps and rss without; else cs]
    #[arg(long)]
    method: Option<Method>,
    /// zero, homodyne or pocs: how a side of k-space that was not measured is filled
    /// [default: pocs if the method is grappa or is left to the data; else zero]
    #[arg(long, value_name = "HOW")]
    partial_fourier: Option<PartialFourier>,
    /// wavelet, tv, tgv, tv-time, llr, glr or l2, with its weight or else one from the noise; may be repeated. llr12 has blocks of side 12
    /// [default for cs: wavelet, and for frames tv-time too; llr for --series echo and --basis]
    #[arg(long, value_name = "NAME[:WEIGHT]")]
    reg: Vec<RegulariserOption>,
    /// cg, fista, admm or nesta [default: chosen for the problem]
    #[arg(long)]
    solver: Option<Solver>,
    /// Exactly this many iterations, or for nlinv Newton steps [default: until convergence]
    #[arg(long, value_name = "N", value_parser = values::count)]
    iters: Option<usize>,
    /// Apply the weights to the data as they are, not scaled to a peak of 1
    #[arg(long)]
    no_scale: bool,
    /// Leave a scan's noise readouts unused
    #[arg(long)]
    no_whiten: bool,
    /// Noise samples for prewhitening: an array with the coils along one axis, or a scanner's noise scan [default: the scan's own]
    #[arg(long, value_name = "FILE", conflicts_with = "no_whiten")]
    noise: Option<PathBuf>,
    /// Compress the coils to this many virtual coils, geometrically in a volume
    #[arg(long, value_name = "N", value_parser = values::count)]
    compress: Option<usize>,
    /// Density weights for gridding non-Cartesian data [default: estimated]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Keep the wavelet and the blocks of llr in one place, rather than shifting them in each iteration
    #[arg(long)]
    no_spin: bool,
    /// How often mc estimates the motion and reconstructs again [default: 2]
    #[arg(long, value_name = "N", value_parser = values::count)]
    motion_rounds: Option<usize>,
    /// Coil maps with the input's axes, as FILE or FILE:NAME [default: estimated, if they are needed]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sets", "calibration_size", "crop"])]
    maps: Option<PathBuf>,
    /// Estimate the coil maps by NLINV [default: by ESPIRiT, unless the calibration region is too small for it]
    #[arg(long, conflicts_with_all = ["maps", "sets", "calibration_size", "crop"])]
    nlinv_maps: bool,
    /// Write the echoes or frames that the coefficients of --basis stand for
    #[arg(long, requires = "basis")]
    expand_basis: bool,
    /// Write one image, the root sum of squares of those of all the sets of maps
    #[arg(long)]
    combine_sets: bool,
    /// Write the magnitude, as a scanner's file does to NIfTI and ISMRMRD by default
    #[arg(long)]
    magnitude: bool,
    /// Write complex values even there, and to DICOM a second series with the phase
    #[arg(long, conflicts_with = "magnitude")]
    complex: bool,
    /// Write a folder of DICOM files, one for each flat image
    #[arg(long)]
    pub dicom: bool,
    /// Write ISMRMRD images, whatever the output's extension [default for a .mrd]
    #[arg(long, conflicts_with = "dicom")]
    ismrmrd: bool,
    /// Leave the patient's and the study's fields out of the output
    #[arg(long, alias = "anonymize")]
    anonymise: bool,
    #[command(flatten)]
    series: SeriesOptions,
    #[command(flatten)]
    espirit: EspiritOptions,
    #[command(flatten)]
    scan: ScanOptions,
}

/// One `--reg`.
#[derive(Clone, Copy)]
struct RegulariserOption {
    regulariser: Regulariser,
    has_weight: bool,
}

impl FromStr for RegulariserOption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { regulariser: text.parse()?, has_weight: text.contains(':') })
    }
}

impl ReconstructionOptions {
    /// The job from `input` to `output`. It measures residuals if the `computing` options ask for statistics.
    pub fn job(&self, input: ArrayPath, output: ArrayPath, computing: &ComputingOptions) -> Job {
        let reconstruction = self.reconstruction().measure_residuals(computing.stats.is_some());
        let mut job =
            self.series.applied_to(self.scan.job(input, output), reconstruction).combine_sets(self.combine_sets);
        job = job.dicom(self.dicom).ismrmrd(self.ismrmrd).anonymise(self.anonymise);
        if let Some(maps) = &self.maps {
            job = job.maps(array_path::parse(maps));
        }
        if let Some(noise) = &self.noise {
            job = job.noise(array_path::parse(noise));
        }
        if let Some(weights) = &self.weights {
            job = job.weights(array_path::parse(weights));
        }
        if self.magnitude {
            job = job.product(Product::Magnitude);
        } else if self.complex {
            job = job.product(Product::Complex);
        }
        job
    }

    /// The maps, the mask and the other inputs that the options name, each as `FILE` or `FILE:NAME`.
    pub fn named_files(&self) -> impl Iterator<Item = &Path> {
        [&self.maps, &self.noise, &self.weights, &self.series.basis, &self.scan.mask, &self.scan.traj, &self.scan.seq]
            .into_iter()
            .chain([&self.scan.off_resonance.field_map])
            .filter_map(Option::as_deref)
    }

    fn reconstruction(&self) -> Reconstruction {
        // `l2` never follows the noise, so its weight keeps its meaning either way.
        let is_fixed =
            |option: &RegulariserOption| option.has_weight && !matches!(option.regulariser, Regulariser::L2(_));
        let mut reconstruction = Reconstruction::default()
            .whiten(!self.no_whiten)
            .expand_basis(self.expand_basis)
            .cycle_spinning(!self.no_spin)
            .weights_from_noise(!self.reg.iter().any(is_fixed))
            .espirit(self.espirit.espirit());

        for option in &self.reg {
            reconstruction = reconstruction.regulariser(option.regulariser);
        }
        if let Some(method) = self.method {
            reconstruction = reconstruction.method(method);
        }
        if let Some(way) = self.partial_fourier {
            reconstruction = reconstruction.partial_fourier(way);
        }
        if let Some(solver) = self.solver {
            reconstruction = reconstruction.solver(solver);
        }
        if let Some(iterations) = self.iters {
            reconstruction = reconstruction.iterations(iterations);
        }
        if let Some(rounds) = self.motion_rounds {
            reconstruction = reconstruction.motion_rounds(rounds);
        }
        if let Some(count) = self.compress {
            reconstruction = reconstruction.compress(count);
        }
        if self.nlinv_maps {
            reconstruction = reconstruction.nlinv(Nlinv::default());
        }
        if self.no_scale {
            reconstruction = reconstruction.scale(1.0);
        }
        reconstruction
    }
}
