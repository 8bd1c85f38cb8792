//! Estimating the ghost of each line, when it is first read.
//!
//! A shot's navigators tell most of it. They come early in the echo train, before the eddy currents have settled, so the lines
//! themselves then tell the rest. Without navigators the lines tell it all. Where neither is clear, as in a slice of mere noise, the
//! scan's *typical* ghost is taken, which is that of an image near its middle.

mod cache;
mod ghost;
mod images;
mod navigators;
mod patches;
mod receivers;
mod shots;
mod typical;

use std::f64::consts::{PI, TAU};

use self::cache::{CheapEstimates, CostlyEstimates};
use self::ghost::{Ghost, LinearPhase};
use self::images::{Images, Origin};
use self::navigators::EchoPairs;
use self::patches::{Finding, PlacedLine};
use self::shots::Trains;
use super::directions::alternating_lines;
use super::profiles::Profiles;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::{Complex32, NDArray, Result};

/// A phase of fewer radians makes a ghost of under half a per cent, and is within the error of an estimate from the lines.
const NEGLIGIBLE: f64 = 0.01;
/// Lines that contradict their navigators by more radians are not believed.
const MOST_REFINEMENT: f64 = 0.5;
/// Lines that have no ghost still show a phase of their own, but only with a lower [significance](Finding::significance).
const LEAST_SIGNIFICANCE: f64 = 3.0;

/// The ghosts of a scan's lines.
#[derive(Default)]
pub(super) struct Ghosts {
    trains: Trains,
    images: Images,
    typical: Ghost,
    /// What the navigators show, by a shot's train and that of its image's first shot.
    of_shots: CheapEstimates<(u32, Option<u32>), Ghost>,
    /// What the lines of each image show beyond that.
    of_images: CostlyEstimates<u32, LinearPhase>,
}

impl Ghosts {
    /// Finds the typical ghost of the corrected `readouts`, unless they are to keep their ghosts, and adds to `remarks` what is done.
    pub fn new(
        profiles: &Profiles,
        readouts: &[ReadoutHeader],
        keeps_ghosts: bool,
        remarks: &mut Vec<String>,
    ) -> Result<Self> {
        let mut alternating = alternating_lines(&profiles.measured, |row| profiles.sweeps.is_reversed(row));
        for (row, has_ghost) in alternating.iter_mut().enumerate() {
            *has_ghost &= profiles.sweeps.of_row[row].is_some();
        }
        if !alternating.contains(&true) {
            return Ok(Self::default());
        }
        if keeps_ghosts {
            remarks.push(UNCORRECTED_GHOSTS.into());
            return Ok(Self::default());
        }

        let trains = Trains::new(profiles);
        if !trains.all.is_empty() {
            let mut ghosts = Self { images: Images::new(readouts, &alternating, &trains), trains, ..Self::default() };
            if let Some(typical) = ghosts.typical_of_navigators(profiles, readouts)? {
                remarks.push(remark_on("the navigators", typical.phase));
                ghosts.typical = typical;
                return Ok(ghosts);
            }
            remarks.push("warning: the phase-correction navigators show no clear echo, and are left unused".into());
        }

        let mut ghosts = Self { images: Images::new(readouts, &alternating, &Trains::default()), ..Self::default() };
        match ghosts.typical_of_lines(profiles, readouts, remarks)? {
            Some(typical) => {
                remarks.push(remark_on("the lines themselves", typical.phase));
                remarks.extend(ghosts.warning_on_undersampling(profiles, readouts));
                ghosts.typical = typical;
            }
            None => {
                remarks.push(
                    "warning: EPI ghosts are not corrected, as there are no navigators to use, and the lines are too few, \
                     too noisy or too undersampled to show them"
                        .into(),
                );
                ghosts = Self::default();
            }
        }
        Ok(ghosts)
    }

    /// Whether any ghost comes from navigators.
    pub fn uses_navigators(&self) -> bool {
        !self.trains.all.is_empty()
    }

    /// What the ghost of `row` is estimated from, if it is corrected.
    pub fn origin_of(&self, row: usize) -> Option<Origin> {
        self.images.origins.get(row).copied().flatten()
    }

    /// The ghost of the lines that have `origin`.
    pub fn ghost(&self, origin: Origin, profiles: &Profiles) -> Result<Ghost> {
        let mut ghost = self.of_shot(origin, profiles)?;
        let rest = self.of_images.get(origin.image, || self.of_image(origin.image as usize, profiles))?;
        ghost.phase = ghost.phase.plus(rest);
        Ok(ghost)
    }

