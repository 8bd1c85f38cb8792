//! Checking where the header puts the centre of k-space against where the lines have their echo.

use std::collections::BTreeMap;

use super::lines::{self, Line, recentre};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::profile::{ECHO_RATIO, NEAR, Profile, places_of_one_image};
use crate::mri::read::readouts::scan_header::Encoding;
use crate::{Error, Result};

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];
/// In a large matrix, an echo is still near the centre if it is off by one part in so many of the matrix.
const NEAR_PARTS: isize = 32;
/// So many lines that are all as strong as one another are no accident.
const MANY_LINES: usize = 16;

/// The profiles of `lines` along x, y and z. Of a volume, only the planes through the strongest line so far are read, until that stays
/// the same.
fn read_profiles(measurement: &Measurement, lines: &[Line]) -> Result<[Profile; 3]> {
    let mut unread = BTreeMap::new();
    for place in places_of_one_image(lines.iter().map(|line| &measurement.readouts[line.row])) {
        unread.entry(lines[place].offsets).or_insert(&lines[place]);
    }

    let mut profiles: [Profile; 3] = Default::default();
    let mut strongest = unread.keys().copied().min_by_key(|[y, z]| y.abs() + z.abs()).unwrap_or_default();
    let mut most_energy = 0.0;
    loop {
        let is_near = |offsets: &[isize; 2]| (0..2).any(|axis| offsets[axis].abs_diff(strongest[axis]) <= 1);
        let mut wanted: Vec<&Line> =
            unread.extract_if(.., |offsets, _| is_near(offsets)).map(|(_, line)| line).collect();
        if wanted.is_empty() {
            break;
        }
        wanted.sort_by_key(|line| line.row);
        let rows: Vec<usize> = wanted.iter().map(|line| line.row).collect();
        measurement.each_energy(&rows, &mut |place, energies| {
            let energy = add_line(&mut profiles, wanted[place], energies);
            if energy > most_energy {
                most_energy = energy;
                strongest = wanted[place].offsets;
            }
        })?;
    }

    for profile in &mut profiles {
        profile.drop_zeros();
    }
    Ok(profiles)
}

/// Enters the `energies` of the samples of `line` in the profiles of x, y and z, and returns their sum.
fn add_line([along_x, along_y, along_z]: &mut [Profile; 3], line: &Line, energies: &[f64]) -> f64 {
    for (number, &energy) in energies.iter().enumerate() {
        along_x.add(line.offset_of(number), energy);
    }
    let energy = energies.iter().sum();
    along_y.raise(line.offsets[0], energy);
    along_z.raise(line.offsets[1], energy);
    energy
}

/// Counts the lines of a reference scan from their own echo, or without one from their middle.
pub(super) fn centre_on_echo(measurement: &Measurement, lines: &mut [Line]) -> Result<()> {
    for (axis, profile) in read_profiles(measurement, lines)?.iter().enumerate() {
        let [low, high] = lines::extent(lines, axis);
        let centre = profile.echo().unwrap_or((low + high + 1).div_euclid(2));
        if centre.abs() > NEAR || !(low..=high).contains(&0) {
            recentre(lines, axis, centre);
        }
    }
    Ok(())
}

/// Moves `lines` where their samples show the stated centre to be wrong, and returns remarks that say so.
///
/// # Errors
/// If no move can make the counters positions in k-space.
pub(super) fn check_centre(measurement: &Measurement, encoding: &Encoding, lines: &mut [Line]) -> Result<Vec<String>> {
    let matrix = encoding.encoded.matrix;
    let profiles = read_profiles(measurement, lines)?;
    let mut remarks = Vec::new();
    for axis in (1..3).filter(|&axis| matrix[axis] > 1) {
        match follow_centre_counter(measurement, lines, axis, matrix[axis], &profiles[axis]) {
            Some(remark) => remarks.push(remark),
            None => remarks.extend(follow_echo(lines, axis, matrix[axis], &profiles[axis])?),
        }
    }

    // Only a line through the centre tells where that is along the readout.
    let [along_x, along_y, _] = &profiles;
    let [low, high] = lines::extent(lines, 1);
    if along_y.echo().is_some() && (low..=high).contains(&0) {
        remarks.extend(follow_echo(lines, 0, matrix[0], along_x)?);
    }

    let are_lines_alike = along_y.measured_offsets() >= MANY_LINES && along_y.prominence() < 2.0;
    if are_lines_alike && along_x.prominence() > ECHO_RATIO.powi(2) {
        remarks.push(
            "warning: every line has an echo as strong as the centre's, as in a radial scan, but the header says Cartesian"
                .into(),
        );
    }
    Ok(remarks)
}

