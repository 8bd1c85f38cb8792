//! fastMRI's files: `/kspace` as slice × [coil] × readout × phase, an ISMRMRD header, and in test files a `/mask`.

use std::sync::Arc;

use super::contents::{FileContents, ReadOptions, Recognised};
use super::dialect::Dialect;
use super::ismrmrd::xml;
use super::readouts::Space;
use super::summary::Summary;
use crate::io::{File, Geometry, Variable};
use crate::mri::{AxisNames, Metadata, StoredScan};
use crate::{Complex32, Error, NDArray, Result};

struct FastMri {
    kspace: Variable,
    axes: AxisNames,
    /// The matrix and the field of view of the image.
    recon: Space,
    /// Whether each phase encode was acquired.
    mask: Option<NDArray<u32>>,
    metadata: Arc<Metadata>,
}

/// Recognises a fastMRI file, whose one scan has no name.
pub(super) fn recognise(file: &File, name: Option<&str>) -> Recognised {
    let has = |wanted: &str| file.entries().iter().any(|entry| entry.name == wanted);
    if name.is_some() || !has("/kspace") || !has("/ismrmrd_header") {
        return Ok(None);
    }

    let kspace = file.variable("/kspace")?.require_rank(3..=4)?;
    let header = xml::read(file, "/ismrmrd_header")?;
    let encoding = &header.encodings[0];
    let mask = if has("/mask") { Some(read_mask(file, kspace.shape())?) } else { None };
    let axes = if kspace.shape().len() == 4 { "slice,coil,x,y" } else { "slice,x,y" };
    Ok(Some(Box::new(FastMri {
        kspace,
        axes: axes.parse()?,
        recon: encoding.recon,
        mask,
        metadata: Arc::new(header.metadata_with(encoding)),
    })))
}

/// Reads the mask as a list, with 1 for each phase encode that was acquired.
fn read_mask(file: &File, kspace_shape: &[usize]) -> Result<NDArray<u32>> {
    let mask = file.read_cast::<f32>("/mask")?;
    if kspace_shape.last() != Some(&mask.len()) {
        return Err(Error::invalid(format!(
            "its mask of shape {:?} is not one for the last axis of {kspace_shape:?}",
            mask.shape()
        )));
    }
    mask.not_equal(0.0).eval()?.reshape(mask.len())
}

impl FastMri {
    /// The k-space, with zeros for what `mask` leaves out.
    fn masked_kspace(&self, mask: NDArray<u32>) -> Variable {
        let kspace = self.kspace.clone();
        let shape = self.kspace.shape();
        Variable::computed(self.kspace.file().path(), shape.into(), &[shape.len() - 1], move |block| {
            let mut part = kspace.clone().block(block)?.read_cast::<Complex32>()?;
            part.update(|part| part.masked(&mask))?;
            Ok(part)
        })
    }
}

impl FileContents for FastMri {
    fn data(&self) -> Result<Variable> {
        Ok(self.kspace.clone())
    }

    fn metadata(&self) -> Metadata {
        Metadata::clone(&self.metadata)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::of_array(Dialect::FastMri, false, &self.axes, self.kspace.shape());
        summary.recon_matrix = self.recon.matrix;
        summary.field_of_view = self.recon.stated_field_of_view();
        summary.sampling.push("cartesian".to_owned());
        if let Some(mask) = &self.mask
            && let Ok(acquired) = mask.sum(..).item()
        {
            summary.sampling.push(format!("{acquired} of {} lines", mask.len()));
        }
        summary
    }

    fn scan(&self, _: ReadOptions) -> Result<StoredScan> {
        let mut scan = StoredScan::new(self.kspace.clone(), self.axes.clone())?;
        // The mask also covers the lines of zeros that pad the matrix, which are no samples. So it is applied, not passed on.
        if let Some(mask) = &self.mask {
            scan.kspace = self.masked_kspace(mask.copy()?);
        }

        let shape = self.kspace.shape();
        let width = self.recon.matrix[0].min(shape[shape.len() - 2]);
        let height = self.recon.matrix[1].min(shape[shape.len() - 1]);
        scan.crop = Some([width, height, 1]);
        scan.geometry = self.recon.voxel_size().map(|steps| Geometry::new(&steps));
        scan.metadata = self.metadata.clone();
        Ok(scan)
    }
}
