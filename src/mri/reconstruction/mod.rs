//! The settings of a reconstruction, and the calls that run it. Its steps are in `line.rs`.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A survey is a first pass over the data, which finds their
//! peak and how fully they are sampled. What the user has not set, such as the method or the scale, is left to the data, and is settled
//! by that survey.

mod line;
mod maps;
pub(crate) mod memory;
pub(crate) mod replicas;
mod series;
mod settling;
mod shared_centre;

use std::fmt;
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::Result;
use crate::mri::solve::report;
use crate::mri::solve::settings::{OwnPenalty, SolverSettings};
use crate::mri::{
    Acquisition, Algorithm, Correction, Espirit, Image, ImageLayout, Method, Nlinv, PartialFourier, Regulariser, Survey,
};
use crate::solve::{Penalty, Progress, Solver};

/// The settings of a reconstruction. What is not set is chosen from the data.
///
/// The iterative methods minimise `½‖M F S x − y‖² + Σ λ R(x)`. There `x` is the image, `S` the coil maps, `F` the Fourier transform,
/// `M` the sampling pattern, `y` the k-space, and each `R` a regulariser. The data are divided by an [estimate of the image's
/// peak](Survey::peak) first, so that one λ suits every scanner's units. Slices, echoes and the like are independent
/// pieces, of which [several](Self::pieces_at_once) are solved at once, each with its own steps and stopping.
///
/// ```
/// use larmor::mri::{Phantom, Reconstruction, Sampling};
/// let scan = Phantom::new(&[96, 96])?.sampling(Sampling::Regular(2)).simulate()?;
/// let image = Reconstruction::default().run(scan.acquisition)?; // estimates the maps, and uses compressed sensing
/// assert!((image.values.abs() - scan.truth.abs()).norm().item()? < 0.05 * scan.truth.norm().item()?);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Reconstruction {
    /// Whether the scan's noise samples are used to prewhiten it.
    whitens: bool,
    pub(crate) corrections: Vec<Arc<dyn Correction>>,
    /// How many coils there are to be after compression.
    pub(crate) virtual_coils: Option<usize>,
    pub(crate) espirit: Espirit,
    /// The settings of NLINV, if the user wants its maps in place of ESPIRiT's.
    nlinv: Option<Nlinv>,
    /// What the user wants the data divided by, in place of their peak.
    scale: Option<f32>,
    choice: Choice,
    solving: SolverSettings,
    pub(crate) pieces_at_once: Option<usize>,
    /// Whether memory is planned for the replicas of a noise map too.
    pub(crate) has_replicas: bool,
    /// What prewhitening multiplies the data by, once that is known for the whole scan.
    pub(crate) whitening_gain: Option<f32>,
    /// The survey of the whole scan after its corrections, once that is known.
    survey: Option<Survey>,
}

/// Which algorithm the user has asked for.
#[derive(Clone)]
enum Choice {
    /// The user has named none, so the other settings or the data decide.
    LeftOpen,
    Method(Method),
    Own(Arc<dyn Algorithm>),
}

/// How far a reconstruction is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The slice, echo or the like that this is about, from 0. Those that are solved at once are reported in turn.
    pub piece: usize,
    /// How many pieces the scan has.
    pub pieces: usize,
    /// How far this piece's solver is.
    pub solver: Progress,
    /// Whether this is about the [replicas](crate::mri::Replicas) of a noise map, which come before the piece's image. The solver's
    /// iterations then count the replicas that are done, and a request to break is passed over.
    pub is_replica: bool,
}

/// A caller's function that is told how far a reconstruction is.
pub(crate) type Callback<'a> = &'a mut dyn FnMut(&Status) -> Result<ControlFlow<()>>;

impl Default for Reconstruction {
    fn default() -> Self {
        Self {
            whitens: true,
            corrections: Vec::new(),
            virtual_coils: None,
            espirit: Espirit::default(),
            nlinv: None,
            scale: None,
            choice: Choice::LeftOpen,
            solving: SolverSettings::default(),
            pieces_at_once: None,
            has_replicas: false,
            whitening_gain: None,
            survey: None,
        }
    }
}

impl Reconstruction {
    /// Chooses one of larmor's methods. By default it is `rss` for fully sampled data, or `combine` if they have maps, and otherwise,
    /// or with a field map, compressed sensing. Asking for a regulariser, a penalty, a solver, iterations or a basis makes it iterative.
    pub fn method(mut self, method: Method) -> Self {
        // GRAPPA stands for what a scanner does, and that includes partial Fourier.
        self.solving.fills_by_default = method == Method::Grappa;
        Self { choice: Choice::Method(method), ..self }
    }

    /// Chooses an algorithm of your own, in place of a [method](Self::method). It takes no regulariser, penalty, solver or iterations
    /// from here.
    pub fn algorithm(mut self, algorithm: impl Algorithm + 'static) -> Self {
        self.solving.fills_by_default = false;
        Self { choice: Choice::Own(Arc::new(algorithm)), ..self }
    }

