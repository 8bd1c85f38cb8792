//! A scan that is given as bare arrays: k-space, and beside it maps, a mask and a trajectory.

use std::path::{Path, PathBuf};

use larmor::io::Variable;
use larmor::layout::Block;
use larmor::mri::{Acquisition, Axis, AxisNames};
use larmor::ops::{Trajectory, Units, stack};
use larmor::{Complex32, Error, NDArray, Result};

use crate::input;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The scan")]
pub struct Description {
    /// What each axis of the input is: x y z coil map time slice echo rep set, sample shot if non-Cartesian, or _ for any other
    /// [default: BART's for a .cfl, and x,y for two axes]
    #[arg(long, value_name = "coil,y,x")]
    pub axes: Option<AxisNames>,
    /// The sampling pattern [default: where the data are not zero]
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// The trajectory of non-Cartesian data, with its coordinates on the first axis or the last
    #[arg(long, value_name = "FILE")]
    pub traj: Option<PathBuf>,
    /// fov (cycles per field of view), cycles or radians (per pixel) [default: fov]
    #[arg(long, value_name = "UNITS")]
    pub traj_units: Option<Units>,
    /// The image's size for non-Cartesian data [default: the maps', or what the trajectory reaches]
    #[arg(long, value_name = "X,Y[,Z]", value_delimiter = ',', value_parser = crate::values::count)]
    pub size: Option<Vec<usize>>,
}

pub struct Arrays {
    pub kspace: Variable,
    pub axes: AxisNames,
    pub image_axes: AxisNames,
    /// That of the coil images.
    pub image_shape: Vec<usize>,
    /// These have the axes of the image, and of the k-space.
    pub maps: Option<Variable>,
    mask: Option<Variable>,
    trajectory: Option<NDArray<f32>>,
    units: Units,
    /// What is odd about them, but not wrong.
    pub doubt: Option<String>,
}

impl Arrays {
    /// Several `sets` of maps get a last axis if the data have none for them.
    pub fn open(mut kspace: Variable, description: &Description, maps: Option<&Path>, sets: usize) -> Result<Self> {
        let maps = maps.map(input::open).transpose()?;
        let points = description.traj.as_deref().map(input::open).transpose()?;
        let least_rank = maps.as_ref().map_or(0, |maps| maps.shape().len()).max(if sets > 1 { 5 } else { 0 });
        let mut axes = axes_of(&kspace, least_rank, points.is_some(), description.axes.as_ref())?;
        if input::is_cfl(&kspace) {
            kspace = input::with_rank(kspace, axes.as_slice().len())?;
        }
        axes.check(kspace.shape())?;
        if axes.is_cartesian() && (points.is_some() || description.size.is_some() || description.traj_units.is_some()) {
            return Err(Error::invalid(format!(
                "--traj, --traj-units and --size are for non-Cartesian data, and the axes {axes} have no 'sample'"
            )));
        }
        if !axes.is_cartesian() && points.is_none() {
            return Err(Error::invalid(format!("the axes {axes} are those of non-Cartesian data, which need --traj")));
        }
        let trajectory = points.map(|points| read_trajectory(&points, &axes, kspace.shape())).transpose()?;
        let coordinates = trajectory.as_ref().map_or(0, |points| points.shape()[points.rank() - 1]);
        let extra =
            maps.as_ref().and_then(|maps| maps.shape().get(axes.for_image(coordinates).as_slice().len()).copied());
        let trajectory = match axes.position(Axis::Map) {
            None if extra.unwrap_or(sets) > 1 => {
                let rank = kspace.shape().len();
                (axes, kspace) =
                    (AxisNames::new(&[axes.as_slice(), &[Axis::Map]].concat())?, kspace.insert_axis(rank)?);
                trajectory.map(|points| points.insert_axis(rank)).transpose()?
            }
            _ => trajectory,
        };
        let (image_axes, units) = (axes.for_image(coordinates), description.traj_units.unwrap_or_default());
        let (image_shape, doubt) = match &trajectory {
            None => (kspace.shape().to_vec(), check_plausible(kspace.shape(), &axes)?),
            Some(points) => {
                let of_maps = |maps: &Variable| {
                    image_axes.spatial().into_iter().map(|axis| maps.shape().get(axis).copied().unwrap_or(1)).collect()
                };
                let size = image_size(points, units, description.size.clone().or(maps.as_ref().map(of_maps)))?;
                (axes.image_shape(kspace.shape(), &image_axes, &size)?, None)
            }
        };
        let fit_maps =
            |maps: Variable| input::with_shape(maps.clone(), &image_axes.align_maps(maps.shape(), &image_shape)?);
        let maps = maps.map(fit_maps).transpose()?;
        let mask = description.mask.as_deref().map(|mask| open_mask(mask, &axes, kspace.shape())).transpose()?;
        Ok(Self { kspace, axes, image_axes, image_shape, maps, mask, trajectory, units, doubt })
    }

