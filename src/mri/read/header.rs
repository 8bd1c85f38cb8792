//! ISMRMRD's XML header, which fastMRI's files have too.

use std::ops::RangeInclusive;

use roxmltree::{Document, Node};

use crate::io::File;
use crate::{Error, Result};

/// A matrix is of unsigned shorts.
const LONGEST: f64 = 65535.0;

/// In the sequence of a scan's axes.
pub(super) const COUNTER_NAMES: [&str; 5] = ["contrast", "set", "phase", "repetition", "slice"];
const STEP_NAMES: [&str; 2] = ["kspace_encoding_step_1", "kspace_encoding_step_2"];

pub(super) struct Header {
    /// There is at least one.
    pub encodings: Vec<Encoding>,
    pub is_siemens: bool,
}

#[derive(Clone)]
pub(super) struct Encoding {
    pub encoded: Space,
    pub recon: Space,
    /// The counters of the lines through the centre of k-space, in y and z.
    pub centres: [Option<usize>; 2],
    /// The values that the counters of y and z are to take, and those of [`COUNTER_NAMES`], where there are several.
    pub step_limits: [Option<RangeInclusive<usize>>; 2],
    pub counter_limits: [Option<RangeInclusive<usize>>; 5],
    pub trajectory: String,
    /// Whether the trajectory's description says so, whatever its name.
    pub is_described_as_epi: bool,
    /// That of an EPI readout's gradient, if it is stated, and how long the sampling waits.
    pub ramp_time: Option<f64>,
    pub delay_time: f64,
    pub calibration_mode: CalibrationMode,
}

/// How the reference lines for parallel imaging were measured.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CalibrationMode {
    /// Among the image's lines.
    Embedded,
    /// In a scan of their own, perhaps with another contrast.
    Separate,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Space {
    pub matrix: [usize; 3],
    /// In millimetres, or 0 where it is not stated.
    pub field_of_view: [f64; 3],
}

fn find<'a, 'x>(node: Node<'a, 'x>, path: &[&str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, name| node.children().find(|child| child.tag_name().name() == *name))
}

fn text<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    find(node, path)?.children().find(Node::is_text)?.text().map(str::trim)
}

fn number(node: Node, path: &[&str]) -> Option<f64> {
    text(node, path)?.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number))
}

/// The header in the dataset `name`.
pub(super) fn read(file: &File, name: &str) -> Result<Header> {
    let xml = file.read_text(name)?.concat();
    let document = Document::parse(xml.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}')))
        .map_err(|error| Error::invalid(format!("its XML header is damaged: {error}")))?;
    let root = document.root_element();
    let nodes = root.children().filter(|node| node.tag_name().name() == "encoding");
    let encodings: Vec<Encoding> = nodes.map(encoding).collect::<Result<_>>()?;
    if encodings.is_empty() {
        return Err(Error::invalid("its XML header has no encoding"));
    }
    let vendor = lowercase_text(root, &["acquisitionSystemInformation", "systemVendor"]);
    Ok(Header { encodings, is_siemens: vendor.contains("siemens") })
}

fn lowercase_text(node: Node, path: &[&str]) -> String {
    text(node, path).unwrap_or_default().to_lowercase()
}

