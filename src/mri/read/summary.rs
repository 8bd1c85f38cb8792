//! What a scan's file says of itself.

use std::fmt;

use super::dialect::Dialect;
use crate::mri::{Axis, AxisNames};

/// The description of a [`ScanFile`](crate::mri::ScanFile). It prints as a few lines.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Whose file it is.
    pub dialect: Dialect,
    /// Whether it holds images rather than k-space.
    pub has_images: bool,
    /// The lengths in x, y and z that were encoded, or those of the images.
    pub matrix: [usize; 3],
    /// The lengths in x, y and z that are to be reconstructed.
    pub recon_matrix: [usize; 3],
    /// The reconstructed field of view in millimetres.
    pub field_of_view: Option<[f64; 3]>,
    /// The number of receiver channels.
    pub coils: usize,
    /// Slices, averages and the like, by the file's names for them, where there are several.
    pub counters: Vec<(&'static str, usize)>,
    /// The trajectory, how much is sampled, and what else was acquired, in words.
    pub sampling: Vec<String>,
    /// The names of all measurements in a twix file, by which [`ScanFile::open_named`](crate::mri::ScanFile::open_named) opens them.
    pub measurements: Vec<String>,
    /// What the reader chose or found doubtful on opening the file, in sentences for the user.
    pub remarks: Vec<String>,
}

impl Summary {
    /// The summary of a file that holds one array of `shape`, whose axes are `axes`.
    pub(super) fn of_array(dialect: Dialect, has_images: bool, axes: &AxisNames, shape: &[usize]) -> Self {
        let mut counters = Vec::new();
        for (axis, &len) in axes.as_slice().iter().zip(shape) {
            let name = match axis {
                Axis::Slice => "slice",
                Axis::Time => "frame",
                Axis::Other => "other",
                _ => continue,
            };
            if len > 1 {
                counters.push((name, len));
            }
        }

        let matrix = [Axis::X, Axis::Y, Axis::Z].map(|axis| axes.len_of(axis, shape));
        Self {
            dialect,
            has_images,
            matrix,
            recon_matrix: matrix,
            field_of_view: None,
            coils: axes.len_of(Axis::Coil, shape),
            counters,
            sampling: Vec::new(),
            measurements: Vec::new(),
            remarks: Vec::new(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = |[x, y, z]: [usize; 3]| format!("{x} x {y} x {z}");
        write!(f, "{} {}", self.dialect, if self.has_images { "images" } else { "scan" })?;
        write!(f, "\n  matrix         {}", lengths(self.matrix))?;
        if self.recon_matrix != self.matrix {
            write!(f, ", reconstructed to {}", lengths(self.recon_matrix))?;
        }
        if let Some([x, y, z]) = self.field_of_view.map(|lengths| lengths.map(|len| len as f32)) {
            write!(f, "\n  field of view  {x} x {y} x {z} mm")?;
        }
        write!(f, "\n  coils          {}", self.coils)?;
        let counters: Vec<String> = self.counters.iter().map(|(name, count)| format!("{name} {count}")).collect();
        for (heading, items) in [("counters", &counters), ("sampling", &self.sampling)] {
            if !items.is_empty() {
                write!(f, "\n  {heading}       {}", items.join(", "))?;
            }
        }
        for (index, name) in self.measurements.iter().enumerate() {
            write!(f, "\n  measurement {:<2} {}", index + 1, name.escape_debug())?;
        }
        Ok(())
    }
}
