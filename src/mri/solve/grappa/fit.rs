//! Fitting a kernel to reference lines.
//!
//! An example is a place in the reference lines at which all the kernel's sources and targets are known. A fit keeps its equations, since
//! each part of k-space gets weights with a regularisation of its own.
//!
//! The examples' noise regularises a fit too, and the more so the more the weak ones count. That suits the outer region of k-space, but
//! would darken the image if the echo itself were filled that way. So the central region has equations of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::equations::{NormalEquations, WeakDirections};
use super::frame::{Frame, Point, moved};
use super::kernel::{Examples, Kernel};
use super::lattice::Lattice;
use crate::{Complex32, Complex64, Device, Error, Inexact, NDArray, Result};

/// Only the strongest examples are used: this many, or [`EXAMPLES_PER_UNKNOWN`] if those are more. The rest are mostly noise.
const ENOUGH_EXAMPLES: usize = 3072;
const EXAMPLES_PER_UNKNOWN: usize = 6;
/// The examples that are in memory at once.
const EXAMPLES_PER_BLOCK: usize = 512;
/// The central region is where the sources have more than this share of the examples' mean power.
const CENTRAL_POWER: f32 = 0.3;
/// The least regularisation that exceeds the rounding errors of the equations, in single and in double precision.
const LEAST_IN_SINGLE: f64 = 1e-5;
const LEAST_IN_DOUBLE: f64 = 1e-11;
/// Single precision is enough if the noise of the reference lines is this many times its least regularisation.
const NOISE_OVER_ROUNDING: f64 = 4.0;

/// A kernel with its equations.
pub(super) struct Fit {
    pub lattice: Lattice,
    pub kernel: Kernel,
    /// Whether the reference lines were enough for a good fit.
    pub had_ample_examples: bool,
    pub least_regularisation: f64,
    coils: usize,
    /// The power of the sources at which the central region begins.
    central_power: f32,
    equations: Equations,
    weak_directions: WeakDirections,
    /// The weights that have been solved for, by their region and the bits of their regularisation.
    solved: Mutex<HashMap<(Region, u64), Weights>>,
}

/// A matrix of (sources · coils) × (targets · coils).
type Weights = Arc<NDArray<Complex32>>;

/// A part of k-space, by the strength of its signal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Region {
    Outer,
    Central,
}

/// The equations for each region.
struct Equations {
    /// Here the central examples are levelled, so that they all count alike. Otherwise the few at the echo would decide the fit.
    outer: NormalEquations,
    /// Here they count by their power.
    central: NormalEquations,
}

/// An example, with the mean power of its sources.
struct Example {
    anchor: Point,
    power: f32,
}

/// The examples that a fit is made of, in each region.
struct Chosen {
    outer: Vec<Example>,
    central: Vec<Example>,
    /// The power that parts them.
    central_power: f32,
}

impl Fit {
    /// Fits the kernel of `examples`, which were found in `reference` for `lattice`.
    pub fn new(reference: &Frame, lattice: Lattice, examples: Examples) -> Result<Self> {
        let chosen = Chosen::among(&examples, reference);
        let kernel = examples.kernel;

        let mut least_regularisation = LEAST_IN_SINGLE;
        let mut equations = chosen.equations::<Complex32>(reference, &kernel, &reference.device())?;
        let mut weak_directions = equations.outer.weak_directions(least_regularisation)?;
        let is_noisy = weak_directions.as_ref().is_some_and(|weak| weak.power >= NOISE_OVER_ROUNDING * LEAST_IN_SINGLE);
        if !is_noisy || !equations.central.can_be_solved(least_regularisation) {
            // Data with next to no noise, such as a simulation's, are good for more digits than a GPU has.
            least_regularisation = LEAST_IN_DOUBLE;
            equations = chosen.equations::<Complex64>(reference, &kernel, &Device::cpu())?;
            weak_directions = equations.outer.weak_directions(least_regularisation)?;
        }
        let weak_directions = weak_directions.ok_or_else(|| Error::invalid("the fit of GRAPPA's kernel has failed"))?;

        Ok(Self {
            lattice,
            kernel,
            had_ample_examples: examples.are_ample,
            least_regularisation,
            coils: reference.coils(),
            central_power: chosen.central_power,
            equations,
            weak_directions,
            solved: Mutex::default(),
        })
    }

    /// The region of an anchor whose sources have this mean `power`, relative to their frame's peak.
    pub fn region_of(&self, power: f32) -> Region {
        if power > self.central_power { Region::Central } else { Region::Outer }
    }

