//! Which levels share a dispatch, and the table that describes them to `wavelet_shrink.wgsl`.

use std::ops::Range;

use super::rows::{Row, Rows, width};
use crate::Result;
use crate::device::{Gpu, GpuBuffer};
use crate::ops::wavelet::filters;

/// A level joins those before it while one of its threads then reads no more samples than this.
const MOST_SAMPLES_PER_THREAD: usize = 512;
/// One workgroup may take all further levels of a band this large, and should take those of one this small.
const LARGEST_TAIL: usize = 1 << 14;
const SMALL_TAIL: usize = 1 << 11;
/// The entries of the table that describe one level.
const LEVEL_ENTRIES: usize = 5;

/// Missing axes come first, and have length 1.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub lens: [usize; 3],
    /// For each level, which axes it halves.
    pub levels: Vec<[bool; 3]>,
    pub moments: usize,
}

pub(super) struct Plan {
    /// Each has a dispatch on the way down and one on the way up.
    pub stages: Vec<Stage>,
    /// The last levels, which one workgroup takes down and up again.
    pub tail: Option<Stage>,
    /// The coefficients of one image.
    pub scratch_len: usize,
    pub table: std::sync::Arc<GpuBuffer>,
}

pub(super) struct Stage {
    pub levels: Range<usize>,
    /// Of the band that it transforms: the image, or the coarse band of the level before.
    pub lens: [usize; 3],
    /// Where that coarse band starts among the coefficients.
    pub band_start: Option<usize>,
    /// The pairs, or squares or cubes of them, in all its levels.
    pub blocks: usize,
}

/// What becomes of a level's coarse band, as the shader numbers it.
#[derive(Clone, Copy)]
enum Coarse {
    /// The next level of the same stage stands for it.
    Dropped,
    Kept,
    Shrunk,
}

impl Problem {
    pub fn axes(&self) -> usize {
        self.lens.iter().filter(|&&len| len > 1).count()
    }

    fn next_level(&self, level: usize, before: &[Rows; 3]) -> [Rows; 3] {
        let filters = filters(self.moments);
        [0, 1, 2].map(|axis| if self.levels[level][axis] { before[axis].halved(&filters) } else { before[axis].kept() })
    }
}

impl Plan {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let level_count = problem.levels.len();
        let mut table =
            Table { entries: vec![[0; 4]; LEVEL_ENTRIES * level_count], scratch_len: 0, coarse_start: None };
        let mut stages = Vec::new();
        let mut tail = None;
        let mut lens = problem.lens;
        let mut level = 0;
        while level < level_count {
            let is_tail = level > 0 && lens.iter().product::<usize>() <= LARGEST_TAIL;
            let mut stage = Stage { levels: level..level, lens, band_start: table.coarse_start, blocks: 0 };
            let mut rows = problem.next_level(level, &lens.map(Rows::identity));
            loop {
                lens = rows.each_ref().map(|rows| rows.pairs.len());
                stage.blocks += lens.iter().product::<usize>();
                let (coarse, next) = if level + 1 == level_count {
                    (Coarse::Shrunk, None)
                } else if is_tail {
                    (Coarse::Kept, Some(problem.next_level(level + 1, &lens.map(Rows::identity))))
                } else {
                    joined(lens, problem.next_level(level + 1, &rows))
                };
                table.add_level(level, &rows, coarse, 1 << problem.axes());
                level += 1;
                match next {
                    Some(next) => rows = next,
                    None => break,
                }
            }
            stage.levels.end = level;
            if is_tail { tail = Some(stage) } else { stages.push(stage) }
        }
        Ok(Self { stages, tail, scratch_len: table.scratch_len, table: gpu.table(&table.entries)?.into() })
    }
}

/// Whether the `next` level joins the stage whose coarse band has `lens`.
fn joined(lens: [usize; 3], next: [Rows; 3]) -> (Coarse, Option<[Rows; 3]>) {
    let samples_per_thread: usize = next.iter().map(|rows| width(&rows.pairs)).product();
    if lens.iter().product::<usize>() > SMALL_TAIL && samples_per_thread <= MOST_SAMPLES_PER_THREAD {
        (Coarse::Dropped, Some(next))
    } else {
        (Coarse::Kept, None)
    }
}

/// The levels' descriptions, and then their matrices.
struct Table {
    entries: Vec<[u32; 4]>,
    scratch_len: usize,
    /// Of the latest level.
    coarse_start: Option<usize>,
}

impl Table {
    /// `bands` is how many the level has: one for each choice of coarse or detail on each axis.
    fn add_level(&mut self, level: usize, rows: &[Rows; 3], coarse: Coarse, bands: usize) {
        let [x, y, z] = rows.each_ref().map(|rows| rows.pairs.len());
        let mut description = [[0; 4]; LEVEL_ENTRIES];
        description[0] = [x, y, z, self.scratch_len];
        description[1][3] = coarse as usize;
        for (axis, rows) in rows.iter().enumerate() {
            (description[1][axis], description[2][axis]) = self.add_matrix(&rows.pairs);
            (description[3][axis], description[4][axis]) = self.add_matrix(&rows.transposed());
        }
        let description = description.map(|entry| entry.map(|number| number as u32));
        self.entries[LEVEL_ENTRIES * level..][..LEVEL_ENTRIES].copy_from_slice(&description);
        self.coarse_start = Some(self.scratch_len);
        self.scratch_len += bands * x * y * z;
    }

    /// Returns where it starts, and its width. Neighbouring rows lie side by side, and short ones are filled with zeros.
    fn add_matrix(&mut self, rows: &[Row]) -> (usize, usize) {
        let start = self.entries.len();
        let width = width(rows);
        self.entries.resize(start + width * rows.len(), [0; 4]);
        for (number, row) in rows.iter().enumerate() {
            for (place, (&index, &[low, high])) in row.iter().enumerate() {
                let entry = [index as u32, (low as f32).to_bits(), (high as f32).to_bits(), 0];
                self.entries[start + place * rows.len() + number] = entry;
            }
        }
        (start, width)
    }
}
