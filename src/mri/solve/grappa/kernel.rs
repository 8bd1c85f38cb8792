//! The shape of a kernel, and which shape suits a scan.
//!
//! A kernel is placed at an anchor on a measured line. Its targets are the skipped points that belong to that anchor, and its sources
//! are the samples on the nearest measured lines. An example is a place in the reference lines at which all of them are known.

use super::frame::{Point, PowerMap};
use super::lattice::{Lattice, Line};

/// A kernel has no more sources than a `u128` has bits, so that one of those can tell which are there.
pub(super) const MOST_SOURCES: usize = 128;
/// The sources of all coils together, beyond which a smaller kernel is preferred. Time grows with them, and little is gained.
const PREFERRED_UNKNOWNS: usize = 340;
/// Reference lines are ample if they have this many examples for each unknown, on as many lines as the kernel spreads over.
const AMPLE_EXAMPLES: f64 = 1.5;
/// With fewer examples than this for each unknown, there is no fit.
const LEAST_EXAMPLES: f64 = 0.25;
/// A kernel does not reach across an axis that is shorter than this, unless it is undersampled.
const THIN: i32 = 6;

/// How many samples a kernel has on each of how many lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct KernelSize {
    pub samples: usize,
    pub lines: usize,
}

const fn size(samples: usize, lines: usize) -> KernelSize {
    KernelSize { samples, lines }
}

/// The sizes that are tried, from the most accurate to the one that needs the fewest reference lines.
const SIZES_FOR_SLICES: &[KernelSize] = &[size(9, 4), size(7, 4), size(9, 2), size(7, 2), size(5, 2), size(3, 2)];
const SIZES_FOR_VOLUMES: &[KernelSize] = &[size(5, 12), size(3, 12), size(5, 6), size(5, 4), size(3, 6), size(3, 4)];
const SIZES_WITHOUT_READOUT: &[KernelSize] = &[size(1, 32), size(1, 20), size(1, 12), size(1, 8), size(1, 4)];

/// The offsets from an anchor to its sources and to its targets.
pub(super) struct Kernel {
    /// Its size, which may have more lines than were asked for, where several are equally near.
    pub size: KernelSize,
    pub sources: Vec<Point>,
    pub targets: Vec<Point>,
}

/// A kernel, and where it can be fitted.
pub(super) struct Examples {
    pub kernel: Kernel,
    pub anchors: Vec<Point>,
    /// Whether they are enough for a good fit.
    pub are_ample: bool,
}

impl Examples {
    /// The best kernel for `lattice` that the `reference` lines of so many `coils` can fit, or else that of the `given` size. It is
    /// `None` if they are too few.
    pub fn find(reference: &PowerMap, coils: usize, lattice: &Lattice, given: Option<KernelSize>) -> Option<Self> {
        let periods = lattice.periods();
        let reaches = lattice.directions.across.map(|axis| reference.size[axis] >= THIN || periods[axis] > 1);
        let has_readout = reference.size[lattice.directions.readout] > 1;
        let sizes = match given {
            Some(given) => &[if has_readout { given } else { size(1, given.lines) }][..],
            None if !has_readout => SIZES_WITHOUT_READOUT,
            None if reaches == [true; 2] => SIZES_FOR_VOLUMES,
            None => SIZES_FOR_SLICES,
        };

        let targets = target_lines(lattice);
        let target_points: Vec<Point> = targets.iter().map(|&line| lattice.directions.point(0, line)).collect();
        let mut with_targets = Vec::new();
        reference.each_sample(|anchor| {
            if reference.has_all(anchor, &target_points) {
                with_targets.push(anchor);
            }
        });

        for (place, &size) in sizes.iter().enumerate() {
            let is_smallest = place + 1 == sizes.len();
            let kernel = Kernel::new(lattice, &targets, size, reaches);
            let unknowns = kernel.sources.len() * coils;
            if unknowns > PREFERRED_UNKNOWNS && !is_smallest {
                continue;
            }
            let mut anchors = with_targets.clone();
            anchors.retain(|&anchor| reference.has_all(anchor, &kernel.sources));
            let per_unknown = anchors.len() as f64 / unknowns as f64;
            let spread = kernel.size.lines * lattice.acceleration();
            let are_ample = per_unknown >= AMPLE_EXAMPLES && count_lines(&anchors, lattice) >= spread;
            if are_ample || (is_smallest && per_unknown >= LEAST_EXAMPLES) {
                return Some(Self { kernel, anchors, are_ample });
            }
        }
        None
    }
}

/// How many different lines `anchors` are on.
fn count_lines(anchors: &[Point], lattice: &Lattice) -> usize {
    let mut lines: Vec<Line> = anchors.iter().map(|&anchor| lattice.directions.line(anchor)).collect();
    lines.sort_unstable();
    lines.dedup();
    lines.len()
}

impl Kernel {
    /// The kernel of `size` for the skipped lines `targets`. Its sources spread along those of `u` and `v` that it `reaches` across.
    fn new(lattice: &Lattice, targets: &[Line], size: KernelSize, reaches: [bool; 2]) -> Self {
        // No line that is further along an axis can be among the nearest.
        let periods = if reaches == [true; 2] { size.lines.isqrt() + 3 } else { size.lines };
        let furthest = (periods * lattice.acceleration()) as i32;
        let mut lines = lines_within(reaches.map(|reaches| if reaches { furthest } else { 0 }));
        lines.retain(|&line| lattice.copy_with(line) == 0);
        lines.sort_by_key(|&line| remoteness(line, targets));
        let most_remote = remoteness(lines[size.lines - 1], targets);
        lines.retain(|&line| remoteness(line, targets) <= most_remote);

        let first_sample = -(size.samples as i32 / 2);
        let mut sources = Vec::new();
        for &line in &lines {
            for sample in (first_sample..).take(size.samples) {
                sources.push(lattice.directions.point(sample, line));
            }
        }
        let targets = targets.iter().map(|&line| lattice.directions.point(0, line)).collect();
        Self { size: KernelSize { lines: lines.len(), ..size }, sources, targets }
    }
}

/// One skipped line of each displaced copy of `lattice`. They lie close together, so that the same sources serve them all.
fn target_lines(lattice: &Lattice) -> Vec<Line> {
    let mut candidates = lines_within([lattice.acceleration() as i32; 2]);
    candidates.retain(|&line| lattice.copy_with(line) != 0);
    let mut targets: Vec<Line> = Vec::new();
    loop {
        let so_far = if targets.is_empty() { &[[0, 0]] } else { &targets[..] };
        let Some(&nearest) = candidates.iter().min_by_key(|&&line| remoteness(line, so_far)) else { return targets };
        targets.push(nearest);
        candidates.retain(|&line| lattice.copy_with(line) != lattice.copy_with(nearest));
    }
}

/// All the lines that are no further from `[0, 0]` than `reach` along each axis.
fn lines_within(reach: [i32; 2]) -> Vec<Line> {
    let mut lines = Vec::new();
    for u in -reach[0]..=reach[0] {
        lines.extend((-reach[1]..=reach[1]).map(|v| [u, v]));
    }
    lines
}

/// The sum of the squared distances from `line` to each of `others`.
fn remoteness(line: Line, others: &[Line]) -> i32 {
    others.iter().map(|other| (line[0] - other[0]).pow(2) + (line[1] - other[1]).pow(2)).sum()
}
