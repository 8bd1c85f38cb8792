//! Noticing an image that is zero everywhere, and finding out why.

use crate::io::Variable;
use crate::mri::{Algorithm, Method, Reconstruction, StoredScan};
use crate::{Complex32, Inexact, NDArray, Result};

/// The elements that are read at once to look for the cause.
const BLOCK_ELEMENTS: usize = 1 << 17;

/// What the blocks of an image have shown so far.
#[derive(Default)]
pub(crate) struct Blankness {
    has_signal: bool,
}

impl Blankness {
    /// Takes note of one `block` of the image.
    pub fn watch<T: Inexact>(&mut self, block: &NDArray<T>) -> Result<()> {
        self.has_signal = self.has_signal || block.host()?.iter().any(|value| value != T::default());
        Ok(())
    }

    /// A warning with the cause, if the `algorithm` of `settings` has made nothing but zeros of `scan`.
    pub fn warning(
        &self,
        scan: &StoredScan,
        settings: &Reconstruction,
        algorithm: &dyn Algorithm,
    ) -> Result<Option<String>> {
        if self.has_signal {
            return Ok(None);
        }
        let inputs = [
            ("the mask is", scan.mask.as_ref()),
            ("the maps are", scan.maps.as_ref()),
            ("the k-space is", Some(&scan.kspace)),
        ];
        for (subject, input) in inputs {
            if let Some(input) = input
                && is_zero(input)?
            {
                return Ok(Some(format!("warning: the image is all zero, because {subject}")));
            }
        }

        let mut causes = Vec::new();
        if scan.mask.is_some() {
            causes.push("the mask leaves out every sample that is not zero");
        }
        if !settings.corrections.is_empty() || settings.chosen_method().is_none() {
            causes.push("a step of your own gives zeros");
        }
        if settings.chosen_method().is_some_and(Method::is_iterative) {
            causes.push("a regulariser's weight is too high");
        }
        if algorithm.uses_maps() {
            causes.push("the maps are zero wherever there is signal");
        }
        causes.push("the samples are too small for single precision");
        Ok(Some(format!("warning: the image is all zero, though the k-space is not: {}", causes.join(", or "))))
    }
}

fn is_zero(variable: &Variable) -> Result<bool> {
    // A scanner's k-space is put together in whole chunks, however little of one is asked for.
    let chunk: usize = variable.chunk().iter().product();
    for block in variable.blocks(&[], BLOCK_ELEMENTS.max(chunk))? {
        let values = variable.clone().block(&block)?.read_cast::<Complex32>()?;
        if values.host()?.iter().any(|value| value != Complex32::ZERO) {
            return Ok(false);
        }
    }
    Ok(true)
}
