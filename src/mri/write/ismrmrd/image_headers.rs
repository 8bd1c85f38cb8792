//! What ISMRMRD says of a series of images: its XML header, and each image's binary header and attributes.

use hdf5::types::VarLenAscii;

use super::element::Element;
use super::encoding::encoding_element;
use super::header::Header;
use super::records::{ImageHead, VERSION};
use crate::mri::Axis;
use crate::mri::read::readouts::{Encoding, FRAME_AXES, SlicePlane, Space, TrajectoryKind};
use crate::mri::scan::frame_log::FrameIndex;
use crate::mri::write::series::Series;
use crate::{Error, Result};

// ISMRMRD's codes for the type of the voxels.
const FLOAT: u16 = 5;
const COMPLEX_FLOAT: u16 = 7;
// ISMRMRD's codes for what the voxels are.
const MAGNITUDE: u16 = 1;
const COMPLEX: u16 = 5;

/// Refuses a `series` whose lengths ISMRMRD cannot count. Returns what it will lose of one, in sentences for the user.
pub(super) fn check(series: &Series) -> Result<Vec<String>> {
    for axis in [Axis::X, Axis::Y, Axis::Z].into_iter().chain(FRAME_AXES) {
        let len = series.layout.len_of(axis);
        if !(1..=usize::from(u16::MAX)).contains(&len) {
            return Err(Error::invalid(format!(
                "ISMRMRD's images have from 1 to {} along an axis, and these have {len} along '{axis}'",
                u16::MAX
            )));
        }
    }

    let mut remarks = Vec::new();
    let alike = series.counts().map * series.counts().other;
    if alike > 1 {
        remarks.push(format!(
            "ISMRMRD has no counter for sets of maps or other axes, so {alike} images have each combination of its counters"
        ));
    }
    if series.geometry.as_ref().is_some_and(|geometry| geometry.voxel_size.len() > 3) {
        remarks.push("ISMRMRD has no place for the time between frames".into());
    }
    Ok(remarks)
}

/// The XML header of `series`. Its encoding is the images' own grid, since they no longer tell how they were measured.
pub(super) fn xml_header(series: &Series) -> Header {
    let space = Space { matrix: series.size(), field_of_view: field_of_view(series, 0) };
    let counter_limits = FRAME_AXES.map(|axis| {
        let values = || (0..series.layout.len_of(axis)).map(|index| series.counter(axis, index));
        Some(values().min()?..=values().max()?)
    });
    let encoding = Encoding {
        encoded: space,
        recon: space,
        step_limits: [1, 2].map(|axis| Some(0..=space.matrix[axis] - 1)),
        counter_limits,
        trajectory: TrajectoryKind::Other("other".into()),
        echo_train_length: series.metadata.sequence.echo_train_length,
        acceleration: series.metadata.sequence.acceleration,
        ..Encoding::default()
    };
    Header::new(&series.metadata, None, vec![encoding_element(&encoding, &[])], Vec::new())
}

/// The header of `frame` of `series`, which is the image `number` and has `attributes`.
pub(super) fn head_of(series: &Series, frame: FrameIndex, number: usize, attributes: &VarLenAscii) -> ImageHead {
    let SlicePlane { centre, directions: [read_dir, phase_dir, slice_dir] } = plane(series, frame.slice);
    let stamps = series.stamps(frame);
    let counter = |axis: Axis, index: usize| series.counter(axis, index) as u16;
    ImageHead {
        version: VERSION,
        data_type: if series.is_complex { COMPLEX_FLOAT } else { FLOAT },
        matrix_size: series.size().map(|len| len as u16),
        field_of_view: field_of_view(series, frame.slice).map(|len| len as f32),
        channels: 1,
        position: centre,
        read_dir,
        phase_dir,
        slice_dir,
        slice: counter(Axis::Slice, frame.slice),
        contrast: counter(Axis::Echo, frame.echo),
        phase: counter(Axis::Time, frame.time),
        repetition: counter(Axis::Rep, frame.rep),
        set: counter(Axis::Set, frame.set),
        acquisition_time_stamp: stamps.map_or(0, |stamps| stamps.start),
        physiology_time_stamp: stamps.map_or([0; 3], |stamps| stamps.since_triggers.map(|ticks| ticks.round() as u32)),
        image_type: if series.is_complex { COMPLEX } else { MAGNITUDE },
        // It counts from 1, and starts again in a series that is too long for it.
        image_index: (number + 1) as u16,
        attribute_string_len: attributes.len() as u32,
        ..ImageHead::default()
    }
}

/// The attributes of `frame` of `series`, under the names that ISMRMRD's viewers and converters look for.
pub(super) fn attributes_of(series: &Series, frame: FrameIndex) -> VarLenAscii {
    let attribute = |name: &str| Element::new("meta").value("name", name);
    let mut root = Element::new("ismrmrdMeta")
        .child(attribute("DataRole").value("value", "Image"))
        .child(attribute("ImageProcessingHistory").value("value", "larmor"));
    if series.placement(frame.slice).is_some() {
        let [along_row, along_column, _] = plane(series, frame.slice).directions;
        root = root
            .child(attribute("ImageRowDir").values("value", along_row))
            .child(attribute("ImageColumnDir").values("value", along_column));
    }
    if let Some(echo_time) = series.metadata.sequence.echo_times_ms.get(series.counter(Axis::Echo, frame.echo)) {
        root = root.child(attribute("EchoTime").value("value", echo_time));
    }
    root.document()
}

/// The lengths in millimetres of the image with the index `slice`, or zeros if they are not known. A flat one's depth is its thickness.
fn field_of_view(series: &Series, slice: usize) -> [f64; 3] {
    let sides = match series.placement(slice) {
        Some(placement) => placement.steps.map(length),
        None => series.voxel_size().unwrap_or_default(),
    };
    [0, 1, 2].map(|axis| sides[axis] * series.size()[axis] as f64)
}

/// Where the image with the index `slice` lies, or zeros if that is not known. Its centre is that of the voxel N / 2, as for the FFT.
fn plane(series: &Series, slice: usize) -> SlicePlane {
    let Some(placement) = series.placement(slice) else {
        return SlicePlane { centre: [0.0; 3], directions: [[0.0; 3]; 3] };
    };
    let mut centre = placement.first_voxel;
    for (step, len) in placement.steps.into_iter().zip(series.size()) {
        centre = [0, 1, 2].map(|part| centre[part] + step[part] * (len / 2) as f64);
    }
    SlicePlane {
        centre: centre.map(|part| part as f32),
        directions: placement.steps.map(|step| step.map(|part| (part / length(step)) as f32)),
    }
}

fn length([x, y, z]: [f64; 3]) -> f64 {
    x.hypot(y).hypot(z)
}
