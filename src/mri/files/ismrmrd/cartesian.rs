//! Cartesian readouts, placed on their grid.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::counters::{self, Counters, Frame, REP, SLICE};
use super::raw::Readouts;
use super::records::Head;
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::acquisition::cropped;
use crate::mri::files::header::Encoding;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::ops::Fft;
use crate::{Complex32, Error, NDArray, Order, Result};

/// The most lines in y and z that maps are estimated from, for an image and for a volume.
const CALIBRATION_LINES: [usize; 2] = [64, 32];

/// A readout, with its place counted from the centre of k-space.
#[derive(Clone)]
struct Line {
    row: usize,
    frame: Frame,
    offsets: [isize; 2],
    /// The samples that are kept, once they are in ascending order.
    span: Range<isize>,
}

/// Lines on a grid. Where several meet, they are averaged.
struct Assembly {
    readouts: Arc<Readouts>,
    lines: Vec<Line>,
    grid: [usize; 3],
    /// The length in x that is left once oversampling is removed.
    width: usize,
}

pub(super) fn scan(
    readouts: &Arc<Readouts>,
    encoding: &Encoding,
    counters: &Counters,
    rows: &[usize],
) -> Result<StoredScan> {
    let (heads, grid) = (&readouts.heads, encoding.grid());
    let placer = Placer::new(encoding, rows.iter().map(|&row| &heads[row]));
    let lines: Vec<Line> =
        rows.iter().map(|&row| placer.line(row, &heads[row], counters.frame(heads[row].counts()))).collect();
    let remarks = [check_repeats(heads, &lines)?, check_fit(encoding, &lines)?].into_iter().flatten().collect();
    // Cropping would smear the edge of a partial echo, so those keep their oversampling until there is an image.
    let is_whole = |line: &Line| line.span.len() + 1 >= grid[0];
    let width = if lines.iter().all(is_whole) { grid[0].min(encoding.recon.matrix[0]) } else { grid[0] };
    let assembly = |lines, grid| Assembly { readouts: readouts.clone(), lines, grid, width };

    let most = CALIBRATION_LINES[usize::from(grid[2] > 1)];
    let calibration = calibration_lines(readouts, encoding, &placer, counters, &lines).map(|lines| {
        assembly(lines, [grid[0], grid[1].min(most), grid[2].min(most)])
            .variable(slice_alone(counters.lengths()[SLICE], 1))
    });
    let axes = AxisNames::new(&[[Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Map], counters::AXES].concat())?;
    let crop = Some([0, 1, 2].map(|axis| if grid[axis] > 1 { encoding.recon.matrix[axis] } else { 1 }));
    Ok(StoredScan {
        calibration,
        crop,
        remarks,
        ..StoredScan::new(assembly(lines, grid).variable(counters.lengths()), axes)?
    })
}

fn slice_alone(slice: usize, others: usize) -> Frame {
    std::array::from_fn(|counter| if counter == SLICE { slice } else { others })
}

/// Knows where the centre of k-space is.
struct Placer {
    centres: [usize; 2],
    width: usize,
    /// The lengths and the centre samples of the readouts that run forward.
    forward: HashSet<(usize, u16)>,
}

