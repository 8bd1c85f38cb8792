//! What has been found in any of OpenCLIPER's three forms, and the scan or the images that it makes.

use super::{origin, trajectories};
use crate::io::Variable;
use crate::mri::read::contents::{FileContents, ReadOptions, holds_images, holds_kspace};
use crate::mri::read::dialect::Dialect;
use crate::mri::read::summary::Summary;
use crate::mri::{AxisNames, Image, StoredScan};
use crate::{NDArray, Result};

/// What a container, a pair or a raw series holds. The mask has the data's axes, and so have the maps unless there are
/// trajectories.
pub(super) struct Stored {
    pub data: Variable,
    pub axes: AxisNames,
    pub kind: DataKind,
    pub maps: Option<Variable>,
    pub mask: Option<NDArray<u32>>,
    pub has_trajectories: bool,
}

/// What a file says that its data are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DataKind {
    Kspace,
    Images,
    /// The form does not tell, so the data may be read as either.
    Unknown,
}

impl Stored {
    /// The k-space, which is converted to the centred, unitary kind as it is read.
    fn centred_kspace(&self) -> Variable {
        let data = self.data.clone();
        let space = self.axes.spatial();
        let shape = (data.shape(), data.entry().order).into();
        Variable::computed(self.data.file().path(), shape, &self.axes.spatial(), move |block| {
            origin::to_centre(&data.clone().block(block)?.read_cast()?, &space)
        })
    }
}

impl FileContents for Stored {
    fn data(&self) -> Result<Variable> {
        Ok(self.data.clone())
    }

    fn summary(&self) -> Summary {
        let has_images = self.kind == DataKind::Images;
        let mut summary = Summary::of_array(Dialect::OpenCliper, has_images, &self.axes, self.data.shape());
        if self.has_trajectories {
            summary.sampling.push("non-Cartesian".to_owned());
        }
        if let Some(mask) = &self.mask
            && let Ok(share) = mask.cast::<f32>().mean(..).item()
        {
            summary.sampling.push(format!("{:.0}% sampled", 100.0 * share));
        }
        if self.maps.is_some() {
            summary.sampling.push("with coil maps".to_owned());
        }
        summary
    }

    fn scan(&self, options: ReadOptions) -> Result<StoredScan> {
        if self.kind == DataKind::Images {
            return Err(holds_images());
        }
        if self.has_trajectories {
            return trajectories::scan(self, options.trajectory_units);
        }

        let mut scan = StoredScan::new(self.centred_kspace(), self.axes.clone())?;
        scan.maps = self.maps.clone();
        if let Some(mask) = &self.mask {
            scan.mask = Some(Variable::holding(self.data.file().path(), mask.copy()?));
        }
        scan.internal.alternates = origin::has_echo_in_middle(&self.data, &self.axes)?;
        scan.internal.has_unshifted_mask = true;
        Ok(scan)
    }

    fn image(&self, _: ReadOptions) -> Result<Image> {
        if self.kind == DataKind::Kspace {
            return Err(holds_kspace());
        }
        Image::new(self.data.read_cast()?, self.axes.clone())
    }
}
