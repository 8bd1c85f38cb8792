//! What was found in each slice, echo or the like, as messages and as statistics.

use larmor::layout::Block;
use larmor::mri::{Axis, PieceReport, Regulariser, SolverReport, StoredScan};
use serde_json::{Map, Value, json};

/// A message names this many pieces, and counts the rest.
const MOST_NAMED: usize = 3;

/// A piece's index on each axis along which its scan has several.
pub struct Place(Vec<(String, usize)>);

impl Place {
    /// The place of the piece with `number` within `block` of `scan`, or within all of it.
    pub fn of(mut number: usize, scan: &StoredScan, block: Option<&Block>) -> Self {
        let shape = scan.kspace.shape();
        let mut indices = Vec::new();
        for axis in scan.axes.independent().into_iter().rev().filter(|&axis| shape[axis] > 1) {
            let range = block.map_or(0..shape[axis], |block| block.range(axis));
            let name = match scan.axes.as_slice()[axis] {
                Axis::Other => format!("axis {axis} index"),
                named => named.to_string(),
            };
            indices.insert(0, (name, range.start + number % range.len()));
            number /= range.len();
        }
        Self(indices)
    }

    fn words(&self) -> String {
        let words: Vec<String> = self.0.iter().map(|(axis, index)| format!("{axis} {index}")).collect();
        words.join(" ")
    }
}

/// Such as " in slice 0, slice 4, slice 5 and 2 more". It is empty for a scan of one piece.
fn whereabouts(places: &[&Place]) -> String {
    let named: Vec<String> = places.iter().take(MOST_NAMED).map(|place| place.words()).collect();
    match places.len() - named.len() {
        _ if named.iter().all(String::is_empty) => String::new(),
        0 => format!(" in {}", named.join(", ")),
        rest => format!(" in {} and {rest} more", named.join(", ")),
    }
}

/// The message for `places` that need more than their `sets` of maps, if there are any.
pub fn folding_message(places: &[&Place], sets: usize) -> Option<String> {
    if places.is_empty() {
        return None;
    }
    Some(format!(
        "warning: the object seems larger than the field of view{}, so the image may have a ghost; \
         use --sets {}, and in recon --combine-sets for one image",
        whereabouts(places),
        sets + 1
    ))
}

#[derive(Default)]
pub struct Findings {
    pieces: Vec<(Place, PieceReport)>,
}

impl Findings {
    /// Adds the `reports` of `block` of `scan`, or of all of it.
    pub fn add(&mut self, reports: Vec<PieceReport>, scan: &StoredScan, block: Option<&Block>) {
        for report in reports {
            self.pieces.push((Place::of(report.piece, scan, block), report));
        }
    }

    /// What a user should know before trusting the image, which was made with `sets` of maps.
    pub fn messages(&self, sets: usize) -> Vec<String> {
        let mut folded = Vec::new();
        let mut unconverged = Vec::new();
        let mut limit = 0;
        for (place, report) in &self.pieces {
            if report.needs_another_set {
                folded.push(place);
            }
            if let Some(solver) = report.solver.as_ref().filter(|solver| solver.stopped_at_limit) {
                unconverged.push(place);
                limit = solver.iterations;
            }
        }

        let mut messages = Vec::from_iter(folding_message(&folded, sets));
        if !unconverged.is_empty() {
            messages.push(format!(
                "the solver stopped at its limit of {limit} iterations, and had not converged{}; --iters sets another number",
                whereabouts(&unconverged)
            ));
        }
        messages
    }

    /// An object for each piece.
    pub fn stats(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for (Place(indices), report) in &self.pieces {
            let index: Map<String, Value> = indices.iter().map(|(axis, index)| (axis.clone(), json!(index))).collect();
            let mut object = json!({ "index": index, "needs_another_set": report.needs_another_set });
            if let Some(solver) = &report.solver {
                add_solver_stats(&mut object, solver);
            }
            objects.push(object);
        }
        objects
    }
}

fn add_solver_stats(object: &mut Value, solver: &SolverReport) {
    object["iterations"] = json!(solver.iterations);
    object["stopped_at_limit"] = json!(solver.stopped_at_limit);
    object["change"] = json!(solver.change);
    object["residual"] = json!(solver.residual);
    object["regularisers"] = solver.regularisers.iter().map(regulariser_stats).collect();
    object["scale"] = json!(solver.scale);
    object["noise"] = json!(solver.noise);
}

fn regulariser_stats(regulariser: &Regulariser) -> Value {
    let option = regulariser.to_string();
    json!({ "name": option.split(':').next(), "lambda": regulariser.weight() })
}
