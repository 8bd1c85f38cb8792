//! Converting a scanner's file to ISMRMRD, readout by readout.

use larmor::io::{self, Drafts, Format};
use larmor::job::FileUse;
use larmor::{Error, Result};

use super::Arguments;
use crate::messages::note_all;
use crate::options::array_path;
use crate::run::Run;

impl Arguments {
    /// Whether they ask for ISMRMRD, by the option or by the output's extension.
    pub(super) fn are_for_ismrmrd(&self) -> bool {
        self.ismrmrd
            || Format::for_output(array_path::parse(&self.output).path).is_ok_and(|format| format == Format::Ismrmrd)
    }

    /// Writes all the readouts of the input.
    pub(super) fn convert_to_ismrmrd(&self, mut run: Run) -> Result<()> {
        if !self.are_plain() || self.opencliper || self.raw.are_given() {
            return Err(Error::invalid(
                "ISMRMRD gets the readouts as they were measured, so it takes no options for arrays or for other formats",
            ));
        }
        let output = array_path::parse(&self.output);
        if output.name.is_some() {
            return Err(Error::invalid("ISMRMRD is written as a whole file, so its output takes no name"));
        }
        // The output may have any extension, and so may have escaped the check that every command gets.
        let input = array_path::parse(&self.input);
        let mut files = FileUse::default();
        files.reads(input.clone());
        files.writes_report(&output.path)?;
        files.check()?;

        let Some(file) = array_path::scan_file(&input, self.seq.as_deref())? else {
            let fault = match io::open(&input.path)?.foreign_format() {
                Some(kind) => format!("it is {kind}"),
                None => "it holds bare arrays, and only a scanner's readouts are converted to ISMRMRD".into(),
            };
            return Err(Error::invalid(format!("{}: {fault}", self.input.display())));
        };
        let file = file.anonymise(self.anonymise);
        let limit = run.runner.memory_limit();
        let remarks = run.runner.stage("write", || file.save_ismrmrd(&output.path, limit))?;
        run.publish(Drafts::default())?;
        note_all(&remarks);
        Ok(())
    }
}
