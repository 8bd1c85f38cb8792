//! The scan that a job is given: a file that describes itself, or bare arrays, with the user's maps and mask fitted to it.
//!
//! A dialect is a format that describes its own scan, such as ISMRMRD. Bare arrays have none, and the user says what their axes are.

mod bare_arrays;
mod given_field_map;
mod given_maps;
mod given_noise;
mod given_weights;
mod planes;
mod reorient;
mod trajectory;

use super::{ArrayPath, Job, Product};
use crate::io::{Format, Geometry, Variable};
use crate::layout::Block;
use crate::mri::{Axis, Dialect, ImageLayout, Pulseq, ScanFile, StoredScan};
use crate::{Error, Result};

/// A job's scan, of which nothing large has been read yet.
pub(super) struct OpenScan {
    pub stored: StoredScan,
    /// The dialect of its file, or `None` for bare arrays.
    pub dialect: Option<Dialect>,
    /// The layout of the coil images before cropping, with the sets of maps. Its axes have their true names, whichever is the series.
    pub coil_images: ImageLayout,
    /// Whether it is a volume that has been [divided into planes](Self::divide_into_planes).
    pub is_in_planes: bool,
}

/// What is wanted of a job's scan.
struct Request<'a> {
    job: &'a Job,
    /// The user's maps, unless they are of no use.
    maps: Option<&'a ArrayPath>,
    /// The sets of maps to estimate, if there are none.
    sets: usize,
    output: Format,
    /// The memory limit, within which a trajectory must be read.
    limit: u64,
}

impl OpenScan {
    /// Opens the scan of `job` for an image in the format `output`.
    pub fn for_image(job: &Job, output: Format, limit: u64) -> Result<Self> {
        let settings = &job.reconstruction;
        let mut request = Request { job, maps: job.maps.as_ref(), sets: settings.espirit.sets, output, limit };
        let Some(algorithm) = settings.chosen_algorithm().filter(|algorithm| !algorithm.uses_maps()) else {
            return Self::open(&request);
        };

        request.maps = None;
        request.sets = 1;
        let mut scan = Self::open(&request)?;
        if job.maps.is_some() {
            scan.stored.remarks.push(format!("{} {} leaves the maps unused", job.spell("method"), algorithm.name()));
        }
        Ok(scan)
    }

    /// Opens the scan of `job` for estimating its maps. Its coil images then have their shape.
    pub fn for_maps(job: &Job, limit: u64) -> Result<Self> {
        let sets = job.reconstruction.espirit.sets;
        // Slices stay as the counters have them, as for any format but NIfTI, since a job takes maps that way.
        let mut scan = Self::open(&Request { job, maps: None, sets, output: Format::Npy, limit })?;
        scan.stored.maps = None;
        scan.coil_images = scan.coil_images.with_len(scan.stored.series_axis(), 1).with_len(Axis::Map, sets);
        Ok(scan)
    }

    /// Opens the job's input, and fits the user's trajectory, maps, mask and voxel size to it.
    fn open(request: &Request) -> Result<Self> {
        let job = request.job;
        let mut remarks = Vec::new();
        let points = open_if_given(job.trajectory.as_ref(), &mut remarks)?;
        if let Some(points) = &points {
            trajectory::check_fits(points, request.limit)?;
        }
        // A name is that of an ISMRMRD dataset, or else of a bare array, whatever its file.
        let file = job.input.scan_file()?.filter(|file| job.input.name.is_none() || !file.summary().has_images);
        let maps = open_if_given(request.maps, &mut remarks)?;

        let dialect = file.as_ref().map(|file| file.summary().dialect);
        let mut stored = match file {
            Some(file) => described_scan(file, request)?,
            None if job.pulseq.is_some() => {
                return Err(Error::invalid(format!(
                    "{} is for twix and ISMRMRD scans, not bare arrays",
                    job.spell("pulseq")
                )));
            }
            None => bare_arrays::scan(job, points.as_ref(), maps.as_ref(), request.sets)?,
        };
        let rank = stored.image_axes().as_slice().len();
        let extra_axis_of_maps = maps.as_ref().and_then(|maps| maps.shape().get(rank).copied());
        if extra_axis_of_maps.unwrap_or(request.sets) > 1 {
            stored = stored.with_map_axis()?;
        }

        let mut scan = Self { coil_images: stored.coil_image_layout()?, stored, dialect, is_in_planes: false };
        if let Some(maps) = maps {
            scan.fit_maps(maps)?;
        }
        if let Some(mask) = open_if_given(job.mask.as_ref(), &mut remarks)? {
            scan.fit_mask(mask).map_err(job.naming("mask"))?;
        }
        if let Some(noise) = &job.noise {
            given_noise::fit(&mut scan.stored, noise).map_err(job.naming("noise"))?;
        }
        if let Some(weights) = open_if_given(job.weights.as_ref(), &mut remarks)? {
            given_weights::fit(&mut scan.stored, &weights).map_err(job.naming("weights"))?;
        }
        let given_sets = scan.stored.maps.as_ref().map(|maps| scan.coil_images.axes.len_of(Axis::Map, maps.shape()));
        scan.coil_images = scan.coil_images.with_len(Axis::Map, given_sets.unwrap_or(request.sets));
        given_field_map::fit(&mut scan, request)?;
        if let Some(steps) = &job.voxel_size {
            scan.stored.geometry = Some(scan.geometry_of(steps, request)?);
        }
        scan.stored.remarks.extend(remarks);
        let shape = scan.stored.kspace.shape().to_vec();
        job.reconstruction.settle_series(&mut scan.stored, &shape)?;
        Ok(scan)
    }

