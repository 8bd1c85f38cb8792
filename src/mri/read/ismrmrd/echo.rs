//! Finding the echo in the samples, to check where the header puts the centre of k-space.

use std::collections::BTreeMap;

use super::lines::{self, Line};
use super::positions::kept_points;
use super::readouts::Readouts;
use super::records::{CENTRE_COUNTERS, Head};
use crate::mri::read::header::Encoding;
use crate::{Error, Result};

/// An echo has this many times the energy of what is not one.
const CONTRAST: f64 = 10.0;
/// Gradient delays and an uneven field move an echo by up to so many samples, or by a 32nd of the matrix.
const NEAR: isize = 2;
/// The most readouts that a trajectory is checked with.
const MOST_SHOTS: usize = 64;
const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

/// The energy at each measured offset from the stated centre, along one axis.
#[derive(Default)]
struct Profile(BTreeMap<isize, f64>);

impl Profile {
    fn peak(&self) -> Option<(isize, f64)> {
        self.0.iter().map(|(&offset, &energy)| (offset, energy)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The peak's energy over the median. It is NaN without any.
    fn prominence(&self) -> f64 {
        let mut energies: Vec<f64> = self.0.values().copied().collect();
        energies.sort_by(f64::total_cmp);
        energies.last().map_or(f64::NAN, |peak| peak / energies[(energies.len() - 1) / 2])
    }

    /// The offset of the peak, unless that is no more than noise would give.
    fn echo(&self) -> Option<isize> {
        self.peak().filter(|_| self.prominence() > CONTRAST).map(|(offset, _)| offset)
    }

    /// The offset of the echo, if it is more than `near` from the stated centre and that has none.
    fn displaced_echo(&self, near: isize) -> Option<isize> {
        let echo = self.echo().filter(|echo| echo.abs() > near)?;
        let is_weak = |(_, energy): (&isize, &f64)| energy * CONTRAST < self.0[&echo];
        let is_displaced = match (self.0.range(..=0).next_back(), self.0.range(0..).next()) {
            (Some((&below, _)), Some((&above, _))) => self.0.range(below.min(-1)..=above.max(1)).all(is_weak),
            // An aborted scan is strongest where it comes nearest to the centre, and an echo falls off again.
            _ => {
                let mut beyond = if echo < 0 { self.0.range(echo + NEAR + 1..) } else { self.0.range(..echo - NEAR) };
                beyond.clone().count() > NEAR as usize && beyond.all(is_weak)
            }
        };
        is_displaced.then_some(echo)
    }

    /// Whether the echo is at one end and does not go on at the other, as it would with the origin at index 0.
    fn ends_at(&self, echo: isize) -> bool {
        let (Some(first), Some(last)) = (self.0.first_key_value(), self.0.last_key_value()) else { return false };
        let is_at_end = echo - first.0 <= 1 || last.0 - echo <= 1;
        is_at_end && first.1.min(*last.1) * CONTRAST.powi(2) < self.0[&echo]
    }
}

/// The places in `heads` of those of the middle slice, in its first contrast and set. The field moves later echoes further.
fn of_one_image<'a>(heads: impl Iterator<Item = &'a Head> + Clone) -> Vec<usize> {
    let mut slices: Vec<u16> = heads.clone().map(|head| head.idx.slice).collect();
    slices.sort_unstable();
    let kind = |head: &Head| (Some(&head.idx.slice) != slices.get(slices.len() / 2), head.idx.contrast, head.idx.set);
    let first = heads.clone().map(kind).min();
    heads.enumerate().filter(|(_, head)| Some(kind(head)) == first).map(|(place, _)| place).collect()
}

/// Those of x, y and z. Of a volume, only the planes through the strongest line so far are read, until that stays the same.
fn profiles(readouts: &Readouts, lines: &[Line]) -> Result<[Profile; 3]> {
    let mut unread = BTreeMap::new();
    for place in of_one_image(lines.iter().map(|line| &readouts.heads[line.row])) {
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
            // Zeros that a writer has padded with are not measured.
            for profile in &mut profiles {
                profile.0.retain(|_, energy| *energy > 0.0);
            }
            return Ok(profiles);
        }
        wanted.sort_by_key(|line| line.row);
        let rows: Vec<usize> = wanted.iter().map(|line| line.row).collect();
        readouts.each_energy(&rows, &mut |place, energies| {
            let line = wanted[place];
            for (number, energy) in energies.iter().enumerate() {
                *profiles[0].0.entry(line.offset_of(number)).or_default() += energy;
            }
            let energy: f64 = energies.iter().sum();
            for (profile, offset) in profiles[1..].iter_mut().zip(line.offsets) {
                let most = profile.0.entry(offset).or_default();
                *most = most.max(energy);
            }
            if energy > most_energy {
                most_energy = energy;
                strongest = line.offsets;
            }
        })?;
    }
}

fn recentre(lines: &mut [Line], axis: usize, centre: isize) {
    for line in lines {
        line.recentre(axis, centre);
    }
}

/// Counts the lines of a reference scan from their own echo, or without one from their middle.
pub(super) fn centre_on_echo(readouts: &Readouts, lines: &mut [Line]) -> Result<()> {
    for (axis, profile) in profiles(readouts, lines)?.iter().enumerate() {
        let [low, high] = lines::extent(lines, axis);
        let centre = profile.echo().unwrap_or((low + high + 1).div_euclid(2));
        if centre.abs() > NEAR || !(low..=high).contains(&0) {
            recentre(lines, axis, centre);
        }
    }
    Ok(())
}

