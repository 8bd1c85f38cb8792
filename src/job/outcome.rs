//! What a job found, for the whole scan and for each slice, echo or the like.

use super::Job;
use crate::mri::{Axis, Delays, Method, PieceReport, StoredScan};

/// A message names this many pieces, and counts the rest.
const MOST_NAMED: usize = 3;

/// What a [`Job`] chose and found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The method that made the image. It is `None` for an algorithm of your own, and for maps.
    pub method: Option<Method>,
    /// What the user should know before trusting the result, in sentences. Show them.
    pub remarks: Vec<String>,
    /// A report for each slice, echo or the like, if a solver ran or maps were estimated for an image.
    pub reports: Vec<PieceReport>,
    /// The gradient delays that were corrected, whether they were given or estimated.
    pub delays: Option<Delays>,
    /// The axes along which the scan has several pieces.
    piece_axes: Vec<PieceAxis>,
}

/// An axis along which a scan has several pieces, with its name in messages.
#[derive(Clone, Debug)]
struct PieceAxis {
    name: String,
    len: usize,
}

impl Outcome {
    /// The outcome of reconstructing `scan` by `method`, with nothing yet but the remarks of its reader.
    pub(super) fn new(scan: &StoredScan, method: Option<Method>) -> Self {
        let shape = scan.kspace.shape();
        let mut piece_axes = Vec::new();
        for axis in scan.axes.independent().into_iter().filter(|&axis| shape[axis] > 1) {
            let name = match scan.axes.as_slice()[axis] {
                Axis::Other => format!("axis {axis} index"),
                named => scan.true_name(named).to_string(),
            };
            piece_axes.push(PieceAxis { name, len: shape[axis] });
        }
        Self { method, remarks: scan.remarks.clone(), reports: Vec::new(), delays: scan.internal.delays, piece_axes }
    }

    /// Where the piece with the [number](PieceReport::piece) `piece` is: the name and the index of each axis along which the scan has
    /// several, such as `("slice", 3)`.
    pub fn place_of(&self, piece: usize) -> Vec<(&str, usize)> {
        let mut place = Vec::new();
        let mut rest = piece;
        for axis in self.piece_axes.iter().rev() {
            place.insert(0, (axis.name.as_str(), rest % axis.len));
            rest /= axis.len;
        }
        place
    }

    /// Adds the `reports` and the new ones among the `remarks` of a block, whose pieces have `numbers` in the whole scan.
    pub(super) fn add(&mut self, reports: Vec<PieceReport>, remarks: Vec<String>, numbers: &[usize]) {
        for report in reports {
            self.reports.push(PieceReport { piece: numbers[report.piece], ..report });
        }
        for remark in remarks {
            if !self.remarks.contains(&remark) {
                self.remarks.push(remark);
            }
        }
    }

    /// Adds remarks on the pieces that need more than their `sets` of maps, and on those whose solver did not converge.
    pub(super) fn warn_of_reports(&mut self, job: &Job, sets: usize) {
        let mut folded = Vec::new();
        let mut unconverged = Vec::new();
        let mut limit = 0;
        for report in &self.reports {
            if report.needs_another_set {
                folded.push(report.piece);
            }
            if let Some(solver) = &report.solver
                && solver.stopped_at_limit
            {
                unconverged.push(report.piece);
                limit = solver.iterations;
            }
        }

        self.warn_of_folding(job, &folded, sets);
        if !unconverged.is_empty() {
            let whereabouts = self.whereabouts(&unconverged);
            let mut remark =
                format!("the solver stopped at its limit of {limit} iterations, and had not converged{whereabouts}");
            // For NLINV that setting is the Newton steps.
            if self.method.is_some_and(|method| method != Method::Nlinv) {
                remark += &format!("; {} sets another number", job.spell("iterations"));
            }
            self.remarks.push(remark);
        }
    }

    /// Adds a warning for the `folded` pieces, which need more than their `sets` of maps, if there are any.
    pub(super) fn warn_of_folding(&mut self, job: &Job, folded: &[usize], sets: usize) {
        if folded.is_empty() {
            return;
        }
        self.remarks.push(format!(
            "warning: the object seems larger than the field of view{}, so the image may have a ghost; \
             use {} {}, and in the reconstruction {} for one image",
            self.whereabouts(folded),
            job.spell("sets"),
            sets + 1,
            job.spell("combine_sets")
        ));
    }

    /// Where `pieces` are, such as " in slice 0, slice 4, slice 5 and 2 more". It is empty for a scan of one piece.
    fn whereabouts(&self, pieces: &[usize]) -> String {
        if self.piece_axes.is_empty() {
            return String::new();
        }
        let mut named = Vec::new();
        for &piece in pieces.iter().take(MOST_NAMED) {
            let words: Vec<String> =
                self.place_of(piece).iter().map(|(axis, index)| format!("{axis} {index}")).collect();
            named.push(words.join(" "));
        }
        match pieces.len() - named.len() {
            0 => format!(" in {}", named.join(", ")),
            rest => format!(" in {} and {rest} more", named.join(", ")),
        }
    }
}
