//! From a scan to its image.

use std::ops::ControlFlow;

use crate::mri::pieces::division::{self, Division};
use crate::mri::solve::direct;
use crate::mri::{Acquisition, Axis, Espirit, Image, Method, Regulariser, StoredScan, Survey};
use crate::solve::{Progress, Solver};
use crate::{Error, Result};

/// A scanner's integers are now and then exactly 0 by chance.
const FULLY_SAMPLED: f64 = 0.95;

/// The settings of a reconstruction. What is not set is chosen from the data.
///
/// The iterative methods minimise `½‖M F S x − y‖² + Σ λ R(x)`. The data are divided by an [estimate of the image's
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
#[derive(Clone, Debug)]
#[must_use]
pub struct Reconstruction {
    method: Option<Method>,
    pub(crate) regularisers: Vec<Regulariser>,
    pub(crate) solver: Option<Solver>,
    pub(crate) iterations: Option<usize>,
    pub(crate) scale: Option<f32>,
    pub(crate) follows_noise: bool,
    pub(crate) measures_residuals: bool,
    pub(crate) spins: bool,
    whitens: bool,
    pub(crate) espirit: Espirit,
    pub(crate) rounds: usize,
    pub(crate) survey: Option<Survey>,
    /// The root mean square of the scan's noise readouts, once it is known.
    pub(crate) measured_noise: Option<f32>,
    pieces_at_once: Option<usize>,
}

/// How far a reconstruction is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The slice, echo or the like that this is about, from 0. Those that are solved at once are reported in turn.
    pub piece: usize,
    /// How many of those there are.
    pub pieces: usize,
    /// How far its solver is.
    pub solver: Progress,
}

type Watcher<'a> = &'a mut dyn FnMut(&Status) -> ControlFlow<()>;

impl Default for Reconstruction {
    fn default() -> Self {
        let (method, regularisers, solver, iterations, scale, espirit) = Default::default();
        Self {
            method,
            regularisers,
            solver,
            iterations,
            scale,
            follows_noise: false,
            measured_noise: None,
            measures_residuals: false,
            spins: true,
            whitens: true,
            espirit,
            rounds: 2,
            survey: None,
            pieces_at_once: None,
        }
    }
}

impl Reconstruction {
    /// By default it is `rss` for fully sampled data, or `combine` if they have maps, and otherwise compressed sensing. Asking
    /// for a regulariser, a solver or iterations makes it iterative.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Adds a regulariser. Compressed sensing without any has `wavelet`, and for a series `tv-time` too, with
    /// [weights from the noise](Self::weights_from_noise).
    pub fn regulariser(mut self, regulariser: Regulariser) -> Self {
        self.regularisers.push(regulariser);
        self
    }

    /// Whether the weights of the regularisers that were added follow the noise, as those of the default ones always do.
    ///
    /// Each slice, echo or the like then has them in proportion to its own peak, and raised if its estimated noise calls for it.
    /// [`Image::reports`] has the outcome. `l2` stays as it is, and so do all of them if a [scale](Self::scale) is given.
    pub fn weights_from_noise(self, follows_noise: bool) -> Self {
        Self { follows_noise, ..self }
    }

    /// Whether [`Image::reports`] has each piece's residual, which costs about one more iteration. By default it has not.
    pub fn measure_residuals(self, measures_residuals: bool) -> Self {
        Self { measures_residuals, ..self }
    }

