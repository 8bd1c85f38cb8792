//! Telling readouts whose counters are no places in k-space, and of which a Fourier transform would make a wrong image.
//!
//! A twix file has no positions for its samples. A scanner's own sequence states its trajectory. Pulseq's always states a Cartesian
//! one, so its readouts have to tell. Unless its sequence has *labels*, the line counter only counts them, and there is no centre line.

use super::extent::{self, Extent};
use super::protocol::Protocol;
use super::samples::Samples;
use crate::Result;
use crate::mri::read::readouts::{Encoding, ReadoutHeader, TrajectoryKind};

const SPECTROSCOPY: &str = "spectroscopy";
const UNKNOWN: &str = "unknown trajectory";
const ADVICE: &str = "a twix file has no positions for its samples, so give its Pulseq file with --seq";
/// The value of `sKSpace.ucTrajectory` for a Cartesian scan, and the others that have a name.
const CARTESIAN: usize = 1;
const TRAJECTORIES: [(usize, &str); 3] = [(2, "radial"), (4, "spiral"), (8, "propeller")];
/// Words in the names of sequences that state a Cartesian trajectory and have another, with what they are.
const OFF_THE_GRID: [(&str, &str); 2] = [("resolve", "readout-segmented EPI"), ("wave", "wave encoding")];
/// The values of `ucSequenceType` for chemical shift imaging and for an FID.
const SPECTROSCOPY_TYPES: [usize; 2] = [16, 32];
/// No image is encoded more than so many times as finely along y as along x.
const FINEST_LINES: f64 = 1.5;
/// No image is encoded more than so many times as coarsely along y as along x, with its oversampling.
const COARSEST_LINES: f64 = 16.0;
/// So many readouts are looked at to tell whether each has an echo.
const LOOKED_AT: usize = 64;
/// Fewer readouts than this may be alike by chance.
const MANY_READOUTS: usize = 16;
/// An echo has this many times the energy of what is not one.
const ECHO_RATIO: f64 = 10.0;
/// The strongest of the readouts that all pass through the centre of k-space has less than so many times the median's energy.
const ALIKE_RATIO: f64 = 2.0;

/// Why a scan's readouts have no places.
pub(super) struct Unplaced {
    /// What the scan is, in a word or two.
    pub kind: &'static str,
    /// The refusal to reconstruct it.
    pub reason: String,
}

/// Why the image readouts among `headers` have no places in k-space, if that can be told.
pub(super) fn find(
    protocol: &Protocol,
    encoding: &Encoding,
    headers: &[ReadoutHeader],
    samples: &Samples,
) -> Result<Option<Unplaced>> {
    let rows: Vec<usize> = (0..headers.len()).filter(|&row| headers[row].is_image()).collect();
    if rows.is_empty() {
        return Ok(None);
    }
    let extents = extent::of_images(headers);
    if is_spectroscopy(protocol, extents) {
        let reason =
            "it is spectroscopy, or has no phase encoding, and makes no image; `larmor convert` gives its samples";
        return Ok(Some(Unplaced { kind: SPECTROSCOPY, reason: reason.into() }));
    }
    if let Some(number) = protocol.count("sKSpace.ucTrajectory").filter(|&number| number != CARTESIAN) {
        let kind = TRAJECTORIES.iter().find(|(known, _)| *known == number).map_or("not Cartesian", |(_, kind)| kind);
        return Ok(Some(Unplaced::because(kind, &format!("its trajectory is {kind}"))));
    }
    if let Some(&(_, kind)) = OFF_THE_GRID.iter().find(|(word, _)| is_named(protocol, word)) {
        let reason = format!("it is {kind}, which is not reconstructed; `larmor convert` gives its samples");
        return Ok(Some(Unplaced { kind, reason }));
    }
    if let Some(reason) = stray_counter(protocol, extents) {
        return Ok(Some(Unplaced { kind: UNKNOWN, reason }));
    }

    if !protocol.is_pulseq() {
        return Ok(None);
    }
    if all_have_an_echo(headers, &rows, samples)? {
        return Ok(Some(Unplaced::because(
            UNKNOWN,
            "each of its readouts has an echo, as in a radial or a spiral scan",
        )));
    }
    if extents[1].centre.is_some() {
        return Ok(None);
    }
    Ok(fault_of_counting(encoding, headers, &rows).map(|fault| Unplaced::because(UNKNOWN, &fault)))
}

/// A warning for a Pulseq scan that is taken as its counters have it, if they leave a doubt.
pub(super) fn warning(protocol: &Protocol, headers: &[ReadoutHeader]) -> Option<String> {
    let mut images = headers.iter().filter(|header| header.is_image());
    let first = images.next().filter(|_| protocol.is_pulseq())?;
    let doubt = if extent::of_images(headers)[1].centre.is_none() {
        "its line counter may only count its readouts: they are taken for the lines in turn, and the image may be turned by 180 degrees"
    } else if images.any(|header| header.is_reversed != first.is_reversed) {
        "its readouts run both ways, and are taken not to be sampled on the ramps"
    } else {
        return None;
    };
    Some(format!("warning: it is a Pulseq scan, and {doubt}; --seq gives their true positions"))
}

impl Unplaced {
    fn because(kind: &'static str, finding: &str) -> Self {
        Self { kind, reason: format!("{finding}; {ADVICE}") }
    }