    /// For each of the image's axes, which of the k-space's it is, unless it is one of space.
    pub fn origins(&self) -> Vec<Option<usize>> {
        let is_encoded = |axis: Axis| axis.is_spatial() || matches!(axis, Axis::Sample | Axis::Shot);
        let mut kept = (0..self.kspace.shape().len()).filter(|&axis| !is_encoded(self.axes.as_slice()[axis]));
        self.image_axes.as_slice().iter().map(|axis| if axis.is_spatial() { None } else { kept.next() }).collect()
    }

    /// The scan of `kspace`, which is `block` of the input, or all of it. With `with_maps`, it has those too.
    pub fn acquisition(
        &self,
        block: Option<&Block>,
        kspace: NDArray<Complex32>,
        with_maps: bool,
    ) -> Result<Acquisition> {
        // The axes on which an array with `shape` has more than the block needs, each with what it does need.
        let cuts = |shape: &[usize], origins: Vec<Option<usize>>| -> Vec<_> {
            let range = |origin: Option<usize>| {
                block
                    .zip(origin)
                    .filter(|&(block, axis)| block.shape[axis] < self.kspace.shape()[axis])
                    .map(|(block, axis)| block.range(axis))
            };
            origins
                .into_iter()
                .enumerate()
                .filter(|&(axis, _)| shape[axis] > 1)
                .filter_map(|(axis, origin)| Some((axis, range(origin)?)))
                .collect()
        };
        let own = || (0..self.kspace.shape().len()).map(Some).collect::<Vec<_>>();
        let part = |whole: &Variable, origins| {
            cuts(whole.shape(), origins)
                .into_iter()
                .try_fold(whole.clone(), |part, (axis, range)| part.slice(axis, range))
        };
        let (device, mut scan) = (kspace.device(), Acquisition::new(kspace, self.axes.clone())?);
        scan.maps =
            self.maps.as_ref().filter(|_| with_maps).map(|maps| part(maps, self.origins())?.read_cast()).transpose()?;
        scan.mask = self.mask.as_ref().map(|mask| read_mask(&part(mask, own())?)).transpose()?;
        if let Some(points) = &self.trajectory {
            scan.trajectory = Some(
                cuts(points.shape(), own())
                    .into_iter()
                    .try_fold(points.view(), |part, (axis, range)| part.slice(axis, range))?
                    .copy()?,
            );
            (scan.units, scan.size) =
                (self.units, Some(self.image_axes.spatial().into_iter().map(|axis| self.image_shape[axis]).collect()));
        }
        Ok(device.iter().fold(scan, Acquisition::on))
    }
}

pub fn open_mask(path: &Path, axes: &AxisNames, shape: &[usize]) -> Result<Variable> {
    let mask = input::open(path)?;
    let aligned = axes.align_mask(mask.shape(), shape).map_err(|error| Error::invalid(format!("--mask: {error}")))?;
    input::with_shape(mask, &aligned)
}

pub fn read_mask(mask: &Variable) -> Result<NDArray<u32>> {
    mask.read_cast::<Complex32>()?.not_equal(Complex32::ZERO).eval()
}

/// The one that is `given`, or else the least that holds the `points`.
pub fn image_size(points: &NDArray<f32>, units: Units, given: Option<Vec<usize>>) -> Result<Vec<usize>> {
    const SMALL_IMAGE: usize = 8;
    let reached = Trajectory::new(points, units)?.least_size();
    let is_tiny = reached.as_ref().is_ok_and(|size| size.iter().all(|&len| len <= SMALL_IMAGE));
    if is_tiny && given.as_ref().is_none_or(|size| size.iter().any(|&len| len > 4 * SMALL_IMAGE)) {
        let reach = points.norm_max().item()?;
        let likely = if reach <= 0.51 { Units::Cycles } else { Units::Radians };
        return Err(Error::invalid(format!(
            "the trajectory reaches only {reach:.3} cycles per field of view; likely --traj-units {likely}, with --size"
        )));
    }
    given.map_or(reached, Ok)
}

