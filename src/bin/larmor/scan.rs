//! The scan that a command is given: a file that describes itself, or bare arrays, with the user's maps and mask.

use std::path::{Path, PathBuf};

use larmor::io::{self, Format};
use larmor::mri::{Axis, AxisNames, Dialect, ScanFile, StoredScan};
use larmor::ops::Units;
use larmor::{Error, Result};

use crate::voxel_size::VoxelSize;
use crate::{arrays, given_maps, input};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The scan")]
pub struct Description {
    /// What each axis of the input is: x y z coil map time slice echo rep set, sample shot if non-Cartesian, or _ for any other
    /// [default: a scanner's file's own, BART's for a .cfl, and x,y for two axes]
    #[arg(long, value_name = "coil,y,x")]
    pub axes: Option<AxisNames>,
    /// The sampling pattern [default: where the data are not zero]
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// The trajectory of non-Cartesian data, with its coordinates on the first axis or the last
    #[arg(long, value_name = "FILE")]
    pub traj: Option<PathBuf>,
    /// fov (cycles per field of view), cycles or radians (per pixel), or nyquist (from -1 to 1)
    /// [default: fov, or inferred for ISMRMRD]
    #[arg(long, value_name = "UNITS")]
    pub traj_units: Option<Units>,
    /// The image's size for non-Cartesian data [default: the maps', or what the trajectory reaches]
    #[arg(long, value_name = "X,Y[,Z]", value_delimiter = ',', value_parser = crate::values::count)]
    pub size: Option<Vec<usize>>,
    /// For a NIfTI image: millimetres along x, y and z or the slices, and seconds between frames [default: a scanner's file's own]
    #[arg(long, value_name = "X,Y[,Z[,T]]")]
    pub voxel_size: Option<VoxelSize>,
}

pub struct Scan {
    pub stored: StoredScan,
    /// `None` for bare arrays.
    pub dialect: Option<Dialect>,
    pub image_axes: AxisNames,
    /// That of the coil images, with the sets of maps.
    pub image_shape: Vec<usize>,
}

/// What a command wants of a scan.
pub struct Request<'a> {
    pub description: &'a Description,
    pub maps: Option<&'a Path>,
    /// To estimate, if there are no maps.
    pub sets: usize,
    pub output: Format,
}

impl Scan {
    /// A `name` is that of an ISMRMRD dataset, or else of a bare array, whatever its file.
    pub fn open(path: &Path, name: Option<&str>, request: &Request) -> Result<Self> {
        let described = input::described(path, name)?.filter(|file| name.is_none() || !file.summary().has_images);
        let maps = request.maps.map(input::open).transpose()?;
        let dialect = described.as_ref().map(|file| file.summary().dialect);
        let mut stored = match described {
            Some(file) => described_scan(file, request)?,
            None => {
                let file = io::open(path)?;
                let kspace = name.map_or_else(|| file.sole_variable(), |name| file.variable(name))?;
                arrays::scan(kspace, request, maps.as_ref())?
            }
        };
        let extra = maps.as_ref().and_then(|maps| maps.shape().get(stored.image_axes().as_slice().len()).copied());
        if extra.unwrap_or(request.sets) > 1 {
            stored = stored.with_map_axis()?;
        }
        let (image_axes, mut image_shape) = (stored.image_axes(), stored.image_shape()?);
        if let Some(maps) = maps {
            let shape = given_maps::aligned(&maps, &image_axes, &image_shape, dialect)?;
            stored.remarks.extend(given_maps::remark_on_sets(&maps, &image_axes, &shape));
            stored.maps = Some(maps.with_shape(&shape)?);
        }
        if let Some(mask) = request.description.mask.as_deref().map(input::open).transpose()? {
            let lines = (dialect == Some(Dialect::Ismrmrd) && mask.shape().len() == 1).then(|| [1, mask.shape()[0]]);
            let aligned = stored
                .axes
                .align_mask(lines.as_ref().map_or(mask.shape(), |lines| lines), stored.kspace.shape())
                .map_err(|error| Error::invalid(format!("--mask: {error}")))?;
            stored.mask = Some(mask.with_shape(&aligned)?);
        }
        if let Some(axis) = image_axes.position(Axis::Map) {
            image_shape[axis] = stored.maps.as_ref().map_or(request.sets, |maps| maps.shape()[axis]);
        }
        let mut scan = Self { stored, dialect, image_axes, image_shape };
        if let Some(voxel_size) = &request.description.voxel_size {
            scan.stored.geometry = Some(voxel_size.geometry_for(&scan, request.output)?);
        }
        Ok(scan)
    }
}

fn described_scan(file: ScanFile, request: &Request) -> Result<StoredScan> {
    let Description { axes, traj, traj_units, size, .. } = request.description;
    if traj.is_some() || size.is_some() {
        return Err(Error::invalid(format!(
            "--traj and --size are for bare arrays, and the {file:?} describes itself"
        )));
    }
    // The user's maps and mask go by the counter.
    let is_volume = request.output == Format::Nifti && request.maps.is_none() && request.description.mask.is_none();
    let mut stored =
        traj_units.iter().copied().fold(file, ScanFile::trajectory_units).slices_by_position(is_volume).scan()?;
    stored.remarks.extend(axes.as_ref().map(|_| "the file names its own axes, so --axes is left unused".into()));
    Ok(stored)
}
