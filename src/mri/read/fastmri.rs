//! fastMRI's files: `/kspace` as slice × [coil] × readout × phase, an ISMRMRD header, and in test files a `/mask`.

use super::header::{self, Space};
use super::{Choices, Dialect, Source, Summary};
use crate::io::{File, Geometry, Variable};
use crate::mri::{AxisNames, StoredScan};
use crate::{Complex32, Error, NDArray, Result};

struct FastMri {
    kspace: Variable,
    axes: AxisNames,
    recon: Space,
    /// Whether each phase encode was acquired.
    mask: Option<NDArray<u32>>,
}

pub(super) fn recognise(file: &File) -> Result<Option<Box<dyn Source>>> {
    let has = |name: &str| file.entries().iter().any(|entry| entry.name == name);
    if !has("/kspace") || !has("/ismrmrd_header") {
        return Ok(None);
    }
    let kspace = file.variable("/kspace")?.require_rank(3..=4)?;
    let rank = kspace.shape().len();
    let recon = header::read(file, "/ismrmrd_header")?.encodings[0].recon;
    let read_mask = || match file.read_cast::<f32>("/mask")? {
        mask if mask.len() == kspace.shape()[rank - 1] => mask.not_equal(0.0).eval()?.reshape(mask.len()),
        mask => Err(Error::invalid(format!(
            "its mask of shape {:?} is not one for the last axis of {:?}",
            mask.shape(),
            kspace.shape()
        ))),
    };
    let mask = has("/mask").then(read_mask).transpose()?;
    let axes = if rank == 4 { "slice,coil,x,y" } else { "slice,x,y" }.parse()?;
    Ok(Some(Box::new(FastMri { kspace, axes, recon, mask })))
}

impl Source for FastMri {
    fn data(&self) -> Result<Variable> {
        Ok(self.kspace.clone())
    }

    fn summary(&self) -> Summary {
        let lines = |mask: &NDArray<u32>| Some(format!("{} of {} lines", mask.sum(..).item().ok()?, mask.len()));
        Summary {
            recon_matrix: self.recon.matrix,
            field_of_view: self.recon.stated_field_of_view(),
            sampling: ["cartesian".to_owned()].into_iter().chain(self.mask.as_ref().and_then(lines)).collect(),
            ..Summary::of_array(Dialect::FastMri, false, &self.axes, self.kspace.shape())
        }
    }

    fn scan(&self, _: Choices) -> Result<StoredScan> {
        let (mut scan, shape) = (StoredScan::new(self.kspace.clone(), self.axes.clone())?, self.kspace.shape());
        let last = shape.len() - 1;
        // The mask also covers the lines of zeros that pad the matrix, which are no samples. So it is applied, not passed on.
        if let Some(mask) = &self.mask {
            let (kspace, mask) = (self.kspace.clone(), mask.copy()?);
            scan.kspace = Variable::computed(self.kspace.file().path(), shape.into(), &[last], move |block| {
                let mut part = kspace.clone().block(block)?.read_cast::<Complex32>()?;
                part.update(|part| part.masked(&mask)).map(|()| part)
            });
        }
        scan.crop = Some([self.recon.matrix[0].min(shape[last - 1]), self.recon.matrix[1].min(shape[last]), 1]);
        scan.geometry = self.recon.voxel_size().map(|steps| Geometry::new(&steps));
        Ok(scan)
    }
}
