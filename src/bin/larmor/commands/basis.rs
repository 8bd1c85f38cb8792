//! `larmor basis`, which writes the subspace that a relaxation model's curves lie in.

use std::path::PathBuf;

use larmor::Result;
use larmor::io::{Drafts, Format};
use larmor::job::Output;

use crate::messages::note;
use crate::options::relaxation::RelaxationOptions;
use crate::options::{array_path, values};

/// The axes of a `.cfl` that come before its echoes.
const BEFORE_ECHOES: [usize; 5] = [1; 5];

#[derive(clap::Args)]
pub struct Arguments {
    /// The basis for `recon --basis`: echoes x coefficients, which in a .cfl are axes 5 and 6
    output: PathBuf,
    #[command(flatten)]
    relaxation: RelaxationOptions,
    /// How many curves it has. More follow the model more closely, and let in more noise
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = values::count)]
    coefficients: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut output = Output::new(array_path::parse(&arguments.output))?;
    output.default_name = "basis".into();
    let relaxation = arguments.relaxation.relaxation(None)?;
    let basis = relaxation.basis(arguments.coefficients)?;
    let missed = relaxation.missed_by(&basis)?;

    let mut curves = basis.matrix().real().eval()?;
    if output.format() == Format::Cfl {
        curves = curves.reshape([&BEFORE_ECHOES, basis.matrix().shape()].concat())?;
    }
    let mut drafts = Drafts::default();
    output.draft(&mut drafts, &curves)?;
    drafts.publish()?;
    note(format!("the basis misses {:.2}% of the model's curves", 100.0 * missed));
    Ok(())
}