    /// The ghost that the navigators of `origin` show. Without any, it is only what sets each coil apart.
    fn of_shot(&self, origin: Origin, profiles: &Profiles) -> Result<Ghost> {
        let Some(train) = origin.train else {
            return Ok(Ghost { coil_slopes: self.typical.coil_slopes.clone(), ..Ghost::default() });
        };
        self.of_shots.get((train, origin.first_train), || {
            let (mut ghost, pairs) = self.of_train(train, profiles)?;
            if let Some(first_train) = origin.first_train {
                let (first_ghost, first_pairs) = self.of_train(first_train, profiles)?;
                let phase = pairs.without(&ghost).phase_against(&first_pairs.without(&first_ghost));
                ghost.shot_phase = phase.unwrap_or_default();
            }
            Ok(ghost)
        })
    }

    /// The ghost that `train` shows or else the typical one, and its echoes.
    fn of_train(&self, train: u32, profiles: &Profiles) -> Result<(Ghost, EchoPairs)> {
        let pairs = EchoPairs::read(profiles, &self.trains.all[train as usize].rows)?;
        let mut ghost = pairs.ghost().unwrap_or_else(|| self.typical.clone());
        // Half of the phase is applied to each direction, so a whole turn more would change the image's sign.
        ghost.phase = ghost.phase.nearest_to(self.typical.phase, TAU);
        Ok((ghost, pairs))
    }

    /// The phase that the lines of `image` show beyond what any navigators do.
    fn of_image(&self, image: usize, profiles: &Profiles) -> Result<LinearPhase> {
        let lines = self.images.central_lines(image, profiles);
        if self.uses_navigators() {
            return self.refinement(&lines, profiles);
        }
        let Some(finding) = patches::find_phase(&lines, &self.read(&lines, profiles)?)? else {
            return Ok(self.typical.phase);
        };
        let period = if patches::alternate(&lines) { PI } else { TAU };
        Ok(unless_negligible(&finding).nearest_to(self.typical.phase, period))
    }

    /// The phase that the navigators leave in `lines`, or none if the lines cannot be relied on to show it.
    fn refinement(&self, lines: &[PlacedLine], profiles: &Profiles) -> Result<LinearPhase> {
        if !patches::have_enough_coils(lines, profiles.measured.coils) {
            return Ok(LinearPhase::default());
        }
        match patches::find_phase(lines, &self.read(lines, profiles)?)? {
            Some(finding) if finding.size < MOST_REFINEMENT && finding.significance >= LEAST_SIGNIFICANCE => {
                Ok(unless_negligible(&finding))
            }
            _ => Ok(LinearPhase::default()),
        }
    }

    /// The profiles of `lines` without the ghosts that navigators show, as lines × coils × pixels.
    fn read(&self, lines: &[PlacedLine], profiles: &Profiles) -> Result<NDArray<Complex32>> {
        let mut rows: Vec<usize> = lines.iter().map(|line| line.row).collect();
        rows.sort_unstable();
        let by_row = profiles.read(&rows)?;

        let coils = profiles.measured.coils;
        let len = profiles.len_per_row();
        let mut values = Vec::with_capacity(by_row.len());
        for line in lines {
            let origin = self.origin_of(line.row).expect("the lines of an image have origins");
            let factors = self.of_shot(origin, profiles)?.remedy(line.is_reversed, coils, profiles.width);
            let place = rows.partition_point(|&row| row < line.row);
            values.extend(by_row[place * len..][..len].iter().zip(factors).map(|(value, factor)| value * factor));
        }
        NDArray::from_vec([lines.len(), coils, profiles.width], values)
    }

    /// A warning if the first image has too few coils for its lines to tell their ghost reliably.
    fn warning_on_undersampling(&self, profiles: &Profiles, readouts: &[ReadoutHeader]) -> Option<String> {
        let image = self.images.rows.iter().position(|rows| readouts[rows[0]].is_image())?;
        let coils = profiles.measured.coils;
        if patches::have_enough_coils(&self.images.central_lines(image, profiles), coils) {
            return None;
        }
        Some(format!("warning: {coils} coils are few for such undersampled lines, so a ghost may remain"))
    }
}

/// The remark on EPI whose ghosts are left in.
pub(in crate::mri::read::readouts) const UNCORRECTED_GHOSTS: &str =
    "its readouts are those of EPI, and EPI ghosts are not corrected";

/// The phase of `finding`, or none if that is too small to be sure of.
fn unless_negligible(finding: &Finding) -> LinearPhase {
    if finding.size < NEGLIGIBLE { LinearPhase::default() } else { finding.phase }
}

/// The remark on a correction from `source`, which has found the typical `phase`.
fn remark_on(source: &str, phase: LinearPhase) -> String {
    format!(
        "EPI ghosts are corrected from {source}, where the two directions are {:.2} points of k-space and {:.0}° apart",
        phase.slope.abs() / TAU,
        phase.constant.abs().to_degrees()
    )
}
