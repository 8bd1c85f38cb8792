//! Fitting a kernel to reference lines.
//!
//! An example is a place in the reference lines at which all the kernel's sources and targets are known. A fit keeps its equations, since
//! each part of k-space gets weights with a regularisation of its own.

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
/// Examples with more than this share of the mean power all count alike, or else the few at the echo would decide the fit.
const LEVELLING_POWER: f32 = 0.3;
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
    equations: NormalEquations,
    weak_directions: WeakDirections,
    /// The weights that have been solved for, by the bits of their regularisation.
    solved: Mutex<HashMap<u64, Arc<NDArray<Complex32>>>>,
}

/// An example, and what its row of the equations is multiplied by.
#[derive(Clone, Copy)]
struct Weighted {
    anchor: Point,
    factor: f32,
}

impl Fit {
    /// Fits the kernel of `examples`, which were found in `reference` for `lattice`.
    pub fn new(reference: &Frame, lattice: Lattice, examples: Examples) -> Result<Self> {
        let weighted = strongest(reference, &examples);
        let kernel = examples.kernel;

        let mut least_regularisation = LEAST_IN_SINGLE;
        let mut equations = equations_at::<Complex32>(reference, &kernel, &weighted, &reference.device())?;
        let mut weak_directions = equations.weak_directions(least_regularisation)?;
        if weak_directions.as_ref().is_none_or(|weak| weak.power < NOISE_OVER_ROUNDING * LEAST_IN_SINGLE) {
            // Data with next to no noise, such as a simulation's, are good for more digits than a GPU has.
            least_regularisation = LEAST_IN_DOUBLE;
            equations = equations_at::<Complex64>(reference, &kernel, &weighted, &Device::cpu())?;
            weak_directions = equations.weak_directions(least_regularisation)?;
        }
        let weak_directions = weak_directions.ok_or_else(|| Error::invalid("the fit of GRAPPA's kernel has failed"))?;

        Ok(Self {
            lattice,
            kernel,
            had_ample_examples: examples.are_ample,
            least_regularisation,
            coils: reference.coils(),
            equations,
            weak_directions,
            solved: Mutex::default(),
        })
    }

    /// The weights for a `regularisation`, as (sources · coils) × (targets · coils).
    pub fn weights(&self, regularisation: f64) -> Result<Arc<NDArray<Complex32>>> {
        let solved = || self.solved.lock().expect("nothing panics while it is locked");
        if let Some(known) = solved().get(&regularisation.to_bits()) {
            return Ok(known.clone());
        }
        let weights = Arc::new(self.equations.solve(regularisation)?);
        solved().insert(regularisation.to_bits(), weights.clone());
        Ok(weights)
    }

    /// The weights of a kernel that has only the sources with the numbers `kept`.
    pub fn weights_from(&self, kept: &[usize], regularisation: f64) -> Result<NDArray<Complex32>> {
        let unknowns: Vec<usize> =
            kept.iter().flat_map(|source| source * self.coils..(source + 1) * self.coils).collect();
        self.equations.solve_from(&unknowns, regularisation)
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

/// The `examples` of `reference` that are worth their time, with the weakest first.
fn strongest(reference: &Frame, examples: &Examples) -> Vec<Weighted> {
    let sources = &examples.kernel.sources;
    let power_of = |anchor| sources.iter().map(|&offset| reference.power.at(moved(anchor, offset))).sum::<f32>();
    let mut powers: Vec<(f32, Point)> = examples.anchors.iter().map(|&anchor| (power_of(anchor), anchor)).collect();
    powers.sort_by(|a, b| a.0.total_cmp(&b.0));

    let wanted = ENOUGH_EXAMPLES.max(EXAMPLES_PER_UNKNOWN * sources.len() * reference.coils());
    let powers = &powers[powers.len().saturating_sub(wanted)..];
    let mean = powers.iter().map(|(power, _)| power).sum::<f32>() / powers.len() as f32;
    let weighted =
        |&(power, anchor): &(f32, Point)| Weighted { anchor, factor: 1.0 / (power + LEVELLING_POWER * mean).sqrt() };
    powers.iter().map(weighted).collect()
}

/// The equations of `kernel` at the `examples` of `reference`, whose products are taken on `device` in the precision of `T`.
fn equations_at<T: Inexact>(
    reference: &Frame,
    kernel: &Kernel,
    examples: &[Weighted],
    device: &Device,
) -> Result<NormalEquations> {
    let offsets = [&kernel.sources[..], &kernel.targets].concat();
    let unknowns = kernel.sources.len() * reference.coils();
    let mut sum = NDArray::<T>::zeros([unknowns, offsets.len() * reference.coils()])?.on(device);
    for block in examples.chunks(EXAMPLES_PER_BLOCK) {
        let anchors: Vec<Point> = block.iter().map(|example| example.anchor).collect();
        let factors = NDArray::from_vec([block.len(), 1], block.iter().map(|example| example.factor).collect())?;
        let samples = reference.gather(&anchors, &offsets)?.on(device);
        let rows = (&samples / reference.peak * &factors).cast::<T>().eval()?;
        let products = NormalEquations::products(&rows, unknowns)?;
        sum.update(|sum| sum + &products)?;
    }
    NormalEquations::of_products(&sum)
}
