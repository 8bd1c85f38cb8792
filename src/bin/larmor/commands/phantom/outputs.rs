//! The files of a simulated scan, and the axes that its arrays have in them.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::Path;

use larmor::io::{Drafts, Format};
use larmor::job::Output;
use larmor::mri::{Acquisition, Axis, AxisNames, Simulation};
use larmor::picture::Picture;
use larmor::{Element, NDArray, Result, View};

use crate::options::array_path;

/// BART's axes up to that of time.
const BART_AXES: usize = 11;
/// The sequence of the axes in any other format.
const USUAL_AXES: [Axis; 8] = [Axis::Time, Axis::Echo, Axis::Coil, Axis::X, Axis::Y, Axis::Z, Axis::Shot, Axis::Sample];

/// The files that are written.
pub struct Outputs {
    pub kspace: Output,
    pub maps: Option<Output>,
    pub truth: Option<Output>,
    pub true_times: Option<Output>,
    pub trajectory: Option<Output>,
}

/// The output that `argument` names, whose array is called `name` by default.
pub fn output(argument: &Path, name: &str) -> Result<Output> {
    let mut output = Output::new(array_path::parse(argument))?;
    output.default_name = name.into();
    output.picture = Some(Picture::default().plane(0, 1));
    Ok(output)
}

impl Outputs {
    /// Saves among `drafts` the k-space of `simulation`, and whichever of its other arrays were asked for.
    pub fn draft(&self, drafts: &mut Drafts, simulation: &Simulation) -> Result<()> {
        let scan = &simulation.acquisition;
        draft(drafts, &self.kspace, scan.kspace.view(), &scan.axes, &usual_axes(&scan.axes, scan.kspace.shape()))?;

        let image_axes = scan.image_axes();
        let usual = usual_axes(&image_axes, simulation.truth.shape());
        if let Some(output) = &self.maps {
            draft(drafts, output, simulation.maps.view(), &image_axes, &usual)?;
        }
        if let Some(output) = &self.truth {
            let mut wanted = without_coils(usual);
            // A series is written as `recon` writes it, since viewers take the fourth axis for time.
            if let (Format::Nifti, series @ (Axis::Time | Axis::Echo)) = (output.format(), wanted[0]) {
                wanted = vec![Axis::X, Axis::Y, Axis::Z, series];
            }
            draft(drafts, output, simulation.truth.view(), &image_axes, &wanted)?;
        }
        if let (Some(output), Some(times)) = (&self.true_times, &simulation.true_times) {
            let wanted = without_coils(usual_axes(&image_axes, times.shape()));
            draft(drafts, output, times.view(), &image_axes, &wanted)?;
        }
        if let Some(output) = &self.trajectory {
            draft_trajectory(drafts, output, scan)?;
        }
        Ok(())
    }
}

/// The axes that an array with `axes` and `shape` has in a format other than `.cfl`. Most are left out if they have length 1.
pub fn usual_axes(axes: &AxisNames, shape: &[usize]) -> Vec<Axis> {
    let is_always_there = |axis| match axis {
        Axis::Coil | Axis::Shot | Axis::Sample => true,
        Axis::X | Axis::Y => axes.is_cartesian(),
        _ => false,
    };
    let is_there = |&axis: &Axis| axes.position(axis).is_some_and(|place| shape[place] > 1 || is_always_there(axis));
    USUAL_AXES.into_iter().filter(is_there).collect()
}

fn without_coils(mut axes: Vec<Axis>) -> Vec<Axis> {
    axes.retain(|&axis| axis != Axis::Coil);
    axes
}

/// Saves an `array` that has `axes`: with BART's in a `.cfl`, as it is in a picture, and with those `wanted` in any other format.
fn draft<T: Element>(
    drafts: &mut Drafts,
    output: &Output,
    array: View<T>,
    axes: &AxisNames,
    wanted: &[Axis],
) -> Result<()> {
    if output.is_picture() {
        return output.draft(drafts, &array);
    }
    let barts = if axes.is_cartesian() { AxisNames::bart(BART_AXES) } else { AxisNames::bart_non_cartesian(BART_AXES) };
    let wanted = if output.format() == Format::Cfl { barts.as_slice() } else { wanted };
    output.draft(drafts, &axes.arrange(array, wanted)?)
}

/// Saves the trajectory of `scan`, if it has one. A `.cfl` has three coordinates on its first axis, and any other format two on its last.
fn draft_trajectory(drafts: &mut Drafts, output: &Output, scan: &Acquisition) -> Result<()> {
    let Some(points) = &scan.trajectory else { return Ok(()) };
    let (_, data_shape) = points.shape().split_last().expect("a trajectory has an axis of coordinates");
    let coordinates = if output.format() == Format::Cfl { 3 } else { 2 };
    // The coordinates take the place of the data's first axis, x, which has length 1.
    let mut saved = NDArray::<f32>::zeros([&[coordinates], &data_shape[1..]].concat())?;
    saved.view_mut().slice(0, ..2)?.assign(points.view().index_axis(0, 0)?.permute(&[4, 0, 1, 2, 3])?)?;

    let mut wanted = without_coils(usual_axes(&scan.axes, data_shape));
    wanted.push(Axis::X);
    draft(drafts, output, saved.view(), &scan.axes, &wanted)
}