/// With the axes of data of `shape`, and then its coordinates.
fn read_trajectory(variable: &Variable, axes: &AxisNames, shape: &[usize]) -> Result<NDArray<f32>> {
    let stored = variable.read_cast::<Complex32>()?;
    let (real, last) = (stored.real().eval()?, stored.rank().saturating_sub(1));
    let coordinates_at = |axis: usize| {
        let moved = real
            .view()
            .insert_axis(last + 1)
            .ok()?
            .permute(
                &(0..=last + 1)
                    .map(|own| {
                        if own == axis {
                            last + 1
                        } else if own > last {
                            axis
                        } else {
                            own
                        }
                    })
                    .collect::<Vec<_>>(),
            )
            .ok()?;
        // BART's data keep an axis of length 1 where the trajectory has its coordinates.
        let is_bart = axis == 0 && axes.as_slice().first() == Some(&Axis::X);
        if is_bart { Some(moved) } else { moved.index_axis(axis, 0).ok() }
    };
    // MATLAB's users often keep a planar trajectory as kx + i ky.
    let planar = (stored.imag().norm_max().item()? > 0.0)
        .then(|| stack(&[&real, &*stored.imag().eval()?], stored.rank()))
        .transpose()?;
    let ends = if input::is_cfl(variable) { [0, last] } else { [last, 0] };
    let readings = planar
        .as_ref()
        .map_or_else(|| ends.into_iter().filter_map(coordinates_at).collect(), |planar| vec![planar.view()]);
    for points in readings {
        let Some((&count @ 1..=3, own)) = points.shape().split_last() else { continue };
        let is_whole = |aligned: &Vec<usize>| {
            [Axis::Sample, Axis::Shot].into_iter().all(|axis| axes.len_of(axis, aligned) == axes.len_of(axis, shape))
        };
        if let Some(aligned) = axes.align_mask(own, shape).ok().filter(is_whole) {
            return points.copy()?.reshape([&aligned[..], &[count]].concat());
        }
    }
    Err(Error::invalid(format!(
        "a trajectory of shape {:?} does not fit data of shape {shape:?} with axes {axes}: it needs their samples and shots, and 1 to 3 coordinates first or last",
        variable.shape()
    )))
}

fn axes_of(input: &Variable, least_rank: usize, has_trajectory: bool, given: Option<&AxisNames>) -> Result<AxisNames> {
    let (shape, rank) = (input.shape(), input.shape().len().max(least_rank));
    match given.map(AxisNames::as_slice) {
        // That first axis becomes x, so that a .cfl of the image has BART's axes.
        Some([Axis::Other, rest @ ..])
            if rest.starts_with(&[Axis::Sample]) && shape.first() == Some(&1) && input::is_cfl(input) =>
        {
            AxisNames::new(&[&[Axis::X], rest].concat())
        }
        Some(axes) => AxisNames::new(axes),
        None if input::is_cfl(input) && has_trajectory => Ok(AxisNames::bart_non_cartesian(rank)),
        None if input::is_cfl(input) => Ok(AxisNames::bart(rank)),
        None if shape.is_empty() => Err(Error::invalid("the input is a single number, not k-space")),
        None if has_trajectory => {
            let likely = ["sample", "shot,sample", "coil,shot,sample", "time,coil,shot,sample"][shape.len().min(4) - 1];
            Err(Error::invalid(format!("say what the axes of shape {shape:?} are, as in --axes {likely}")))
        }
        None if shape.len() == 2 => AxisNames::new(&[Axis::X, Axis::Y]),
        None => Err(Error::invalid(format!(
            "say what the axes of shape {shape:?} are; likely --axes {}",
            AxisNames::likely(shape)
        ))),
    }
}

/// Axes in the wrong order still give an image, but a meaningless one. A thin strip with more coils than any scanner would
/// use for it is refused, and what is merely odd gets a warning.
fn check_plausible(shape: &[usize], axes: &AxisNames) -> Result<Option<String>> {
    const MANY_COILS: usize = 64;
    let coils = axes.position(Axis::Coil).map_or(1, |axis| shape[axis]);
    let mut space: Vec<usize> = axes.spatial().into_iter().map(|axis| shape[axis]).filter(|&len| len > 1).collect();
    space.sort_unstable();
    let [.., narrow, long] = space[..] else { return Ok(None) };
    let likely = AxisNames::likely(shape);
    let doubt = format!(
        "the axes {axes} make {coils} coils and an image of {long} by {narrow}; the shape {shape:?} suggests --axes {likely}"
    );
    match coils {
        MANY_COILS.. if coils.min(long) >= 4 * narrow => Err(Error::invalid(doubt)),
        _ => Ok((coils > narrow && likely.position(Axis::Coil) != axes.position(Axis::Coil))
            .then(|| format!("warning: {doubt}"))),
    }
}