    /// By default it is conjugate gradients for `l2`, and otherwise FISTA, or ADMM for non-Cartesian data.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver: Some(solver), ..self }
    }

    /// Runs exactly this many iterations, rather than until convergence.
    pub fn iterations(self, count: usize) -> Self {
        Self { iterations: Some(count), ..self }
    }

    /// Divides the data by this rather than by the peak. With 1, λ applies to them as they are.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Whether the wavelet is shifted at random in each iteration, as it is by default.
    pub fn cycle_spinning(self, spins: bool) -> Self {
        Self { spins, ..self }
    }

    /// Whether the scan's noise samples are used to [whiten](Acquisition::whiten) it, as they are by default.
    pub fn whiten(self, whitens: bool) -> Self {
        Self { whitens, ..self }
    }

    /// How maps are estimated, where they are needed and absent.
    pub fn espirit(self, espirit: Espirit) -> Self {
        Self { espirit, ..self }
    }

    /// How often motion is estimated and the series reconstructed again, by [`Method::MotionCompensated`]: twice by default.
    pub fn motion_rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// The most slices, echoes or the like that are worked on at once, which bounds the memory and does not change the image.
    ///
    /// By default it is as many as fit in half of the device's memory. The CPU takes no more than it has threads, and a GPU up to 64
    /// along one axis. Motion compensation takes one at a time, and so does NESTA on a GPU.
    pub fn pieces_at_once(self, count: usize) -> Self {
        Self { pieces_at_once: Some(count.max(1)), ..self }
    }

    /// The method, unless that is left to the data.
    pub fn chosen_method(&self) -> Option<Method> {
        let is_quadratic = self.regularisers.iter().all(|regulariser| matches!(regulariser, Regulariser::L2(_)));
        let is_sense =
            is_quadratic && (!self.regularisers.is_empty() || self.solver == Some(Solver::ConjugateGradients));
        let is_iterative = !self.regularisers.is_empty() || self.solver.is_some() || self.iterations.is_some();
        self.method.or(is_iterative.then_some(if is_sense { Method::Sense } else { Method::CompressedSensing }))
    }

    /// Whether anything is left to the data, so that blocks of `scan` would need [`settled`](Self::settled) to be done alike.
    pub fn needs_survey(&self, scan: &StoredScan) -> bool {
        self.depends_on_data(scan.noise.is_some())
    }

    fn depends_on_data(&self, has_noise: bool) -> bool {
        let needs_scale =
            |method| self.scale.is_none() && matches!(method, Method::CompressedSensing | Method::MotionCompensated);
        self.survey.is_none() && (self.chosen_method().is_none_or(needs_scale) || has_noise && self.whitens)
    }

    /// With the method and the scale fixed for all of `scan`, whose blocks' surveys merge to `survey`.
    pub fn settled(&self, scan: &StoredScan, survey: &Survey) -> Self {
        self.settled_by(survey, scan.maps.is_some())
    }

    fn settled_by(&self, survey: &Survey, has_maps: bool) -> Self {
        let direct = if has_maps { Method::Combine } else { Method::Rss };
        let by_data = if survey.sampled_fraction() >= FULLY_SAMPLED { direct } else { Method::CompressedSensing };
        Self { method: self.chosen_method().or(Some(by_data)), survey: Some(*survey), ..self.clone() }
    }

    /// The image. The scan is consumed because a direct method transforms it in place.
    pub fn run(&self, scan: Acquisition) -> Result<Image> {
        self.run_with(scan, |_| ControlFlow::Continue(()))
    }

    /// The image, with `watcher` told of each iteration. If it breaks, that piece's solver ends with what it has, as in
    /// [`LeastSquares::solve_with`](crate::solve::LeastSquares::solve_with).
    pub fn run_with(&self, scan: Acquisition, mut watcher: impl FnMut(&Status) -> ControlFlow<()>) -> Result<Image> {
        self.run_watched(scan, &mut watcher)
    }

    fn run_watched(&self, mut scan: Acquisition, watcher: Watcher) -> Result<Image> {
        let layout = scan.check()?;
        if !self.whitens {
            scan.noise = None;
        }
        let given_sets = scan.maps.as_ref().map(|maps| layout.axes.len_of(Axis::Map, maps.shape()));
        let sets = given_sets.unwrap_or(self.espirit.sets);
        let at_once = match self.pieces_at_once {
            Some(count) => count,
            None => division::affordable(&scan, &layout, self)?,
        };
        let mut settings = self.clone();
        if self.depends_on_data(scan.noise.is_some()) {
            let survey = Survey::of_parts(&scan, self.chosen_method().is_none(), at_once)?;
            settings = self.settled_by(&survey, scan.maps.is_some());
        }
        let method = settings.chosen_method().expect("it has been settled");
        settings.check(method, &scan)?;
        let mut remarks = std::mem::take(&mut scan.remarks);
        remarks.extend(settings.survey.iter().flat_map(Survey::remarks));
        if let (Some(noise), Some(survey)) = (&scan.noise, &settings.survey) {
            let deviation = survey.whitening_gain() * noise.norm().item()? / (noise.len() as f32).sqrt();
            settings.measured_noise = Some(deviation).filter(|deviation| deviation.is_normal());
        }
        let scan = direct::whitened(scan, method, settings.survey)?;
        let (axes, crop, geometry) = (layout.axes.clone(), scan.crop, scan.geometry.clone());
        let mut shape = layout.shape.clone();
        for (axis, len) in [(Axis::Coil, 1), (Axis::Map, if method == Method::Rss { 1 } else { sets })] {
            axes.position(axis).into_iter().for_each(|axis| shape[axis] = len);
        }
        let mut reports = Vec::new();
        let mut values = if method.is_iterative() {
            let is_nesta_on_gpu = self.solver == Some(Solver::Nesta) && scan.working_device().adapter().is_some();
            let at_once = if method == Method::MotionCompensated || is_nesta_on_gpu { 1 } else { at_once };
            let pieces = division::piece_count(&scan);
            let mut watch = |piece, &solver: &Progress| watcher(&Status { piece, pieces, solver });
            Division::new(&scan, &layout, at_once)?
                .join(&shape, &mut |batches| settings.solve(method, batches, &mut watch, &mut reports))?
        } else {
            let espirit = (method == Method::Combine).then_some(&self.espirit);
            direct::reconstruct(scan, &layout, &shape, espirit, at_once, &mut reports)?
        };
        if let Some(crop) = crop {
            let lengths = [Axis::X, Axis::Y, Axis::Z]
                .into_iter()
                .zip(crop)
                .filter_map(|(axis, len)| Some((axes.position(axis)?, len)));
            lengths.for_each(|(axis, len)| shape[axis] = len.max(1));
            values = crate::mri::finish::cropped(&values, &shape)?;
        }
        reports.sort_by_key(|report| report.piece);
        remarks.extend(crate::mri::solve::report::remarks(&reports));
        Ok(Image { values, axes, geometry, remarks, reports })
    }

    fn check(&self, method: Method, scan: &Acquisition) -> Result<()> {
        let has = |is_sought: fn(&Regulariser) -> bool| self.regularisers.iter().any(is_sought);
        let is_temporal = has(|own| matches!(own, Regulariser::TemporalVariation(_)));
        let fault = match method {
            Method::Rss | Method::Combine
                if !self.regularisers.is_empty() || self.solver.is_some() || self.iterations.is_some() =>
            {
                "is direct, and takes no regulariser, solver or iterations".to_owned()
            }
            Method::Sense if has(|own| !matches!(own, Regulariser::L2(_))) => {
                "takes only l2; cs takes the other regularisers".to_owned()
            }
            Method::MotionCompensated if !self.regularisers.is_empty() && !is_temporal => {
                "needs tv-time among its regularisers".to_owned()
            }
            _ if (is_temporal || method == Method::MotionCompensated) && scan.len_of(Axis::Time) < 2 => {
                format!(
                    "needs a series for tv-time, and data of shape {:?} with axes {} have one frame",
                    scan.kspace.shape(),
                    scan.axes
                )
            }
            Method::Rss => return Ok(()),
            _ => return if scan.maps.is_none() { self.espirit.check(scan) } else { Ok(()) },
        };
        Err(Error::invalid(format!("the method {method} {fault}")))
    }
}