impl Placer {
    fn new<'a>(encoding: &Encoding, heads: impl Iterator<Item = &'a Head> + Clone) -> Self {
        let centres = [0, 1].map(|axis| {
            let (len, last) =
                (encoding.encoded.matrix[axis + 1], heads.clone().map(|head| head.steps()[axis]).max().unwrap_or(0));
            // A centre of 0, with lines that reach far beyond half of the matrix, was never filled in.
            encoding.centres[axis].filter(|&centre| centre > 0 || 5 * last < 3 * len).unwrap_or(len / 2)
        });
        let forward =
            heads.filter(|head| !head.is_reversed()).map(|head| (head.samples(), head.center_sample)).collect();
        Self { centres, width: encoding.encoded.matrix[0], forward }
    }

    fn line(&self, row: usize, head: &Head, frame: Frame) -> Line {
        let (kept, len, stated) = (head.kept(), head.samples() as isize, head.center_sample as isize);
        let [start, end] = [kept.start, kept.end].map(|index| index as isize);
        let [start, end] = if head.is_reversed() { [len - end, len - start] } else { [start, end] };
        let fits = |centre: isize| {
            start - centre >= -(self.width as isize / 2) && end - centre <= self.width.div_ceil(2) as isize
        };
        // Some writers count a reversed readout's centre as it is stored, and others as it is once flipped.
        let counts_flipped =
            self.forward.contains(&(head.samples(), head.center_sample)) || fits(stated) && !fits(len - 1 - stated);
        let centre = match stated {
            0 if !fits(0) => start + (end - start) / 2,
            _ if head.is_reversed() && !counts_flipped => len - 1 - stated,
            _ => stated,
        };
        let offsets = [0, 1].map(|axis| head.steps()[axis] as isize - self.centres[axis] as isize);
        Line { row, frame, offsets, span: start - centre..end - centre }
    }
}

/// The index on an axis of `len` of what is `offset` from the centre. Both ends of an even axis are the same frequency.
fn index(offset: isize, len: usize, wraps: bool) -> Option<usize> {
    let index = usize::try_from(offset + len as isize / 2).ok()?;
    if index < len { Some(index) } else { (index == len && wraps && len.is_multiple_of(2)).then_some(0) }
}

fn check_repeats(heads: &[Head], lines: &[Line]) -> Result<Option<String>> {
    let (mut seen, mut repeats) = (HashMap::new(), 0);
    for line in lines {
        let indices = heads[line.row].idx;
        match seen.insert((line.frame, line.offsets, indices.average), line.row) {
            Some(other) if heads[other].idx.user != indices.user => {
                return Err(Error::invalid(format!(
                    "its readouts {other} and {} differ only in their user counters, which are given no axis",
                    line.row
                )));
            }
            earlier => repeats += usize::from(earlier.is_some()),
        }
    }
    Ok((repeats > 0).then(|| format!("{repeats} readouts have the counters of another, and are averaged with it")))
}

fn check_fit(encoding: &Encoding, lines: &[Line]) -> Result<Option<String>> {
    let (grid, encoded) = (encoding.grid(), encoding.encoded.matrix);
    let is_inside = |axis: usize, offset: isize| index(offset, grid[axis].max(encoded[axis]), true).is_some();
    let inside = |line: &Line| match is_inside(1, line.offsets[0]) && is_inside(2, line.offsets[1]) {
        true => line.span.clone().filter(|&offset| is_inside(0, offset)).count(),
        false => 0,
    };
    let share = 1.0
        - lines.iter().map(inside).sum::<usize>() as f64
            / lines.iter().map(|line| line.span.len()).sum::<usize>() as f64;
    let report = format!("{:.1}% of the samples lie outside the encoded matrix {encoded:?}", 100.0 * share);
    if share > 0.3 {
        Err(Error::invalid(format!("{report}, so its header does not describe them")))
    } else {
        Ok((share > 0.0).then(|| format!("{report}, and are left out")))
    }
}

