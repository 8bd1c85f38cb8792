//! What an algorithm gets from the reconstruction that runs it, and what it tells that.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use std::ops::ControlFlow;

use crate::mri::calibrate::estimator::MapEstimator;
use crate::mri::pieces::Watcher;
use crate::mri::{Acquisition, PieceReport, SolverReport};
use crate::solve::{LeastSquares, Progress};
use crate::{Complex32, NDArray, Result};

/// An [`Algorithm`](crate::mri::Algorithm)'s link to the reconstruction that runs it: to its settings for coil maps, to the caller's
/// callback, and to the image's reports and remarks.
pub struct Context<'a> {
    pub(crate) estimator: MapEstimator<'a>,
    /// How many pieces the algorithm is given.
    pieces: usize,
    /// How many of them there is memory to work on at once.
    pub(crate) pieces_at_once: usize,
    pub(crate) watcher: Watcher<'a>,
    pub(crate) findings: Findings,
}

/// What an algorithm has to say of its image.
#[derive(Default)]
pub(crate) struct Findings {
    pub reports: Vec<PieceReport>,
    pub remarks: Vec<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(estimator: MapEstimator<'a>, pieces: usize, pieces_at_once: usize, watcher: Watcher<'a>) -> Self {
        Self { estimator, pieces, pieces_at_once, watcher, findings: Findings::default() }
    }

    /// Gives back `scan` with coil maps: its own, or else those that the reconstruction estimates, by
    /// [ESPIRiT](crate::mri::Espirit) or [NLINV](crate::mri::Reconstruction::nlinv). The user is warned if they are doubtful.
    ///
    /// # Errors
    /// If it has no maps, and the centre of its k-space has too few samples even for NLINV.
    pub fn with_maps(&mut self, mut scan: Acquisition) -> Result<Acquisition> {
        if scan.maps.is_none() {
            let estimated = self.estimator.estimate(&scan)?;
            for piece in 0..scan.piece_count() {
                self.findings.report_of(piece).needs_another_set = estimated.folded_pieces.contains(&piece);
            }
            self.findings.add_remarks(&estimated.remarks);
            scan.maps = Some(estimated.values);
        }
        Ok(scan)
    }

    /// Solves `problem`, with the caller told of each iteration. The user is warned if it does not converge.
    ///
    /// # Errors
    /// The errors of [`LeastSquares::solve`], and any of the caller's callback.
    pub fn solve(&mut self, problem: LeastSquares) -> Result<NDArray<Complex32>> {
        let scale = problem.first_scale();
        let mut run = problem.begin()?;
        while !run.is_finished() {
            run.advance()?;
            run.report(&mut |_, progress| self.tell_watcher(progress))?;
        }
        let report = SolverReport::new(&run.endings()[0], scale);
        for piece in 0..self.pieces {
            self.findings.report_of(piece).solver = Some(report.clone());
        }
        run.into_solution()
    }

    /// Tells the caller that a loop of your own has done `iteration` of at most `limit` iterations. If the answer is to break, the
    /// algorithm should return the image that it has.
    ///
    /// # Errors
    /// The error of the caller's callback, which the algorithm should pass on.
    pub fn progress(&mut self, iteration: usize, limit: usize) -> Result<ControlFlow<()>> {
        self.tell_watcher(&Progress { iteration, limit, change: None })
    }

    /// Adds a sentence to the image's [remarks](crate::mri::Image::remarks), unless it is there already.
    pub fn remark(&mut self, remark: impl Into<String>) {
        self.findings.add_remark(remark.into());
    }

    /// Reports `progress` for each of the algorithm's pieces, which can only end together.
    fn tell_watcher(&mut self, progress: &Progress) -> Result<ControlFlow<()>> {
        for piece in 0..self.pieces {
            if (self.watcher)(piece, progress)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Findings {
    /// The report of `piece`, which is started if there is none.
    fn report_of(&mut self, piece: usize) -> &mut PieceReport {
        while self.reports.len() <= piece {
            self.reports.push(PieceReport { piece: self.reports.len(), needs_another_set: false, solver: None });
        }
        &mut self.reports[piece]
    }

    /// Adds `remark`, unless it is there already.
    fn add_remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// Adds those of `remarks` that are not there already.
    pub fn add_remarks(&mut self, remarks: &[String]) {
        for remark in remarks {
            self.add_remark(remark.clone());
        }
    }

    /// Adds what was found when the piece with `number` was reconstructed as a scan of its own.
    pub fn add_those_of_piece(&mut self, number: usize, of_piece: Self) {
        for report in of_piece.reports {
            self.reports.push(PieceReport { piece: number, ..report });
        }
        for remark in of_piece.remarks {
            self.add_remark(remark);
        }
    }
}

impl std::fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "context of {} pieces", self.pieces)
    }
}
