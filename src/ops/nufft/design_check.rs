//! Refusing the design of a trajectory that cannot be made, or that has a setting which would be left unused.

use super::design::{Kind, TrajectoryDesign};
use crate::error::check_limit;
use crate::{Error, Result};

/// The most samples in all frames together.
const MOST_SAMPLES: u64 = 1 << 29;

/// Refuses settings of `design` that are out of their ranges, do not apply to its shots, or contradict each other.
pub(super) fn check_settings(design: &TrajectoryDesign) -> Result<()> {
    let counts = [
        ("size", Some(design.size[0].min(design.size[1]))),
        ("number of shots", design.shots),
        ("number of samples", design.samples),
        ("number of frames", design.frames),
        ("number of partitions", Some(design.partitions)),
        ("tiny golden angle's number", design.tiny_golden_angle),
    ];
    for (name, count) in counts {
        if count == Some(0) {
            return Err(Error::invalid(format!("a trajectory's {name} must be above 0")));
        }
    }

    let factors = [
        ("oversampling", design.oversampling),
        ("acceleration", design.acceleration),
        ("acceleration at the edge", design.edge_acceleration),
    ];
    for (name, factor) in factors {
        if let Some(factor) = factor
            && !(factor > 0.0 && (factor as f32).is_normal())
        {
            return Err(Error::invalid(format!("a trajectory's {name} must be a number above 0, not {factor}")));
        }
    }

    match contradiction(design) {
        Some(fault) => Err(Error::invalid(fault)),
        None => Ok(()),
    }
}

/// What is wrong with the settings of `design` together, if anything is.
fn contradiction(design: &TrajectoryDesign) -> Option<&'static str> {
    let is_spiral = design.kind == Kind::Spiral;
    if design.samples.is_some() && design.oversampling.is_some() {
        Some("the number of samples and the oversampling follow from each other, so give only one")
    } else if !is_spiral && design.shots.is_some() && design.acceleration.is_some() {
        Some("the number of shots and the acceleration of spokes follow from each other, so give only one")
    } else if !is_spiral && design.edge_acceleration.is_some() {
        Some("only spirals can have another acceleration at the edge")
    } else if design.kind != Kind::GoldenAngle && design.tiny_golden_angle.is_some() {
        Some("a tiny golden angle is only for golden-angle spokes")
    } else if is_spiral && design.is_full_circle.is_some() {
        Some("a half or full circle is only for spokes")
    } else if is_spiral && design.has_bart_conventions {
        Some("BART's conventions are only for spokes, since `bart traj` has no spirals")
    } else if design.has_bart_conventions && design.size[0] != design.size[1] {
        Some("BART's spokes are for a square image")
    } else {
        None
    }
}

/// Refuses a trajectory of `shape` that has no samples, or too many.
pub(super) fn check_shape(shape: &[usize]) -> Result<()> {
    if shape.contains(&0) {
        return Err(Error::invalid("the oversampling is so low that a shot has no samples"));
    }
    let samples = shape.iter().fold(1, |product: u64, &len| product.saturating_mul(len as u64));
    check_limit("the number of samples in a trajectory", samples, MOST_SAMPLES)
}
