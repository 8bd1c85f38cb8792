//! What a scan's file says of itself.

use std::fmt;

use super::Dialect;
use crate::mri::{Axis, AxisNames};

/// The description of a [`ScanFile`](super::ScanFile). It prints as a few lines.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Whose file it is.
    pub dialect: Dialect,
    /// Whether it holds images rather than k-space.
    pub has_images: bool,
    /// The lengths in x, y and z that were encoded, or those of the images.
    pub matrix: [usize; 3],
    /// Those that are to be reconstructed.
    pub recon_matrix: [usize; 3],
    /// The latter's field of view in millimetres.
    pub field_of_view: Option<[f64; 3]>,
    /// The number of receiver channels.
    pub coils: usize,
    /// Slices, averages and the like, by the file's names for them, where there are several.
    pub counters: Vec<(&'static str, usize)>,
    /// The trajectory, how much is sampled, and what else was acquired, in words.
    pub sampling: Vec<String>,
}

impl Summary {
    /// That of an array of `shape`.
    pub(super) fn of_array(dialect: Dialect, has_images: bool, axes: &AxisNames, shape: &[usize]) -> Self {
        let matrix = [Axis::X, Axis::Y, Axis::Z].map(|axis| axes.len_of(axis, shape));
        let name = |axis: &Axis| match axis {
            Axis::Slice => Some("slice"),
            Axis::Time => Some("frame"),
            Axis::Other => Some("other"),
            _ => None,
        };
        let counters = axes.as_slice().iter().zip(shape).filter_map(|(axis, &len)| Some((name(axis)?, len)));
        let (coils, counters) = (axes.len_of(Axis::Coil, shape), counters.filter(|&(_, len)| len > 1).collect());
        Self {
            dialect,
            has_images,
            matrix,
            recon_matrix: matrix,
            field_of_view: None,
            coils,
            counters,
            sampling: Vec::new(),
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
        Ok(())
    }
}
