//! A measurement's matrix and field of view: what its protocol says, unless its readouts contradict that.

use std::ops::RangeInclusive;

use super::extent::{self, Extent};
use super::protocol::Protocol;
use crate::mri::read::readouts::{ReadoutHeader, Space};

/// A scanner's own sequence may round its matrix by one part in so many, to whole echo trains or for a partial echo.
const ROUNDING_PARTS: usize = 8;
/// Cut-offs may shorten a whole echo by one part in so many.
const CUT_OFF_PARTS: usize = 32;
/// The encoded field of view is so many times the image's.
const OVERSAMPLINGS: RangeInclusive<f64> = 1.0..=8.0;
const USUAL_READOUT_OVERSAMPLING: f64 = 2.0;
/// The names of a slice's lengths along x, y and z. For a volume they are the slab's.
const SIDES: [&str; 3] = ["dReadoutFOV", "dPhaseFOV", "dThickness"];
/// The value of `sKSpace.ucDimension` for a volume.
const VOLUME: usize = 4;
/// The values of `ucPhasePartialFourier` and `ucSlicePartialFourier` from 4/8 to 7/8.
const PARTIAL_FOURIER: [usize; 4] = [1, 2, 4, 8];

/// The lengths of k-space and of the image.
pub(super) struct Matrix {
    pub encoded: Space,
    pub recon: Space,
    /// The line and the partition at the centre of k-space.
    pub centres: [Option<usize>; 2],
    /// Whether it is the readouts', and not the protocol's.
    pub is_contradicted: bool,
}

/// What excuses readouts that do not fill their matrix.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub is_aborted: bool,
    /// Samples on the ramps are closer together than the matrix's, so their number says nothing of it.
    pub is_ramp_sampled: bool,
}

/// One axis of k-space and of the image.
#[derive(Clone, Copy)]
struct Dimension {
    /// The samples or the lines that cover the encoded field of view, with those that partial Fourier or acceleration skips.
    encoded: usize,
    /// The image's pixels.
    pixels: usize,
    /// How many times the image's field of view the encoded one is.
    oversampling: f64,
}

impl Matrix {
    /// The matrix of the readouts with `headers`. What is doubtful about it is added to `remarks`.
    pub fn decode(
        protocol: &Protocol,
        headers: &[ReadoutHeader],
        circumstances: Circumstances,
        remarks: &mut Vec<String>,
    ) -> Self {
        let mut extents = extent::of_images(headers);
        let field_of_view = field_of_view(protocol, 0);
        let stated = [along_x(protocol), along_y(protocol, field_of_view), along_z(protocol, extents[2])];

        let mut dimensions = stated;
        for (axis, extent) in extents.iter_mut().enumerate() {
            let len = stated[axis].encoded;
            let has_own_spacing = axis == 0 && circumstances.is_ramp_sampled && len > 1;
            if extent.end == 0 || has_own_spacing {
                continue;
            }
            let may_stop_early = circumstances.is_aborted && axis > 0;
            // Only a scan that was stopped never reaches its centre. A 2-D scan may name a partition all the same.
            let is_centre_stale = !extent.reaches_centre() && (!may_stop_early || extent.end == 1);
            if is_centre_stale && !agree(protocol, axis, *extent, len, may_stop_early) {
                extent.centre = None;
            }
            if !agree(protocol, axis, *extent, len, may_stop_early) {
                dimensions[axis] = stated[axis].with_encoded(extent.matrix_len());
            }
        }

        let matrix = dimensions.map(|dimension| dimension.encoded);
        let is_contradicted = matrix != stated.map(|dimension| dimension.encoded);
        if is_contradicted {
            remarks.push(remark_on_matrix(stated, dimensions));
        }
        remarks.extend(remark_on_fields_of_view(protocol));

        let encoded_field_of_view = [0, 1, 2].map(|axis| field_of_view[axis] * dimensions[axis].oversampling);
        Self {
            encoded: Space { matrix, field_of_view: encoded_field_of_view },
            recon: Space { matrix: dimensions.map(|dimension| dimension.pixels), field_of_view },
            centres: [1, 2].map(|axis| if matrix[axis] > 1 { extents[axis].centre } else { Some(0) }),
            is_contradicted,
        }
    }
}

/// Whether readouts of `extent` along `axis` are those of a matrix of `len`.
fn agree(protocol: &Protocol, axis: usize, extent: Extent, len: usize, may_stop_early: bool) -> bool {
    let slack = slack(protocol, axis, extent, len);
    // Without its centre, partial Fourier looks like a smaller matrix.
    let hides_its_matrix = extent.centre.is_none() && 2 * extent.end > len && is_partial_fourier(protocol, axis);
    let reaches_edge = extent.centre.is_some_and(|centre| extent.end == centre + len / 2 && centre <= len / 2);
    let is_too_long = extent.matrix_len() > len + slack;
    let is_too_short = extent.matrix_len() + slack.max(1) < len;
    !is_too_long && (!is_too_short || reaches_edge || may_stop_early || hides_its_matrix)
}

