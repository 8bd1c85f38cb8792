//! Which levels share a dispatch, and the table that describes them to `wavelet_shrink.wgsl`.
//!
//! A *stage* is the levels of one dispatch, all computed straight from one *band*: the image, or the coarse
//! coefficients of the stage before. The *tail* is the last, small levels, which one workgroup does one after another.
//! A *block* is what one thread computes: a pair of a coarse coefficient and its detail along each axis.

use std::ops::Range;

use super::rows::{Row, Rows, width};
use crate::Result;
use crate::device::{Gpu, GpuBuffer};
use crate::ops::wavelet::filters::filters;

/// A level joins those before it while one of its threads then reads no more samples than this.
const MOST_SAMPLES_PER_THREAD: usize = 512;
/// One workgroup may take all further levels of a band this large, and should take those of one this small.
const LARGEST_TAIL: usize = 1 << 14;
const SMALL_TAIL: usize = 1 << 11;
/// The entries of the table that describe one level.
const LEVEL_ENTRIES: usize = 5;

/// A transform along three axes. An image with fewer has axes of length 1 in front.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Problem {
    /// The length of each axis.
    pub lens: [usize; 3],
    /// Which axes each level halves.
    pub levels: Vec<[bool; 3]>,
    pub moments: usize,
}

/// How the levels of one transform are divided among dispatches.
pub(super) struct Plan {
    /// The stages, each with a dispatch on the way down and one on the way up.
    pub stages: Vec<Stage>,
    /// The last levels, which one workgroup takes down and up again.
    pub tail: Option<Stage>,
    /// The coefficients of one image.
    pub scratch_len: usize,
    pub table: std::sync::Arc<GpuBuffer>,
}

/// Consecutive levels that share a dispatch.
pub(super) struct Stage {
    pub levels: Range<usize>,
    /// The lengths of the band that it transforms: the image, or the coarse band of the level before.
    pub lens: [usize; 3],
    /// Where that coarse band starts among the coefficients, or `None` for the image.
    pub band_start: Option<usize>,
    /// The blocks in all its levels.
    pub blocks: usize,
}

/// What becomes of a level's coarse band, as the shader numbers it.
#[derive(Clone, Copy)]
enum Coarse {
    /// The next level of the same stage stands for the band.
    Dropped,
    /// The band is stored as it is, for the next level to read.
    Kept,
    /// The band is the last one, and is thresholded like the details.
    Shrunk,
}

impl Problem {
    /// The number of axes that are transformed.
    pub fn axes(&self) -> usize {
        self.lens.iter().filter(|&&len| len > 1).count()
    }

    /// The matrices of `level` along each axis, given those of the level `before`.
    fn next_level(&self, level: usize, before: &[Rows; 3]) -> [Rows; 3] {
        let filters = filters(self.moments);
        [0, 1, 2].map(|axis| if self.levels[level][axis] { before[axis].halved(&filters) } else { before[axis].kept() })
    }
}

impl Plan {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let level_count = problem.levels.len();
        let table = Table { entries: vec![[0; 4]; LEVEL_ENTRIES * level_count], scratch_len: 0, coarse_start: None };
        let mut planner = Planner { problem, table, level: 0, lens: problem.lens };

        let mut stages = Vec::new();
        let mut tail = None;
        while planner.level < level_count {
            let is_tail = planner.level > 0 && planner.band_len() <= LARGEST_TAIL;
            let stage = planner.next_stage(is_tail);
            if is_tail { tail = Some(stage) } else { stages.push(stage) }
        }
        let table = planner.table;
        Ok(Self { stages, tail, scratch_len: table.scratch_len, table: gpu.table(&table.entries)?.into() })
    }
}

/// Goes through the levels, finest first, and adds each to the table.
struct Planner<'a> {
    problem: &'a Problem,
    table: Table,
    /// The number of the next level.
    level: usize,
    /// The lengths of the coarse band so far.
    lens: [usize; 3],
}