    /// Adds a correction of k-space. Corrections run in the sequence that they were added in, after prewhitening. The method, the scale
    /// and the coil maps then go by the corrected data.
    pub fn correction(mut self, correction: impl Correction + 'static) -> Self {
        self.corrections.push(Arc::new(correction));
        self
    }

    /// Compresses the coils to `count` virtual coils, after prewhitening and any corrections. Iterative methods then take time and
    /// memory in proportion to that count. A scan with no more coils stays as it is.
    ///
    /// Each slice, echo or the like gets the leading singular vectors of its reference lines, or else of its k-space. A Cartesian volume
    /// is compressed geometrically, with a matrix for each plane across its readout, which loses far less. Given maps are compressed too.
    ///
    /// ```
    /// use larmor::mri::{Phantom, Reconstruction};
    /// let scan = Phantom::new(&[64, 64])?.coils(16).simulate()?;
    /// let image = Reconstruction::default().compress(8).run(scan.acquisition)?;
    /// assert!((image.values.abs() - scan.truth.abs()).norm().item()? < 0.01 * scan.truth.norm().item()?);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn compress(self, count: usize) -> Self {
        Self { virtual_coils: Some(count), ..self }
    }

    /// Sets how the side of k-space that partial Fourier or a partial echo leaves out is filled, with any of larmor's methods.
    ///
    /// By default that is [`PartialFourier::Pocs`] if the method is [left to the data](Self::chosen_method) or is [`Method::Grappa`].
    /// Otherwise nothing fills it. The missing side is found from the mask or the zeros of Cartesian k-space, and the image's remarks
    /// say what was done. An [algorithm](Self::algorithm) of your own refuses homodyne and POCS.
    ///
    /// ```
    /// use larmor::mri::{Method, PartialFourier, Reconstruction};
    /// let sharp = Reconstruction::default().method(Method::Rss).partial_fourier(PartialFourier::Homodyne);
    /// ```
    pub fn partial_fourier(mut self, way: PartialFourier) -> Self {
        self.solving.partial_fourier = Some(way);
        self
    }

    /// Adds a regulariser. Compressed sensing without any has `wavelet`, for frames `tv-time` too, and for a [series](Self::series) of
    /// echoes or a [basis](Self::basis) `llr` instead, with
    /// [weights from the noise](Self::weights_from_noise).
    pub fn regulariser(mut self, regulariser: Regulariser) -> Self {
        self.solving.regularisers.push(regulariser);
        self
    }

    /// Adds a penalty of your own to compressed sensing, beside any [regularisers](Self::regulariser) and in place of the default ones.
    ///
    /// `make` is called anew for each slice, echo or the like, so that each has a [state](Penalty::stateful) of its own, and a few times
    /// more to plan the work. It is told the layout of the image that the penalty will get, whose axes are always
    /// `time,slice,map,coil,x,y,z`, with one slice and one coil. That image is [scaled](Acquisition::scale) to a peak near 1.
    ///
    /// ```
    /// use larmor::mri::{Phantom, Reconstruction, Sampling};
    /// use larmor::solve::Penalty;
    /// let scan = Phantom::new(&[64, 64])?.sampling(Sampling::Regular(2)).simulate()?;
    /// let along_x_only = Reconstruction::default().penalty(|image| Penalty::total_variation(0.002, &image.shape, &[4]));
    /// let image = along_x_only.run(scan.acquisition)?;
    /// assert!((image.values.abs() - scan.truth.abs()).norm().item()? < 0.05 * scan.truth.norm().item()?);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn penalty(mut self, make: impl Fn(&ImageLayout) -> Result<Penalty<'static>> + Send + Sync + 'static) -> Self {
        self.solving.own_penalties.push(OwnPenalty(Arc::new(make)));
        self
    }

    /// Whether the weights of the regularisers and penalties that were added follow the noise, as those of the default ones always do.
    ///
    /// Each slice, echo or the like then has them in proportion to its own peak, and raised if its estimated noise calls for it.
    /// [`Image::reports`] has the outcome. `l2` stays as it is, and so do all of them if a [scale](Self::scale) is given.
    pub fn weights_from_noise(mut self, follows_noise: bool) -> Self {
        self.solving.weights_from_noise = follows_noise;
        self
    }

    /// Whether [`Image::reports`] has each piece's residual, which costs about one more iteration. By default it has not.
    pub fn measure_residuals(mut self, measures_residuals: bool) -> Self {
        self.solving.measures_residuals = measures_residuals;
        self
    }

    /// Chooses the solver. By default it is conjugate gradients for `l2`, and otherwise FISTA, or ADMM for non-Cartesian data.
    pub fn solver(mut self, solver: Solver) -> Self {
        self.solving.solver = Some(solver);
        self
    }

    /// Runs exactly this many iterations, rather than until convergence. For [`Method::Nlinv`] they are Newton steps.
    pub fn iterations(mut self, count: usize) -> Self {
        self.solving.iterations = Some(count);
        self
    }

    /// Divides the data by `scale` rather than by the peak. With 1, λ applies to them as they are.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Whether the wavelet, and the blocks of a low-rank regulariser, are shifted at random in each iteration, as they are by default.
    pub fn cycle_spinning(mut self, spins: bool) -> Self {
        self.solving.cycle_spinning = spins;
        self
    }

    /// Whether the scan's noise samples are used to [prewhiten](Acquisition::whiten) it, as they are by default.
    pub fn whiten(self, whitens: bool) -> Self {
        Self { whitens, ..self }
    }

    /// Sets how coil maps are estimated, where they are needed and absent.
    pub fn espirit(self, espirit: Espirit) -> Self {
        Self { espirit, ..self }
    }

    /// Sets how often motion is estimated and the series reconstructed again, by [`Method::MotionCompensated`]: twice by default.
    pub fn motion_rounds(mut self, rounds: usize) -> Self {
        self.solving.motion_rounds = rounds;
        self
    }

    /// Sets the most slices, echoes or the like that are worked on at once, which bounds the memory and does not change the image.
    ///
    /// By default it is as many as fit in half of the device's memory. The CPU takes no more than it has threads, and a GPU up to 64
    /// along one axis. Motion compensation takes one at a time. So do NESTA and a [penalty](Self::penalty) of your own that has an
    /// operator, on a GPU.
    pub fn pieces_at_once(self, count: usize) -> Self {
        Self { pieces_at_once: Some(count.max(1)), ..self }
    }

    /// Reconstructs the image of `scan`. The scan is consumed because a direct method transforms its k-space in place, also in
    /// [another owner's memory](crate::NDArray::from_owner_mut). Read-only memory is copied for that.
    ///
    /// # Errors
    /// If the scan's arrays do not fit each other, the settings do not suit it, coil maps are needed and the centre of k-space has too
    /// few samples even for NLINV, a solver diverges, the device fails or is out of memory, or a step of your own fails.
    pub fn run(&self, scan: Acquisition) -> Result<Image> {
        self.run_with(scan, |_| ControlFlow::Continue(()))
    }

    /// Reconstructs `scan`, with `watcher` told of each iteration. If it breaks, that piece's solver ends with what it has, as in
    /// [`LeastSquares::solve_with`](crate::solve::LeastSquares::solve_with), and the other pieces go on.
    ///
    /// # Errors
    /// The errors of [`run`](Self::run).
    pub fn run_with(&self, scan: Acquisition, mut watcher: impl FnMut(&Status) -> ControlFlow<()>) -> Result<Image> {
        self.try_run_with(scan, |status| Ok(watcher(status)))
    }

    /// Reconstructs `scan`, with a `watcher` that is told of each iteration as in [`run_with`](Self::run_with), and that may end the whole run by
    /// returning an error.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use larmor::Error;
    /// use larmor::mri::{Phantom, Reconstruction, Sampling};
    /// let scan = Phantom::new(&[64, 64])?.sampling(Sampling::Regular(2)).simulate()?;
    /// let outcome = Reconstruction::default().try_run_with(scan.acquisition, |status| {
    ///     if status.solver.iteration < 3 { Ok(ControlFlow::Continue(())) } else { Err(Error::Cancelled) }
    /// });
    /// assert!(matches!(outcome, Err(Error::Cancelled)));
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// The watcher's error, such as [`Error::Cancelled`](crate::Error::Cancelled) or one of its own from
    /// [`Error::other`](crate::Error::other), and the errors of [`run`](Self::run).
    pub fn try_run_with(
        &self,
        scan: Acquisition,
        mut watcher: impl FnMut(&Status) -> Result<ControlFlow<()>>,
    ) -> Result<Image> {
        let mut settings = self.clone();
        let mut image = settings.reconstruct(scan, &mut watcher)?;
        if let Some(survey) = &settings.survey {
            image.remarks.extend(survey.remarks());
        }
        image.remarks.extend(report::remarks(&image.reports));
        Ok(image)
    }
}

impl fmt::Debug for Reconstruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconstruction")
            .field("whitens", &self.whitens)
            .field("corrections", &self.corrections.len())
            .field("virtual_coils", &self.virtual_coils)
            .field("espirit", &self.espirit)
            .field("nlinv", &self.nlinv)
            .field("scale", &self.scale)
            .field("algorithm", &self.chosen_algorithm().as_ref().map(|algorithm| algorithm.name()))
            .field("solving", &self.solving)
            .field("pieces_at_once", &self.pieces_at_once)
            .field("survey", &self.survey)
            .finish()
    }
}

// A run changes nothing in the settings, so a panic cannot leave them half changed. The user's steps would otherwise take these away.
impl UnwindSafe for Reconstruction {}
impl RefUnwindSafe for Reconstruction {}