    /// Gives the scan the user's `maps`, with all of the image's axes.
    fn fit_maps(&mut self, maps: Variable) -> Result<()> {
        let shape = given_maps::aligned(&maps, &self.coil_images, self.dialect)?;
        if let Some(remark) = given_maps::remark_on_sets(&maps, &self.coil_images.axes, &shape) {
            self.stored.remarks.push(remark);
        }
        self.stored.maps = Some(maps.with_shape(&shape)?);
        Ok(())
    }

    /// Gives the scan the user's `mask`, with all of the k-space's axes.
    fn fit_mask(&mut self, mask: Variable) -> Result<()> {
        let mut shape = mask.shape().to_vec();
        // For readouts, a mask with one axis says which lines were taken.
        if shape.len() == 1 && self.dialect.is_some_and(Dialect::is_made_of_readouts) {
            shape.insert(0, 1);
        }
        let aligned = self.stored.axes.align_mask(&shape, self.stored.kspace.shape())?;
        self.stored.mask = Some(mask.with_shape(&aligned)?);
        Ok(())
    }

    /// The geometry of its image with the user's voxel size, whose `steps` are along x, y, z and time.
    fn geometry_of(&self, steps: &[f64], request: &Request) -> Result<Geometry> {
        let is_long = |axis| self.coil_images.len_of(axis) > 1;
        // A NIfTI-1 header has single precision.
        let is_step = |&step: &f64| step > 0.0 && (step as f32).is_normal();
        let fault = if !(2..=4).contains(&steps.len()) || !steps.iter().all(is_step) {
            "is two to four numbers above 0"
        } else if request.output != Format::Nifti {
            "is for images that are written as NIfTI, DICOM or ISMRMRD"
        } else if self.stored.geometry.is_some() {
            "is for scans that state none, and this one does; `larmor convert --voxel-size` changes that of its image"
        } else if steps.len() == 2 && (is_long(Axis::Z) || is_long(Axis::Slice)) {
            "needs a third number, for z or the slices"
        } else if steps.len() == 4 && !is_long(Axis::Time) && !is_long(Axis::Rep) {
            "has a time step, and the image is no series"
        } else {
            return Ok(Geometry::new(steps));
        };
        Err(Error::invalid(format!("{} {fault}", request.job.spell("voxel_size"))))
    }

    /// How many slices, echoes or the like it has.
    pub fn piece_count(&self) -> usize {
        self.stored.axes.independent().into_iter().map(|axis| self.stored.kspace.shape()[axis]).product()
    }

    /// The numbers of the pieces that `block` has, or of all, in the sequence that they have there.
    pub fn pieces_in(&self, block: Option<&Block>) -> Vec<usize> {
        let mut numbers = vec![0];
        for axis in self.stored.axes.independent() {
            let len = self.stored.kspace.shape()[axis];
            let range = block.map_or(0..len, |block| block.range(axis));
            numbers = numbers.iter().flat_map(|outer| range.clone().map(move |index| outer * len + index)).collect();
        }
        numbers
    }
}

/// Opens `array` if the user has named one, and adds to `remarks` what there is to say of it.
fn open_if_given(array: Option<&ArrayPath>, remarks: &mut Vec<String>) -> Result<Option<Variable>> {
    array.map(|array| array.open(remarks)).transpose()
}

/// The scan in a `file` that describes itself.
fn described_scan(mut file: ScanFile, request: &Request) -> Result<StoredScan> {
    let job = request.job;
    if job.trajectory.is_some() || job.size.is_some() {
        return Err(Error::invalid(format!(
            "{} and {} are for bare arrays, and the {file:?} describes itself",
            job.spell("trajectory"),
            job.spell("size")
        )));
    }
    if let Some(path) = &job.pulseq {
        if job.trajectory_units.is_some() {
            let units = job.spell("trajectory_units");
            return Err(Error::invalid(format!(
                "{} has positions whose units are known, so it takes no {units}",
                job.spell("pulseq")
            )));
        }
        file = file.pulseq(&Pulseq::open(path)?)?;
    }
    if let Some(units) = job.trajectory_units {
        file = file.trajectory_units(units);
    }
    file = file.ghost_correction(job.corrects_ghosts);
    // The user's maps and mask go by the slices' counter, and so do maps that are written.
    let has_maps = request.maps.is_some() || job.writes_coils();
    let is_volume = request.output == Format::Nifti && !has_maps && job.mask.is_none();
    let mut stored = file.slices_by_position(is_volume).scan()?;
    stored.internal.bands.check()?;
    if job.product != Product::Maps {
        stored.separate_on_completing();
    }
    if job.axes.is_some() {
        stored.remarks.push(format!("the file names its own axes, so {} is left unused", job.spell("axes")));
    }
    Ok(stored)
}

/// Whether `array` has BART's axes, whose trailing ones of length 1 are dropped on loading.
fn is_cfl(array: &Variable) -> bool {
    array.file().format() == Format::Cfl
}