impl Planner<'_> {
    fn band_len(&self) -> usize {
        self.lens.iter().product()
    }

    /// Takes as many of the next levels as suit one stage, or all of them for the tail.
    fn next_stage(&mut self, is_tail: bool) -> Stage {
        let problem = self.problem;
        let mut stage =
            Stage { levels: self.level..self.level, lens: self.lens, band_start: self.table.coarse_start, blocks: 0 };
        let mut rows = problem.next_level(self.level, &self.lens.map(Rows::identity));
        loop {
            self.lens = rows.each_ref().map(|rows| rows.pairs.len());
            stage.blocks += self.band_len();

            let is_last = self.level + 1 == problem.levels.len();
            let next_rows = if is_last { None } else { self.next_in_stage(&rows, is_tail) };
            let coarse = if is_last {
                Coarse::Shrunk
            } else if next_rows.is_some() && !is_tail {
                Coarse::Dropped
            } else {
                Coarse::Kept
            };
            self.table.add_level(self.level, &rows, coarse, 1 << problem.axes());
            self.level += 1;

            let Some(next_rows) = next_rows else { break };
            rows = next_rows;
        }
        stage.levels.end = self.level;
        stage
    }

    /// The matrices of the level after the one that has `rows`, if it belongs in the same stage.
    fn next_in_stage(&self, rows: &[Rows; 3], is_tail: bool) -> Option<[Rows; 3]> {
        if is_tail {
            // Each level of the tail reads the coarse band of the one before it.
            return Some(self.problem.next_level(self.level + 1, &self.lens.map(Rows::identity)));
        }
        let next = self.problem.next_level(self.level + 1, rows);
        let samples_per_thread: usize = next.iter().map(|rows| width(&rows.pairs)).product();
        let joins = self.band_len() > SMALL_TAIL && samples_per_thread <= MOST_SAMPLES_PER_THREAD;
        joins.then_some(next)
    }
}

/// Where a sparse matrix is in the table.
struct MatrixInTable {
    start: usize,
    /// The length of its longest row.
    width: usize,
}

/// The levels' descriptions, and then their matrices.
struct Table {
    entries: Vec<[u32; 4]>,
    /// The coefficients of the levels so far.
    scratch_len: usize,
    /// Where the coarse band of the latest level starts among those.
    coarse_start: Option<usize>,
}

impl Table {
    /// Adds the description of `level`, as the shader's `level_at` reads it, and its matrices.
    ///
    /// `bands` is how many the level has: one for each choice of coarse or detail on each axis.
    fn add_level(&mut self, level: usize, rows: &[Rows; 3], coarse: Coarse, bands: usize) {
        let [x, y, z] = rows.each_ref().map(|rows| rows.pairs.len());
        let mut description = [[0; 4]; LEVEL_ENTRIES];
        description[0] = [x, y, z, self.scratch_len];
        description[1][3] = coarse as usize;
        for (axis, rows) in rows.iter().enumerate() {
            let down = self.add_matrix(&rows.pairs);
            let up = self.add_matrix(&rows.transposed());
            description[1][axis] = down.start;
            description[2][axis] = down.width;
            description[3][axis] = up.start;
            description[4][axis] = up.width;
        }
        let description = description.map(|entry| entry.map(|number| number as u32));
        self.entries[LEVEL_ENTRIES * level..][..LEVEL_ENTRIES].copy_from_slice(&description);
        self.coarse_start = Some(self.scratch_len);
        self.scratch_len += bands * x * y * z;
    }

    /// Appends a sparse matrix. Neighbouring rows lie side by side, and short ones are filled with zeros.
    fn add_matrix(&mut self, rows: &[Row]) -> MatrixInTable {
        let start = self.entries.len();
        let width = width(rows);
        self.entries.resize(start + width * rows.len(), [0; 4]);
        for (number, row) in rows.iter().enumerate() {
            for (place, (&index, &[low, high])) in row.iter().enumerate() {
                let entry = [index as u32, (low as f32).to_bits(), (high as f32).to_bits(), 0];
                self.entries[start + place * rows.len() + number] = entry;
            }
        }
        MatrixInTable { start, width }
    }
}
