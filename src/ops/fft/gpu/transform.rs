//! Generates the WGSL function that transforms a tile, by writing out each of its Stockham stages.
//!
//! In that code a thread has a `line` of the tile, and a `lane`, which is its number among the threads of that line. It
//! does one butterfly in each *round* of a stage.

use super::banks::Slots;
use super::butterflies;
use super::stages::{Link, Stage, Stages};
use super::table::Table;
use super::tile::Tile;
use crate::ops::wgsl::emit;

/// Writes `transform(group, thread)` and all that it needs, but for the kernel's own `locate`, `fetch`, `filtered` and
/// `put`.
///
/// The last argument of `put` is a literal below the constant `HELD`, and is different for each result of a thread. The
/// twiddles are added to `table`.
pub(super) fn emit_transform(code: &mut String, table: &mut Table, stages: &Stages) {
    let mut writer = Writer { tile: stages.tile, code, table };
    writer.shared_memory(stages);
    writer.butterfly_functions(stages);
    writer.transform(stages);
}

/// Appends the WGSL of a tile's stages to `code`, and their constants to `table`.
struct Writer<'a> {
    tile: &'a Tile,
    code: &'a mut String,
    table: &'a mut Table,
}

impl Writer<'_> {
    /// Declares the tile, and a function `slot{stage}` for the arrangement that each stage writes it in.
    fn shared_memory(&mut self, stages: &Stages) {
        let lines = self.tile.lines;
        let mut slots = 1;
        for exchange in stages.exchanges() {
            let best = Slots::best(self.tile, &exchange);
            emit!(
                self.code,
                "fn slot{}(line: u32, i: u32) -> u32 {{ return {}; }}",
                exchange.writer,
                best.expression()
            );
            slots = slots.max(lines * best.pitch);
        }
        emit!(self.code, "const LINES = {lines}u;\nvar<workgroup> tile: array<vec2<f32>, {slots}>;");
    }

    /// Defines `HELD`, the number of results that a thread ends with, and a function `dft{radix}` for each radix.
    fn butterfly_functions(&mut self, stages: &Stages) {
        let mut radices = self.tile.radices.clone();
        let last_radix = if stages.is_round_trip { radices[0] } else { radices[radices.len() - 1] };
        emit!(self.code, "const HELD = {}u;", self.tile.rounds(last_radix) * last_radix);
        radices.dedup();
        for radix in radices {
            self.code.push_str(&butterflies::function(radix));
        }
    }

    /// Writes the function `transform` itself.
    fn transform(&mut self, stages: &Stages) {
        let Tile { lines, threads_per_line, .. } = self.tile;
        emit!(self.code, "fn transform(group: u32, thread: u32) {{");
        // Shared memory lets the last stage assign threads differently from the first, so both sides are coalesced.
        for (side, side_by_side) in ["in", "out"].into_iter().zip(stages.side_by_side) {
            if side_by_side {
                emit!(self.code, "let line_{side} = thread % {lines}u;");
                emit!(self.code, "let lane_{side} = thread / {lines}u;");
            } else {
                emit!(self.code, "let line_{side} = thread / {threads_per_line}u;");
                emit!(self.code, "let lane_{side} = thread % {threads_per_line}u;");
            }
        }

        for stage in stages.sequence() {
            let side = if stage.is_arranged_for_storing() { "out" } else { "in" };
            if stage.from == Link::Global || stage.is_arranged_for_storing() {
                emit!(self.code, "let part_{side} = locate(group * {lines}u + line_{side});");
            }
            self.butterflies(&stage, side);
            self.store_results(&stage, side);
        }
        emit!(self.code, "}}");
    }

    /// Defines `b{stage}_{round}`, a butterfly's number, and `y{stage}_{round}`, its results.
    fn butterflies(&mut self, stage: &Stage, side: &str) {
        let Stage { number, radix, span, .. } = *stage;
        // The twiddles of a transform's first stage are all 1.
        let is_twiddled = span > 1;
        let twiddles_start = self.table.twiddles(radix, if is_twiddled { span } else { 0 });
        for round in 0..self.tile.rounds(radix) {
            let butterfly = format!("b{number}_{round}");
            let wanted = format!("lane_{side} + {}u", round * self.tile.threads_per_line);
            if self.has_idle_threads(radix, round) {
                // A thread without work repeats the last butterfly, and keeps the results to itself.
                emit!(self.code, "let {butterfly} = min({wanted}, {}u);", self.tile.len / radix - 1);
            } else {
                emit!(self.code, "let {butterfly} = {wanted};");
            }

            let mut inputs = Vec::new();
            for j in 0..radix {
                let mut value = self.input(stage, side, round, j);
                if is_twiddled && j > 0 {
                    let first_twiddle = twiddles_start + (j - 1) * span;
                    value = format!("c_mul({value}, load_table({first_twiddle}u + {butterfly} % {span}u))");
                }
                inputs.push(value);
            }
            let inputs = inputs.join(",\n");
            emit!(self.code, "let y{number}_{round} = dft{radix}(array<vec2<f32>, {radix}>(\n{inputs}));");
        }
    }

    /// The expression for input `j` of a thread's butterfly in `round`, before its twiddle.
    fn input(&self, stage: &Stage, side: &str, round: usize, j: usize) -> String {
        let number = stage.number;
        let i = format!("b{number}_{round} + {}u", j * (self.tile.len / stage.radix));
        match stage.from {
            Link::Global => format!("fetch(part_in, {i})"),
            Link::Shared => format!("tile[slot{}(line_{side}, {i})]", number - 1),
            Link::Registers => format!("filtered(part_in, {i}, y{}_{round}[{j}])", number - 1),
        }
    }

    /// Writes the results of `stage` to shared memory or to the target, with the barriers that this takes.
    fn store_results(&mut self, stage: &Stage, side: &str) {
        if stage.to == Link::Registers {
            return;
        }
        // Other threads may still be reading the slots that are about to be overwritten.
        if stage.to == Link::Shared && stage.from != Link::Global {
            emit!(self.code, "workgroupBarrier();");
        }
        for round in 0..self.tile.rounds(stage.radix) {
            self.store_round(stage, side, round);
        }
        if stage.to == Link::Shared {
            emit!(self.code, "workgroupBarrier();");
        }
    }

    /// Writes the results of one butterfly of each thread that has one.
    fn store_round(&mut self, stage: &Stage, side: &str, round: usize) {
        let Stage { number, radix, span, .. } = *stage;
        let left = self.tile.len / radix - round * self.tile.threads_per_line;
        let has_work =
            if self.has_idle_threads(radix, round) { format!("lane_{side} < {left}u") } else { "true".into() };
        let is_real = if stage.to == Link::Global { format!(" && part_{side}.is_real") } else { String::new() };
        let butterfly = format!("b{number}_{round}");

        emit!(self.code, "if {has_work}{is_real} {{");
        emit!(self.code, "let first = {butterfly} / {span}u * {}u + {butterfly} % {span}u;", span * radix);
        for k in 0..radix {
            let i = format!("first + {}u", k * span);
            let value = format!("y{number}_{round}[{k}]");
            if stage.to == Link::Global {
                emit!(self.code, "put(part_{side}, {i}, {value}, {}u);", round * radix + k);
            } else {
                emit!(self.code, "tile[slot{number}(line_{side}, {i})] = {value};");
            }
        }
        emit!(self.code, "}}");
    }

    /// Whether a line has fewer butterflies left in `round` than it has threads.
    fn has_idle_threads(&self, radix: usize, round: usize) -> bool {
        (round + 1) * self.tile.threads_per_line > self.tile.len / radix
    }
}
