//! What `convert` keeps of a file that describes its scan or its images, beyond one bare array.

use std::path::Path;

use larmor::io::{Drafts, Format, Variable};
use larmor::mri::{Axis, Dialect, ScanFile, opencliper};
use larmor::{Error, Result};

use crate::arrangement::Arrangement;
use crate::input;
use crate::output::Output;

/// Writes `output` if that takes more than an array, and otherwise gives the array. An output with options of its own is `None`.
pub fn convert(argument: &Path, output: Option<Output>, to_opencliper: bool, limit: u64) -> Result<Option<Variable>> {
    let (path, name) = input::split(argument);
    let output = output.filter(|output| name.is_none() && !output.has_name());
    let described = output.as_ref().map(|_| ScanFile::recognise(&path)).transpose()?.flatten();
    let Some((file, mut output)) = described.zip(output) else {
        if to_opencliper {
            return Err(Error::invalid(
                "--opencliper takes an ISMRMRD, fastMRI or OpenCLIPER file, and no names of arrays",
            ));
        }
        return input::open(argument).map(Some);
    };
    let summary = file.summary();
    if summary.dialect == Dialect::Ismrmrd && !summary.has_images && file.scan()?.calibration.is_some() {
        crate::note("only image readouts are converted, so take the coil maps along from `larmor maps`");
    }
    let is_container = summary.dialect == Dialect::OpenCliper
        && output.format == Format::Mat
        && file.data()?.file().format() == Format::Mat;
    match (summary.dialect, summary.has_images, output.format) {
        (_, true, _) if to_opencliper || is_container => crate::opencliper::convert_images(&file, &output.path, limit)?,
        _ if to_opencliper || is_container => opencliper::save_stored_scan(&output.path, &file.scan()?, limit)?,
        (Dialect::Ismrmrd, true, Format::Nifti) if summary.coils == 1 => {
            let (is_complex, image, mut drafts) =
                (file.data()?.dtype().is_complex(), file.slices_by_position(true).image()?, Drafts::default());
            let values =
                Arrangement::new(&image.axes, image.values.shape(), Some(summary.dialect), output.format, false)
                    .apply(image.values)?;
            output.options = image.geometry.into_iter().fold(output.options, larmor::io::SaveOptions::geometry);
            if is_complex {
                output.draft(&mut drafts, &values)
            } else {
                output.draft(&mut drafts, &values.real().eval()?)
            }?;
            drafts.publish()?;
        }
        (Dialect::Ismrmrd, false, format) => {
            let scan = file.scan()?;
            let arrangement = Arrangement::new(&scan.axes, scan.kspace.shape(), Some(summary.dialect), format, true);
            let names = arrangement
                .picks
                .iter()
                .map(|pick| pick.map_or(Axis::Other, |axis| scan.axes.as_slice()[axis]).to_string());
            crate::note(format!(
                "the k-space has the axes {}",
                names.collect::<Vec<_>>().join(",").trim_end_matches(",_")
            ));
            return scan.kspace.clone().with_shape(&arrangement.shape_of(scan.kspace.shape())).map(Some);
        }
        _ => return input::open(argument).map(Some),
    }
    Ok(None)
}