/// For each slice, its calibration lines, or without any its lines of all repetitions, of the first contrast and set that has some.
fn calibration_lines(
    readouts: &Readouts,
    encoding: &Encoding,
    placer: &Placer,
    counters: &Counters,
    lines: &[Line],
) -> Option<Vec<Line>> {
    let (heads, flagged) = (&readouts.heads, readouts.rows(Head::is_calibration));
    let is_separate = flagged.iter().any(|&row| !heads[row].is_image());
    let all_lines =
        encoding.encoded.matrix[1..].iter().chain(&counters.lengths()).map(|&len| len as f64).product::<f64>();
    let distinct = HashSet::<_>::from_iter(lines.iter().map(|line| (line.frame, line.offsets))).len();
    if !is_separate && (counters.lengths()[REP] == 1 || distinct as f64 >= all_lines) {
        return None;
    }
    // Where calibration-only lines just fill the gaps between image lines, those belong to them, flagged or not.
    let steps = |rows: &mut dyn Iterator<Item = usize>| {
        HashSet::<_>::from_iter(rows.map(|row| (heads[row].idx.slice, heads[row].steps())))
    };
    let (for_image, for_maps) = (
        steps(&mut lines.iter().map(|line| line.row)),
        steps(&mut flagged.iter().copied().filter(|&row| !heads[row].is_image())),
    );
    let mut rows = if for_maps.is_disjoint(&for_image) {
        readouts.rows(|head| head.is_image() || head.is_calibration())
    } else {
        flagged
    };
    let mut firsts = HashMap::new();
    let kind = |row: usize| [heads[row].idx.contrast, heads[row].idx.set];
    for &row in &rows {
        let rank = (!heads[row].is_calibration(), kind(row));
        firsts.entry(heads[row].idx.slice).and_modify(|first| *first = rank.min(*first)).or_insert(rank);
    }
    rows.retain(|&row| firsts[&heads[row].idx.slice].1 == kind(row));
    Some(
        rows.into_iter()
            .filter_map(|row| Some(placer.line(row, &heads[row], slice_alone(counters.slice(heads[row].counts())?, 0))))
            .collect(),
    )
}

impl Assembly {
    fn variable(self, frames: Frame) -> Variable {
        let shape =
            crate::shape![self.width, &self.grid[1..], self.readouts.coils, 1, frames].with_order(Order::ColumnMajor);
        Variable::computed(&self.readouts.path.clone(), shape, &[0, 1, 2, 3], move |block| self.read(block))
    }

    fn read(&self, block: &Block) -> Result<NDArray<Complex32>> {
        let ([nx, ny, nz], coils) = (self.grid, self.readouts.coils);
        let mut kspace =
            NDArray::<Complex32>::zeros(crate::shape![nx, &block.shape[1..]].with_order(Order::ColumnMajor))?;
        let mut counts =
            NDArray::<f32>::zeros(crate::shape![self.grid, 1, &block.shape[4..]].with_order(Order::ColumnMajor))?;
        let place = |line: &Line| {
            let wraps =
                |axis: usize, len: usize| self.lines.iter().all(|other| other.offsets[axis].unsigned_abs() <= len / 2);
            let [y, z] = [(0, ny), (1, nz)].map(|(axis, len)| {
                index(line.offsets[axis], len, 2 * line.offsets[axis] == len as isize && wraps(axis, len))
            });
            Some((counters::number_in(block, line.frame)?, z? * ny + y?))
        };
        let (own, places): (Vec<&Line>, Vec<_>) =
            self.lines.iter().filter_map(|line| Some((line, place(line)?))).unzip();
        let (sums, tallies) = (kspace.host_mut()?.into_slice(), counts.host_mut()?.into_slice());
        let (sums, tallies) = sums.zip(tallies).expect("new arrays have no gaps");
        self.readouts.each_coil(
            &own.iter().map(|line| line.row).collect::<Vec<_>>(),
            &mut |number, coil, samples| {
                let (line, (frame, encode), head) =
                    (own[number], places[number], &self.readouts.heads[own[number].row]);
                let (kept, sums) =
                    (&samples[head.kept()], &mut sums[((frame * coils + coil) * ny * nz + encode) * nx..][..nx]);
                for (sample, offset) in line.span.clone().enumerate() {
                    let Some(x) = index(offset, nx, kept.len() <= nx) else { continue };
                    sums[x] += kept[if head.is_reversed() { kept.len() - 1 - sample } else { sample }];
                    if coil == 0 {
                        tallies[(frame * ny * nz + encode) * nx + x] += 1.0;
                    }
                }
            },
        )?;
        if counts.max(..).item()? > 1.0 {
            kspace.update(|sums| sums / counts.maximum(1.0))?;
        }
        if self.width < nx {
            Fft::inverse(&[0]).centered().apply_in_place(&mut kspace)?;
            kspace = cropped(&kspace, &block.shape)?;
            Fft::forward(&[0]).centered().apply_in_place(&mut kspace)?;
        }
        Ok(kspace)
    }
}
