//! The arrays that `convert` gives of a Pulseq file.

use larmor::Result;
use larmor::io::Variable;
use larmor::job::ArrayPath;
use larmor::mri::Pulseq;

/// The samples' positions, or the label that `input` names, if it is a `.seq` file. Its text has no mark to be recognised by.
pub fn array_of(input: &ArrayPath) -> Result<Option<Variable>> {
    if !input.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("seq")) {
        return Ok(None);
    }
    let sequence = Pulseq::open(&input.path)?;
    match &input.name {
        Some(label) => sequence.label(label).map(Some),
        None => Ok(Some(sequence.positions())),
    }
}
