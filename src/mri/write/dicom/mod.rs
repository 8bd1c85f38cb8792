//! Writing a series as a folder of DICOM files, each of which is one flat MR image.
//!
//! A frame is the voxels along x, y and z at one index of every other axis. A section is one flat image's place in the subject: a
//! slice, or one plane of a volume. Pixels are whole numbers on one scale, which is known only once all frames have been seen. So the
//! frames wait in a spool, which is a file without a name, and the DICOM files are written at the end.

mod attributes;
mod file;
mod identity;
mod scale;
mod sections;
mod timing;
mod view;

use std::fs;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use self::attributes::Attributes;
use self::identity::Part;
use self::scale::{Histogram, Scale};
use self::sections::Sections;
use crate::io::{DraftFolder, Drafts, FolderKind};
use crate::mri::scan::frame_log::FrameIndex;
use crate::mri::write::series::{Series, SeriesWriter};
use crate::{Complex32, Error, Result};

/// A frame goes to the spool in parts, so that a volume is not held twice.
const VOXELS_PER_WRITE: usize = 1 << 16;

const FOLDER: FolderKind = FolderKind { name: "a DICOM series that larmor wrote", is_own_file: file::is_own };

/// Refuses a `path` at which no series can be written, or at which one would destroy other files. Nothing is changed.
pub(crate) fn check_place(path: &Path) -> Result<()> {
    DraftFolder::new(path, FOLDER).map(drop)
}

/// Starts to write `series` as a draft of the folder `path`.
pub(super) fn begin(path: &Path, series: Series) -> Result<Box<dyn SeriesWriter>> {
    let sections = Sections::of(&series)?;
    let folder = DraftFolder::new(path, FOLDER)?;
    Ok(Box::new(DicomWriter {
        path: path.to_owned(),
        spool: folder.scratch_file()?,
        folder,
        series,
        sections,
        frames: Vec::new(),
        histogram: Histogram::default(),
    }))
}

/// A folder of DICOM files, whose frames are being gathered.
struct DicomWriter {
    path: PathBuf,
    /// The frames so far, as `f32`. That of a complex series has its magnitudes and then its phases.
    spool: fs::File,
    folder: DraftFolder,
    series: Series,
    sections: Sections,
    /// Which frames the spool holds, in its sequence.
    frames: Vec<FrameIndex>,
    histogram: Histogram,
}

/// The magnitudes or the phases, which are a DICOM series each.
struct PartSeries {
    part: Part,
    scale: Scale,
    /// What all its files have in common.
    attributes: Attributes,
}

impl SeriesWriter for DicomWriter {
    fn write(&mut self, frame: FrameIndex, voxels: &[Complex32]) -> Result<()> {
        self.frames.push(frame);
        for &part in self.parts() {
            for some in voxels.chunks(VOXELS_PER_WRITE) {
                let values: Vec<f32> = some.iter().map(|&voxel| part.of(voxel)).collect();
                if part != Part::Phase {
                    self.histogram.add(&values);
                }
                self.spool.write_all(bytemuck::cast_slice(&values)).map_err(|cause| Error::io(&self.path, cause))?;
            }
        }
        Ok(())
    }

    fn finish_into(mut self: Box<Self>, drafts: &mut Drafts) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        remarks.extend(self.sections.remark.clone());
        remarks.extend(self.histogram.remark());
        let all_series = self.describe_parts(&mut remarks);

        let failed = |cause| Error::io(&self.path, cause);
        let mut values = vec![0.0; self.series.size().iter().product()];
        self.spool.rewind().map_err(failed)?;
        for &frame in &self.frames {
            for series in &all_series {
                self.spool.read_exact(bytemuck::cast_slice_mut(&mut values)).map_err(failed)?;
                self.write_files(series, frame, &values)?;
            }
        }
        drafts.add_folder(self.folder)?;
        Ok(remarks)
    }
}

impl DicomWriter {
    /// What is written of each voxel.
    fn parts(&self) -> &'static [Part] {
        if self.series.is_complex { &[Part::Magnitude, Part::Phase] } else { &[Part::Real] }
    }

    /// The series of each part. What DICOM cannot take of the metadata is added to `remarks`.
    fn describe_parts(&self, remarks: &mut Vec<String>) -> Vec<PartSeries> {
        let metadata = &self.series.metadata;
        let mut study = identity::of_study(metadata, self.sections.are_in_subject);
        timing::describe_sequence(&mut study, &self.series);
        remarks.extend(study.remarks());

        let mut all_series = Vec::new();
        for &part in self.parts() {
            let scale = if part == Part::Phase { Scale::OF_PHASE } else { self.histogram.scale() };
            let mut attributes = study.clone();
            identity::describe_series(&mut attributes, metadata, part);
            scale.describe(&mut attributes);
            all_series.push(PartSeries { part, scale, attributes });
        }
        all_series
    }

    /// Writes a file of `series` for each section of `frame`, which has `values`.
    fn write_files(&self, series: &PartSeries, frame: FrameIndex, values: &[f32]) -> Result<()> {
        let counts = self.series.counts();
        let stacks = timing::acquisition_count(counts);
        let stack = frame.echo * stacks + timing::acquisition_index(frame, counts);
        let total = counts.echo * stacks * self.sections.len();

        let mut attributes = series.attributes.clone();
        timing::describe_frame(&mut attributes, &self.series, frame);
        for section in self.sections.of_slice(frame.slice) {
            let number = stack * self.sections.len() + section.rank + 1;
            let name = file::name(series.part, number, total);
            let pixels: Vec<u16> = section.pixels(values).map(|value| series.scale.stored(value)).collect();

            let mut own = attributes.clone();
            self.sections.describe(&mut own, section);
            let bytes = file::encode(own, number, pixels).map_err(|fault| Error::file(&self.path, fault))?;
            self.folder.add(&name, &bytes)?;
        }
        Ok(())
    }
}