/// Moves `lines` where their samples show the stated centre to be wrong, and says so.
///
/// # Errors
/// If no move can make the counters positions in k-space.
pub(super) fn check_centre(readouts: &Readouts, encoding: &Encoding, lines: &mut [Line]) -> Result<Vec<String>> {
    const MANY_LINES: usize = 16;
    let profiles = profiles(readouts, lines)?;
    let mut remarks = Vec::new();
    for axis in (1..3).filter(|&axis| encoding.encoded.matrix[axis] > 1) {
        let len = encoding.encoded.matrix[axis];
        if let Some((centre, counter)) = centre_by_counter(readouts, lines, axis, len, &profiles[axis]) {
            recentre(lines, axis, centre);
            remarks.push(format!(
                "the centre of k-space along {} is line {counter}, as user counter {} says, and not the header's line {}",
                AXIS_NAMES[axis],
                CENTRE_COUNTERS[axis - 1],
                counter as isize - centre
            ));
        } else {
            remarks.extend(follow_echo(lines, axis, len, &profiles[axis])?);
        }
    }

    // Only a line through the centre tells where that is along the readout.
    let [low, high] = lines::extent(lines, 1);
    if profiles[1].echo().is_some() && (low..=high).contains(&0) {
        remarks.extend(follow_echo(lines, 0, encoding.encoded.matrix[0], &profiles[0])?);
    }
    if profiles[1].0.len() >= MANY_LINES
        && profiles[1].prominence() < 2.0
        && profiles[0].prominence() > CONTRAST.powi(2)
    {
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

/// The offset of the line that a user counter names as the centre, with that counter, if it is more likely than the header's.
fn centre_by_counter(
    readouts: &Readouts,
    lines: &[Line],
    axis: usize,
    len: usize,
    profile: &Profile,
) -> Option<(isize, u16)> {
    let counter_of = |line: &Line| readouts.heads[line.row].idx.user[CENTRE_COUNTERS[axis - 1]];
    let offset_of = |line: &Line| {
        let step = readouts.heads[line.row].steps()[axis - 1];
        counter_of(line) as isize - step as isize + line.offsets[axis - 1]
    };
    let counter = counter_of(lines.first()?);
    let centre = offset_of(lines.first()?);
    if counter == 0 || centre == 0 || lines.iter().any(|line| offset_of(line) != centre) {
        return None;
    }

    // Other writers may use the counter for anything, so there the echo has to bear it out.
    let is_siemens = readouts.header.is_siemens;
    let is_likelier = match profile.echo() {
        Some(echo) if is_siemens => (echo - centre).abs() <= echo.abs(),
        Some(echo) => (echo - centre).abs() < echo.abs().min(NEAR + 1),
        None => is_siemens,
    };
    let fits = nearest_that_fits(lines, axis, len, centre).is_some_and(|nearest| (nearest - centre).abs() <= 1);
    (is_likelier && fits).then_some((centre, counter))
}

/// Takes an echo that is far from the stated centre for the centre, if the matrix has room for that, and otherwise warns.
fn follow_echo(lines: &mut [Line], axis: usize, len: usize, profile: &Profile) -> Result<Option<String>> {
    let near = NEAR.max(len as isize / 32);
    let Some(echo) = profile.displaced_echo(near) else { return Ok(None) };
    let unit = if axis == 0 { "samples" } else { "lines" };
    let side = if echo < 0 { "before" } else { "after" };
    let found =
        format!("along {}, the echo is {} {unit} {side} the stated centre of k-space", AXIS_NAMES[axis], echo.abs());

    // A readout may well start at its echo, and no scan's lines do.
    let room = nearest_that_fits(lines, axis, len, echo).filter(|centre| (centre - echo).abs() <= near);
    if profile.ends_at(echo) && (axis > 0 || room.is_none()) {
        return Err(Error::invalid(format!(
            "{found}, at the edge of what is measured, so its {unit} are not numbered by their places in k-space"
        )));
    }
    let Some(centre) = room else {
        return Ok(Some(format!(
            "warning: {found}, so the header or the counters may be wrong, and the image with them"
        )));
    };
    recentre(lines, axis, centre);
    Ok(Some(format!("{found}, so the centre is taken to be at the echo")))
}

/// A warning if the trajectory of `rows` is far from the centre of k-space where their samples are strongest.
pub(super) fn check_trajectory(readouts: &Readouts, rows: &[usize]) -> Result<Option<String>> {
    const RINGS: f64 = 16.0;
    let places = of_one_image(rows.iter().map(|&row| &readouts.heads[row]));
    let rows: Vec<usize> = places.iter().step_by(places.len() / MOST_SHOTS + 1).map(|&place| rows[place]).collect();
    let mut radii: Vec<Vec<f64>> = Vec::new();
    readouts.table.trajectories(&rows, &mut |place, numbers| {
        let points = kept_points(&readouts.heads[rows[place]], numbers);
        // A third column need not be z.
        radii.push(points.iter().map(|point| point[0].hypot(point[1])).collect());
        Ok(())
    })?;
    let reach = radii.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);

    let mut rings = Profile::default();
    readouts.each_energy(&rows, &mut |place, energies| {
        for (radius, &energy) in radii[place].iter().zip(energies) {
            let most = rings.0.entry((RINGS * radius / reach) as isize).or_default();
            *most = most.max(energy);
        }
    })?;
    let Some(echo) = rings.echo() else { return Ok(None) };
    let is_displaced = rings
        .0
        .first_key_value()
        .is_some_and(|(&innermost, energy)| echo - innermost > NEAR && energy * CONTRAST < rings.0[&echo]);
    Ok(is_displaced.then(|| {
        format!(
            "warning: the echo is {:.0}% of the way from the centre of k-space to its edge, so the trajectory may not be that of the samples",
            100.0 * echo as f64 / RINGS
        )
    }))
}
