//! What is known of a whole series before it is fitted and after that, which its blocks add to.

use crate::mri::RelaxationFit;
use crate::{ArrayRef, Complex32, Result};

/// Curves that miss more than this share of the signal are warned of. A phase that drifts, and misses less, moves T2 by a few percent.
const DOUBTFUL_RESIDUAL: f64 = 0.1;
/// A basis that misses more than this share of the model's curves is warned of.
const DOUBTFUL_BASIS: f64 = 0.05;
/// A pixel with this share of the greatest strength is well above the noise of most scans.
pub(super) const STRONG: f32 = 0.2;
/// A strong pixel whose curve misses more than this share of it is counted. A phase that drifts by as much shortens T2 by about 8%.
pub(super) const MISSED: f32 = 0.2;

/// What the fit of a pixel needs to know of all the others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overview {
    /// The greatest root sum of squares of a pixel's values.
    pub greatest_strength: f32,
    /// Whether any value is negative or not real, so that the series is not one of magnitudes.
    pub has_signs: bool,
    /// Whether any value is not real.
    pub has_phases: bool,
    not_finite: u64,
}

impl Overview {
    /// Adds a `block` whose pixels have their values along `axis`.
    pub fn add(&mut self, block: &ArrayRef<Complex32>, axis: usize) -> Result<()> {
        let finite = block.masked(block.is_finite());
        self.greatest_strength = self.greatest_strength.max(finite.rss(axis).max(..).item()?);
        self.has_phases |= finite.imag().not_equal(0.0).max(..).item()? != 0;
        self.has_signs |= self.has_phases || finite.real().less(0.0).max(..).item()? != 0;
        self.not_finite += u64::from(block.is_finite().min(axis).logical_not().sum(..).item()?);
        Ok(())
    }
}

/// How the fit of a series has gone.
#[derive(Default)]
pub(super) struct Findings {
    pub overview: Overview,
    /// Whether magnitudes are fitted.
    pub has_magnitudes: bool,
    pub pixels: u64,
    /// The pixels that are not background.
    pub fitted: u64,
    /// The fitted pixels whose time is at an end of the range.
    pub at_an_end: u64,
    /// The fitted pixels whose curve decays to a plateau, and so was never inverted.
    pub decaying: u64,
    /// The fitted pixels that are [`STRONG`], and yet are [`MISSED`] by their curves.
    pub missed: u64,
    /// The sum of squares of the fitted pixels, in units of the strongest.
    pub energy: f64,
    /// The sum of squares of their residuals, in the same units.
    pub missed_energy: f64,
}

impl Findings {
    pub fn new(overview: Overview, has_magnitudes: bool) -> Self {
        Self { overview, has_magnitudes, ..Self::default() }
    }

    /// What there is to say of `fit`, in sentences for the user.
    pub fn remarks(&self, fit: &RelaxationFit) -> Result<Vec<String>> {
        let Self { pixels, fitted, at_an_end, .. } = *self;
        let mut remarks = Vec::new();
        if self.overview.not_finite > 0 {
            remarks.push(format!("warning: {} pixels hold NaN or infinity, and are 0", self.overview.not_finite));
        }
        if fitted == 0 {
            remarks.push("warning: no pixel has a signal, so the maps are 0".into());
            return Ok(remarks);
        }

        if self.has_magnitudes && !fit.takes_magnitude {
            remarks.push(
                "no value is negative or complex, so the series is fitted as magnitudes, in which noise biases weak pixels"
                    .into(),
            );
        }
        if fit.basis.is_some() && !self.overview.has_signs {
            remarks.push(
                "warning: no coefficient is negative or complex; if these are magnitudes, the maps are wrong".into(),
            );
        }
        if fitted < pixels {
            remarks.push(format!("{} of {pixels} pixels are background, and are 0", pixels - fitted));
        }
        if at_an_end > 0 {
            let range = fit.relaxation.searched_range()?;
            let warning = if 2 * at_an_end > fitted { "warning: " } else { "" };
            remarks.push(format!(
                "{warning}{at_an_end} of {fitted} fitted pixels are held at an end of the range, {} to {}",
                range.shortest as f32, range.longest as f32
            ));
        }

        if 2 * self.decaying > fitted {
            remarks.push(
                "warning: most pixels decay rather than recover; check the model and the order of the times".into(),
            );
        }
        remarks.extend(self.remark_on_residuals(fit));
        if let Some(basis) = &fit.basis {
            let missed = fit.relaxation.missed_by(basis)?;
            if missed > DOUBTFUL_BASIS {
                remarks.push(format!(
                    "warning: the basis misses {:.0}% of the model's curves; it may be for another model, times or range",
                    100.0 * missed
                ));
            }
        }
        Ok(remarks)
    }

    /// A warning if the curves of `fit` miss much of the whole signal, or else of some strong pixels.
    fn remark_on_residuals(&self, fit: &RelaxationFit) -> Option<String> {
        let may_have_phases = !self.has_magnitudes && fit.basis.is_none();
        let advice = if may_have_phases { "; if the phase changes along the series, use --magnitude" } else { "" };
        let residual = (self.missed_energy / self.energy).sqrt();
        if residual > DOUBTFUL_RESIDUAL {
            return Some(format!(
                "warning: the curves miss {:.0}% of the signal, from noise or from a wrong model, axis or order of times{advice}",
                100.0 * residual
            ));
        }
        if self.missed > 0 {
            return Some(format!(
                "warning: the curves miss over {:.0}% of {} strong pixels, which --residual shows{advice}",
                100.0 * MISSED,
                self.missed
            ));
        }
        None
    }
}