/// The offset nearest to `wanted` that can be the centre, with all of `lines` in a matrix of `len`.
fn nearest_that_fits(lines: &[Line], axis: usize, len: usize, wanted: isize) -> Option<isize> {
    let [low, high] = lines::extent(lines, axis);
    let least = high - (len as isize - 1) / 2;
    let greatest = low + len as isize / 2;
    (least <= greatest).then(|| wanted.clamp(least, greatest))
}

/// Takes the line that a user counter names for the centre along `axis`, if that is more likely than the header's, and says so.
fn follow_centre_counter(
    measurement: &Measurement,
    lines: &mut [Line],
    axis: usize,
    len: usize,
    profile: &Profile,
) -> Option<String> {
    let centre_counters = measurement.header.centre_counters?;
    let counter = centre_counters.user[axis - 1];
    let named_by = |line: &Line| measurement.readouts[line.row].counters.user[counter] as isize;
    let offset_named_by = |line: &Line| {
        let step = measurement.readouts[line.row].steps()[axis - 1];
        named_by(line) - step as isize + line.offsets[axis - 1]
    };
    let named_line = named_by(lines.first()?);
    let centre = offset_named_by(lines.first()?);
    if named_line == 0 || centre == 0 || lines.iter().any(|line| offset_named_by(line) != centre) {
        return None;
    }

    let is_likelier = match profile.echo() {
        Some(echo) if centre_counters.are_trusted => (echo - centre).abs() <= echo.abs(),
        Some(echo) => (echo - centre).abs() < echo.abs().min(NEAR + 1),
        None => centre_counters.are_trusted,
    };
    let fits = nearest_that_fits(lines, axis, len, centre).is_some_and(|nearest| (nearest - centre).abs() <= 1);
    if !is_likelier || !fits {
        return None;
    }

    recentre(lines, axis, centre);
    Some(format!(
        "the centre of k-space along {} is line {named_line}, as user counter {counter} says, and not the header's line {}",
        AXIS_NAMES[axis],
        named_line - centre
    ))
}

/// Takes an echo that is far from the stated centre for the centre, if the matrix has room for that, and otherwise warns.
fn follow_echo(lines: &mut [Line], axis: usize, len: usize, profile: &Profile) -> Result<Option<String>> {
    let near = NEAR.max(len as isize / NEAR_PARTS);
    let Some(echo) = profile.displaced_echo(near) else { return Ok(None) };
    let unit = if axis == 0 { "samples" } else { "lines" };
    let side = if echo < 0 { "before" } else { "after" };
    let found =
        format!("along {}, the echo is {} {unit} {side} the stated centre of k-space", AXIS_NAMES[axis], echo.abs());

    // A readout may well start at its echo, and no scan's lines do.
    let centre = nearest_that_fits(lines, axis, len, echo).filter(|centre| (centre - echo).abs() <= near);
    if profile.ends_at(echo) && (axis > 0 || centre.is_none()) {
        return Err(Error::invalid(format!(
            "{found}, at the edge of what is measured, so its {unit} are not numbered by their places in k-space"
        )));
    }
    let Some(centre) = centre else {
        return Ok(Some(format!(
            "warning: {found}, so the header or the counters may be wrong, and the image with them"
        )));
    };
    recentre(lines, axis, centre);
    Ok(Some(format!("{found}, so the centre is taken to be at the echo")))
}
