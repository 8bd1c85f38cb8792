//! Noticing an image that is zero everywhere, and finding out why.

use crate::io::Variable;
use crate::mri::{Algorithm, Method, Reconstruction, StoredScan};
use crate::{Complex32, Inexact, NDArray, Result};

/// The elements that are read at once to look for the cause.
const BLOCK_ELEMENTS: usize = 1 << 17;

/// Looks at the blocks of an image as they are written, and notes whether any pixel is not 0.
#[derive(Default)]
pub(crate) struct BlankImageCheck {
    has_signal: bool,
}

impl BlankImageCheck {
    /// Notes whether one `block` of the image has a pixel that is not 0.
    pub fn watch<T: Inexact>(&mut self, block: &NDArray<T>) -> Result<()> {
        if !self.has_signal {
            self.has_signal = block.host()?.iter().any(|value| value != T::default());
        }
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
        let has_own_algorithm = settings.chosen_method().is_none();
        if !settings.corrections.is_empty() || has_own_algorithm {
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

/// Whether every element of an array in a file is 0. It is read in blocks, up to the first that has another value.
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