    /// The weights for a `region` and a `regularisation`.
    pub fn weights(&self, region: Region, regularisation: f64) -> Result<Weights> {
        let key = (region, regularisation.to_bits());
        let solved = || self.solved.lock().expect("nothing panics while it is locked");
        if let Some(known) = solved().get(&key) {
            return Ok(known.clone());
        }
        let weights = Arc::new(self.equations.of(region).solve(regularisation)?);
        solved().insert(key, weights.clone());
        Ok(weights)
    }

    /// The weights of a kernel that has only the sources with the numbers `kept`.
    pub fn weights_from(&self, kept: &[usize], region: Region, regularisation: f64) -> Result<NDArray<Complex32>> {
        let unknowns: Vec<usize> =
            kept.iter().flat_map(|source| source * self.coils..(source + 1) * self.coils).collect();
        self.equations.of(region).solve_from(&unknowns, regularisation)
    }

    /// For each of `anchors` in `frame`, the power of those combinations of its sources in which the reference lines are weakest.
    pub fn unexplained_powers(&self, frame: &Frame, anchors: &[Point]) -> Result<Vec<f32>> {
        let mut sources = frame.gather(anchors, &self.kernel.sources)?;
        sources.update(|sources| sources / frame.peak)?;
        sources.matmul(&self.weak_directions.filter)?.abs2().sum(1).eval()?.to_vec()
    }

    /// The power that the reference lines themselves have in their weakest combinations, as a share of their mean power.
    pub fn own_unexplained_share(&self) -> f32 {
        self.weak_directions.power as f32
    }
}

impl Chosen {
    /// Those `examples` of `reference` that are worth their time.
    fn among(examples: &Examples, reference: &Frame) -> Self {
        let sources = &examples.kernel.sources;
        let mut all = Vec::new();
        for &anchor in &examples.anchors {
            let sum: f32 = sources.iter().map(|&offset| reference.power.at(moved(anchor, offset))).sum();
            all.push(Example { anchor, power: sum / sources.len() as f32 });
        }
        all.sort_by(|a, b| a.power.total_cmp(&b.power));

        let wanted = ENOUGH_EXAMPLES.max(EXAMPLES_PER_UNKNOWN * sources.len() * reference.coils());
        let mut outer = all.split_off(all.len().saturating_sub(wanted));
        let mean_power = outer.iter().map(|example| example.power).sum::<f32>() / outer.len() as f32;
        let central_power = CENTRAL_POWER * mean_power;
        let central = outer.split_off(outer.partition_point(|example| example.power <= central_power));
        Self { outer, central, central_power }
    }

    /// The equations of `kernel` at these examples of `reference`. Their products are taken on `device`, in the precision of `T`.
    fn equations<T: Inexact>(&self, reference: &Frame, kernel: &Kernel, device: &Device) -> Result<Equations> {
        let levelled = |power: f32| 1.0 / (power + self.central_power).sqrt();
        let unlevelled = |_| levelled(self.central_power);

        let shared = products::<T>(reference, kernel, &self.outer, &levelled, device)?;
        let equations_with = |factor: &dyn Fn(f32) -> f32| {
            let mut sum = products::<T>(reference, kernel, &self.central, factor, device)?;
            sum.update(|sum| sum + &shared)?;
            NormalEquations::of_products(&sum)
        };
        Ok(Equations { outer: equations_with(&levelled)?, central: equations_with(&unlevelled)? })
    }
}

impl Equations {
    fn of(&self, region: Region) -> &NormalEquations {
        match region {
            Region::Outer => &self.outer,
            Region::Central => &self.central,
        }
    }
}

/// The [products](NormalEquations::products) of `kernel` at the `examples` of `reference`, each times the `factor` for its power.
fn products<T: Inexact>(
    reference: &Frame,
    kernel: &Kernel,
    examples: &[Example],
    factor: &dyn Fn(f32) -> f32,
    device: &Device,
) -> Result<NDArray<T>> {
    let offsets = [&kernel.sources[..], &kernel.targets].concat();
    let unknowns = kernel.sources.len() * reference.coils();
    let mut sum = NDArray::<T>::zeros([unknowns, offsets.len() * reference.coils()])?.on(device);
    for block in examples.chunks(EXAMPLES_PER_BLOCK) {
        let anchors: Vec<Point> = block.iter().map(|example| example.anchor).collect();
        let factors = NDArray::from_fn([block.len(), 1], |index| factor(block[index[0]].power))?;
        let samples = reference.gather(&anchors, &offsets)?.on(device);
        let rows = (&samples / reference.peak * &factors).cast::<T>().eval()?;
        let products = NormalEquations::products(&rows, unknowns)?;
        sum.update(|sum| sum + &products)?;
    }
    Ok(sum)
}
