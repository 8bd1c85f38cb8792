//! Pulseq's sequence files (Layton and others, Magnetic Resonance in Medicine, 2017), in the text of versions 1.2 to 1.5.
//!
//! A sequence is a list of *blocks*. Each has at most one RF pulse, one gradient on each axis and one *ADC event*, which is a
//! readout. A position in k-space is the area under the gradients since the last excitation, in cycles per metre. *Labels* are
//! counters and flags that the sequence sets as it goes. Times are in seconds.
//!
//! [`tables`] reads the text, [`events`] gives its numbers their meaning, and [`playout`] follows the blocks from first to last.

mod events;
mod extensions;
mod gradient;
mod playout;
mod pulse;
mod shapes;
mod tables;
mod text;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use self::playout::{AdcEvent, Excitation, Playout};
use self::tables::Tables;
use super::contents::naming_file;
use crate::io::Variable;
use crate::layout::Block;
use crate::{Error, NDArray, Order, Result};

/// A value on each of the sequence's axes x, y and z.
pub(super) type Vector = [f64; 3];

/// A sequence in a Pulseq file: where its samples lie in k-space, and what labels its readouts have.
///
/// To reconstruct a scan with one, see [`ScanFile::pulseq`](crate::mri::ScanFile::pulseq).
///
/// ```no_run
/// let sequence = larmor::mri::Pulseq::open("gre.seq")?;
/// let positions = sequence.positions().read::<f64>()?;
/// let lines = sequence.label("LIN")?.read::<i32>()?;
/// println!("{} samples in {} readouts", positions.shape()[1], lines.len());
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
pub struct Pulseq {
    pub(super) path: PathBuf,
    pub(super) playout: Arc<Playout>,
}

impl Pulseq {
    /// Reads a `.seq` file of version 1.2 to 1.5.
    ///
    /// # Errors
    /// If the file cannot be read, is cut or damaged, has no readouts, or has an unknown extension that could move the samples.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let playout = Tables::read(path).and_then(Playout::new).map_err(naming_file(path))?;
        Ok(Self { path: path.to_owned(), playout: Arc::new(playout) })
    }

    /// The samples' positions in cycles per metre, as `f64`: the coordinates x, y and z × all samples, in the sequence of time.
    /// They are computed when they are read.
    pub fn positions(&self) -> Variable {
        let playout = self.playout.clone();
        let mut starts = vec![0];
        for event in &playout.adc_events {
            starts.push(starts[starts.len() - 1] + playout.adc(event).samples);
        }

        let shape = crate::shape![3, starts[starts.len() - 1]].with_order(Order::ColumnMajor);
        Variable::computed(&self.path, shape, &[0], move |block| read_positions(&playout, &starts, block))
    }

    /// The value that the label `name`, such as `LIN` or `SLC`, has in each readout, as `i32`.
    ///
    /// # Errors
    /// If the sequence does not use that label.
    pub fn label(&self, name: &str) -> Result<Variable> {
        let Some(values) = self.playout.labels.get(name) else {
            let names: Vec<&str> = self.playout.labels.keys().map(String::as_str).collect();
            let others = if names.is_empty() { "nor any other".into() } else { format!("only {}", names.join(", ")) };
            return Err(Error::file(&self.path, format!("it has no label '{}', {others}", name.escape_debug())));
        };
        Ok(Variable::holding(&self.path, NDArray::from_vec([values.len()], values.clone())?))
    }
}

impl fmt::Debug for Pulseq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pulseq file {}", self.path.display())
    }
}

/// Computes a `block` of the positions. `starts` has the number of each ADC event's first sample.
fn read_positions(playout: &Playout, starts: &[usize], block: &Block) -> Result<NDArray<f64>> {
    let mut coordinates = Vec::new();
    for sample in block.range(1) {
        let number = starts.partition_point(|&start| start <= sample) - 1;
        coordinates.extend(playout.position(&playout.adc_events[number], sample - starts[number]));
    }
    NDArray::from_vec((&block.shape, Order::ColumnMajor), coordinates)
}
