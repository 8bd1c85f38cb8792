//! Decoding what ISMRMRD's XML header says of a multi-band scan.

use std::f64::consts::TAU;

use roxmltree::Node;

use super::elements::{children, find, lowercase_text, number, text};
use crate::mri::read::readouts::Multiband;

/// The user parameters for the factor and for the period of the blips, in the style sheets that Gadgetron's users have for Siemens'
/// sequences and for CMRR's.
const USER_PARAMETERS: [[&str; 2]; 2] = [["MB_factor", "Blipped_CAIPI"], ["NMBSliceBands", "BlipFactorSL"]];
/// A shift is one part in so many of the field of view, at the least.
const MOST_PARTS: f64 = 16.0;
/// How far from a whole number those parts may be.
const PARTS_SLACK: f64 = 0.02;

/// What the header says of the bands of the `encoding` element, if there are several.
pub(super) fn decode(encoding: Node) -> Option<Multiband> {
    let multiband = match find(encoding, &["parallelImaging", "multiband"]) {
        Some(element) => from_element(encoding, element),
        None => from_user_parameters(encoding)?,
    };
    (multiband.factor > 1).then_some(multiband)
}

/// Decodes the schema's own `multiband` element.
fn from_element(encoding: Node, element: Node) -> Multiband {
    let spacing = find(element, &["spacing"]);
    let offsets: Vec<f64> = spacing.iter().flat_map(|&spacing| children(spacing, "dZ")).filter_map(signed).collect();
    let distance = match offsets[..] {
        [first, second, ..] if first != second => second - first,
        _ => offsets.first().copied().unwrap_or(0.0),
    };
    let own_number = encoding.prev_siblings().skip(1).filter(|other| other.tag_name() == encoding.tag_name()).count();
    let reference_encoding = number(element, &["calibration_encoding"]).map(|number| number as u16);
    Multiband {
        factor: number(element, &["multiband_factor"]).map_or(offsets.len(), |factor| usize::from(factor as u16)),
        shift: find(element, &["deltaKz"]).and_then(signed).and_then(|step| shift_of(step.abs(), distance.abs())),
        distance: Some(distance.abs()).filter(|&distance| distance > 0.0),
        reference_encoding: reference_encoding.filter(|&number| usize::from(number) != own_number),
        has_volume_reference: lowercase_text(element, &["calibration"]) == "full3d",
    }
}

/// The shift for a `step` of kz and a `distance` between bands. The schema gives them no units, so the first reading is taken that
/// makes a half, a third or the like: cycles or radians per millimetre or metre, the shift itself, its phase, or its inverse.
fn shift_of(step: f64, distance: f64) -> Option<f64> {
    if step == 0.0 {
        return Some(0.0);
    }
    let phase = step * distance;
    let readings = [phase, phase / TAU, phase / 1e3, phase / 1e3 / TAU, step, step / TAU, 1.0 / step];
    let mut parts = readings.into_iter().map(f64::recip);
    let parts = parts
        .find(|parts| (2.0..=MOST_PARTS).contains(&parts.round()) && (parts - parts.round()).abs() < PARTS_SLACK)?;
    Some(1.0 / parts.round())
}

/// Looks for the factor among the user parameters, which may be the header's or a trajectory description's.
fn from_user_parameters(encoding: Node) -> Option<Multiband> {
    let parameter = |name: &str| {
        let lists = [find(encoding.parent()?, &["userParameters"]), find(encoding, &["trajectoryDescription"])];
        let mut parameters = lists.into_iter().flatten().flat_map(|list| list.children());
        number(parameters.find(|&parameter| text(parameter, &["name"]) == Some(name))?, &["value"])
    };
    USER_PARAMETERS.iter().find_map(|[factor, period]| {
        let factor = usize::from(parameter(factor)? as u16);
        let shift = parameter(period).filter(|&period| period >= 1.0).map(|period| period.recip().fract());
        Some(Multiband { factor, shift, ..Multiband::default() })
    })
}

/// The number in `element`, which may be negative.
fn signed(element: Node) -> Option<f64> {
    text(element, &[])?.parse().ok().filter(|number: &f64| number.is_finite())
}