    /// Marks `encoding` as one that is refused. A spectrum's first samples matter, so none of `headers` keeps its cut-offs.
    pub fn apply(self, encoding: &mut Encoding, headers: &mut [ReadoutHeader]) {
        if self.kind == SPECTROSCOPY {
            for header in headers {
                header.discarded_at_start = 0;
                header.discarded_at_end = 0;
            }
        }
        encoding.trajectory = TrajectoryKind::Other(self.kind.to_lowercase());
        encoding.why_unplaced = Some(self.reason);
    }
}

/// Whether the sequence's name has `word` among its words. Pulseq's interpreter plays anything, whatever it is called.
fn is_named(protocol: &Protocol, word: &str) -> bool {
    let name = protocol.sequence_name();
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|part| part == word) && !protocol.is_pulseq()
}

/// The refusal of readouts whose line or partition counter skips most of its range, and more than the protocol's matrix. They would
/// otherwise win over the protocol, with a huge matrix that is nearly empty.
fn stray_counter(protocol: &Protocol, [_, along_y, along_z]: [Extent; 3]) -> Option<String> {
    let counters = [("line", along_y, "sKSpace.lPhaseEncodingLines"), ("partition", along_z, "sKSpace.lPartitions")];
    for (name, Extent { end, widest_gap, .. }, setting) in counters {
        let len = protocol.count(setting).unwrap_or(1);
        if widest_gap > len.max(end / 2).max(MANY_READOUTS) {
            return Some(format!(
                "it is damaged: its {name} counter skips {widest_gap} values on its way to {}, and its protocol counts {len}",
                end - 1
            ));
        }
    }
    None
}

/// Whether the readouts follow the signal in time, rather than through k-space.
fn is_spectroscopy(protocol: &Protocol, [along_x, along_y, along_z]: [Extent; 3]) -> bool {
    let has_name = is_named(protocol, "svs") || is_named(protocol, "csi");
    let has_type = protocol.count("ucSequenceType").is_some_and(|kind| SPECTROSCOPY_TYPES.contains(&kind));
    // An image's protocol may keep the length of a spectrum, but its readouts go by its matrix.
    let columns = protocol.count("sKSpace.lBaseResolution").unwrap_or(1);
    let has_spectra = protocol.count("sSpecPara.lVectorSize").is_some_and(|len| along_x.end >= len.max(4 * columns));
    let is_stated = (has_name || has_type || has_spectra) && !protocol.is_pulseq();
    let is_cartesian = protocol.count("sKSpace.ucTrajectory").is_none_or(|number| number == CARTESIAN);
    is_stated || (is_cartesian && along_y.is_flat() && along_z.is_flat())
}

/// What shows that `rows`, which only their counter numbers, are not the lines of one image in turn.
fn fault_of_counting(encoding: &Encoding, headers: &[ReadoutHeader], rows: &[usize]) -> Option<String> {
    let [samples, lines, _] = encoding.encoded.matrix;
    let [width, height, _] = encoding.encoded.field_of_view;
    let aspect = if width > 0.0 && height > 0.0 { height / width } else { 1.0 };
    let fineness = lines as f64 / (samples as f64 * aspect);
    // Time stamps are 2.5 ms apart, and only the echoes of a train follow one another within half of that.
    let stamps = |pair: &[usize]| [headers[pair[0]].time_stamp, headers[pair[1]].time_stamp];
    let within_a_tick = rows.windows(2).map(stamps).filter(|&[earlier, later]| earlier > 0 && earlier == later).count();

    if fineness > FINEST_LINES {
        Some(format!("it counts {lines} readouts of {samples} samples, which are several echoes, slices or images"))
    } else if fineness < 1.0 / COARSEST_LINES {
        Some(format!("it counts {lines} readouts of {samples} samples, as spectroscopy or a spiral scan does"))
    } else if 2 * within_a_tick > rows.len() {
        Some("its readouts follow one another as those of EPI do, and are only counted".into())
    } else {
        None
    }
}

/// Whether some of `rows`, from all parts of the scan, each have an echo as strong as the others'. Of Cartesian lines only the
/// central ones have.
fn all_have_an_echo(headers: &[ReadoutHeader], rows: &[usize], samples: &Samples) -> Result<bool> {
    // They are drawn at random, since even steps through a volume might meet the same line in each partition.
    let first = &headers[rows[0]];
    let is_like_first = |row: &usize| headers[*row].frame_counters() == first.frame_counters();
    let of_image: Vec<usize> = rows.iter().copied().filter(is_like_first).collect();
    let mut some = fastrand::Rng::with_seed(0).choose_multiple(of_image, LOOKED_AT);
    some.sort_unstable();
    if some.len() < MANY_READOUTS {
        return Ok(false);
    }

    let mut of_readouts = Vec::new();
    let mut of_samples = vec![0.0; first.samples.into()];
    samples.read(&some, &mut |place, numbers| {
        let mut total = 0.0;
        for of_channel in numbers.chunks(2 * usize::from(headers[some[place]].samples)) {
            for (sum, sample) in of_samples.iter_mut().zip(of_channel.chunks(2)) {
                let energy = f64::from(sample[0]).powi(2) + f64::from(sample[1]).powi(2);
                *sum += energy;
                total += energy;
            }
        }
        of_readouts.push(total);
        Ok(())
    })?;
    Ok(prominence(of_readouts) < ALIKE_RATIO && prominence(of_samples) > ECHO_RATIO)
}

/// The highest of some `energies` over their median.
fn prominence(mut energies: Vec<f64>) -> f64 {
    energies.sort_by(f64::total_cmp);
    energies[energies.len() - 1] / energies[energies.len() / 2]
}