fn encoding(node: Node) -> Result<Encoding> {
    let parameter = |name: &str| {
        let mut parameters = find(node, &["trajectoryDescription"])?.children();
        number(parameters.find(|&parameter| text(parameter, &["name"]) == Some(name))?, &["value"])
    };
    let limits = |counter: &str| {
        let range = limit(node, counter, "minimum").unwrap_or(0)..=limit(node, counter, "maximum")?;
        (range.start() < range.end()).then_some(range)
    };
    let encoded = space(node, "encodedSpace")?;
    let calibration_mode = match &lowercase_text(node, &["parallelImaging", "calibrationMode"])[..] {
        "embedded" => CalibrationMode::Embedded,
        "separate" | "external" => CalibrationMode::Separate,
        _ => CalibrationMode::Unknown,
    };
    Ok(Encoding {
        recon: if find(node, &["reconSpace"]).is_some() { space(node, "reconSpace")? } else { encoded },
        encoded,
        centres: STEP_NAMES.map(|step| limit(node, step, "center")),
        step_limits: STEP_NAMES.map(limits),
        counter_limits: COUNTER_NAMES.map(limits),
        trajectory: text(node, &["trajectory"]).unwrap_or("cartesian").to_lowercase(),
        is_described_as_epi: lowercase_text(node, &["trajectoryDescription", "identifier"]).ends_with("epi"),
        ramp_time: parameter("rampUpTime"),
        delay_time: parameter("acqDelayTime").unwrap_or(0.0),
        calibration_mode,
    })
}

/// Writers compute these in floating point. 63.9999 is 64, and half of an odd length is rounded down.
fn limit(encoding: Node, counter: &str, which: &str) -> Option<usize> {
    number(encoding, &["encodingLimits", counter, which]).map(|value| (value + 0.25).min(LONGEST) as usize)
}

fn space(node: Node, name: &str) -> Result<Space> {
    let lengths = |part: &str| ["x", "y", "z"].map(|axis| number(node, &[name, part, axis]));
    let matrix = lengths("matrixSize").map(|len| len.map(f64::round));
    if matrix[0].is_none_or(|len| len < 1.0) || matrix.iter().flatten().any(|&len| len > LONGEST) {
        return Err(Error::invalid(format!("its XML header has no matrixSize from 1 to {LONGEST} for the {name}")));
    }
    Ok(Space {
        matrix: matrix.map(|len| len.map_or(1, |len| (len as usize).max(1))),
        field_of_view: lengths("fieldOfView_mm").map(Option::unwrap_or_default),
    })
}

impl Space {
    pub fn stated_field_of_view(&self) -> Option<[f64; 3]> {
        (self.field_of_view[0] > 0.0).then_some(self.field_of_view)
    }

    /// With 1 for a thickness that is not stated.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let steps = [0, 1, 2].map(|axis| self.field_of_view[axis] / self.matrix[axis] as f64);
        (steps[0] > 0.0 && steps[1] > 0.0).then_some(steps.map(|step| if step > 0.0 { step } else { 1.0 }))
    }
}

impl Encoding {
    /// The encoding of one of a scan's `slices`, each of which is a plane with the second encoding step `step`.
    pub fn flattened(mut self, step: usize, slices: usize) -> Self {
        for space in [&mut self.encoded, &mut self.recon] {
            // A depth that counts the slices comes with the thickness of them all.
            if space.matrix[2] == slices {
                space.field_of_view[2] /= slices as f64;
            }
            space.matrix[2] = 1;
        }
        self.centres[1] = Some(step);
        self.step_limits[1] = None;
        self
    }

    /// How much larger than the reconstructed field of view the encoded one is along `axis`.
    pub fn oversampling(&self, axis: usize) -> f64 {
        let by_matrix = self.encoded.matrix[axis] as f64 / self.recon.matrix[axis] as f64;
        match self.encoded.field_of_view[axis] / self.recon.field_of_view[axis] {
            // Some writers give both spaces one field of view, whatever the matrices.
            ratio if (ratio - 1.0).abs() < 1e-4 && axis == 0 && by_matrix == 2.0 => by_matrix,
            ratio if (1.0 / 16.0..=16.0).contains(&ratio) => ratio,
            _ => by_matrix.max(1.0),
        }
    }

    /// The lengths that cover the encoded field of view with the reconstructed pixels.
    pub fn grid(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| match self.encoded.matrix[axis] {
            1 => 1,
            _ => (self.recon.matrix[axis] as f64 * self.oversampling(axis)).round().max(1.0) as usize,
        })
    }
}