/// By how many samples or lines the readouts of `extent` may be off their matrix of `len` along `axis`.
fn slack(protocol: &Protocol, axis: usize, extent: Extent, len: usize) -> usize {
    if protocol.is_pulseq() {
        return 0;
    }
    if axis == 0 {
        let is_partial_echo = extent.matrix_len() > extent.end;
        return len / if is_partial_echo { ROUNDING_PARTS } else { CUT_OFF_PARTS };
    }

    // Undersampling skips the outermost lines as it skips others, on both sides.
    let skipped = 2 * extent.widest_gap;
    let rounding = len / ROUNDING_PARTS;
    let announced = protocol.announced_steps()[axis - 1];
    let is_as_announced = announced.is_some_and(|count| count.abs_diff(extent.end) <= extent.widest_gap + 1);
    if is_as_announced { skipped.max(rounding) } else { skipped.min(2 * rounding) }
}

/// Whether the protocol leaves out one side of k-space along `axis`.
fn is_partial_fourier(protocol: &Protocol, axis: usize) -> bool {
    let name = match axis {
        1 => "sKSpace.ucPhasePartialFourier",
        2 => "sKSpace.ucSlicePartialFourier",
        _ => return false,
    };
    protocol.count(name).is_some_and(|value| PARTIAL_FOURIER.contains(&value))
}

impl Dimension {
    /// An axis with so many `pixels`, or with more if those would leave some of the `encoded` lines out.
    fn new(encoded: usize, pixels: usize, oversampling: f64) -> Self {
        // One line too many is only the scanner's rounding.
        let are_enough = pixels as f64 * oversampling >= encoded as f64 - 1.0;
        let pixels = if are_enough { pixels } else { (encoded as f64 / oversampling).round() as usize };
        Self { encoded, pixels: pixels.clamp(1, u16::MAX.into()), oversampling }
    }

    /// This axis with another length, for the same field of view.
    fn with_encoded(self, encoded: usize) -> Self {
        let oversampling = if encoded > 1 { self.oversampling } else { 1.0 };
        Self::new(encoded, (encoded as f64 / oversampling).round() as usize, oversampling)
    }
}

fn along_x(protocol: &Protocol) -> Dimension {
    let stated = protocol.parameter("flReadoutOSFactor").filter(|factor| OVERSAMPLINGS.contains(factor));
    let oversampling = stated.unwrap_or(USUAL_READOUT_OVERSAMPLING);
    let Some(pixels) = protocol.count("sKSpace.lBaseResolution") else { return Dimension::new(1, 1, oversampling) };
    let encoded = (pixels as f64 * oversampling).round().min(u16::MAX.into());
    Dimension::new(encoded as usize, pixels, oversampling)
}

/// The image's pixels are square. With a phase resolution below 100% there are more of them than lines.
fn along_y(protocol: &Protocol, field_of_view: [f64; 3]) -> Dimension {
    let chosen = protocol.setting("sKSpace.dPhaseOversamplingForDialog");
    // The scanner rounds what was chosen to whole lines.
    let oversampling = oversampling_by(protocol.parameter("phaseOversampling").or(chosen));
    let lines = protocol.count("sKSpace.lPhaseEncodingLines").unwrap_or(1);
    let columns = protocol.count("sKSpace.lBaseResolution").unwrap_or(1);
    let pixels = if field_of_view[0] > 0.0 { columns as f64 * field_of_view[1] / field_of_view[0] } else { 1.0 };
    Dimension::new(lines, if lines > 1 { pixels.round() as usize } else { 1 }, oversampling)
}

/// The protocol of a 2-D scan keeps stale partitions, and Pulseq's calls any scan a volume.
fn along_z(protocol: &Protocol, measured: Extent) -> Dimension {
    if protocol.count("sKSpace.ucDimension") != Some(VOLUME) || measured.is_flat() {
        return Dimension::new(1, 1, 1.0);
    }
    let partitions = protocol.count("sKSpace.lPartitions").unwrap_or(1);
    let pixels = protocol.count("sKSpace.lImagesPerSlab").unwrap_or(1);
    Dimension::new(partitions, pixels, oversampling_by(protocol.setting("sKSpace.dSliceOversamplingForDialog")))
}

/// The factor of oversampling that adds the share `excess` to a field of view.
fn oversampling_by(excess: Option<f64>) -> f64 {
    let factor = 1.0 + excess.unwrap_or(0.0);
    if OVERSAMPLINGS.contains(&factor) { factor } else { 1.0 }
}

/// The lengths of `slice` in millimetres, with 0 for those that are not stated.
fn field_of_view(protocol: &Protocol, slice: usize) -> [f64; 3] {
    SIDES.map(|side| protocol.setting(&format!("sSliceArray.asSlice[{slice}].{side}")).unwrap_or(0.0).max(0.0))
}

fn remark_on_matrix(stated: [Dimension; 3], measured: [Dimension; 3]) -> String {
    let in_words = |[x, y, z]: [Dimension; 3]| format!("{} x {} x {}", x.encoded, y.encoded, z.encoded);
    format!(
        "the protocol states a matrix of {}, and the readouts have {}, which is used with the protocol's field of view",
        in_words(stated),
        in_words(measured)
    )
}

/// A warning if the slices differ in their fields of view, as a localiser's may.
fn remark_on_fields_of_view(protocol: &Protocol) -> Option<String> {
    let first = field_of_view(protocol, 0);
    let stated = (1..protocol.count("sSliceArray.lSize")?).map(|slice| field_of_view(protocol, slice));
    let do_differ = stated.take_while(|sides| sides[0] > 0.0).any(|sides| sides != first);
    do_differ.then(|| "warning: its slices differ in field of view or thickness, and all are given the first's".into())
}
