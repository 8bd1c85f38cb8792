//! Generates the transform of a tile: Stockham stages in registers, which exchange their values through shared memory.

use super::banks::{self, Access, Exchange, Slots};
use super::butterflies;
use super::table::Table;
use super::tile::Tile;
use crate::ops::wgsl::emit;

/// The function `transform(group, thread)`, which calls the kernel's own `locate`, `fetch`, `filtered` and `put`.
///
/// The last argument of `put` is a literal below the constant `HELD`, and is different for each result of a thread.
pub(super) struct Stages<'a> {
    pub tile: &'a Tile,
    /// For loading and for storing: whether neighbouring threads take neighbouring lines.
    pub side_by_side: [bool; 2],
    /// Whether the results go through `filtered` and are transformed again.
    pub is_round_trip: bool,
}

impl Stages<'_> {
    pub fn emit(&self, code: &mut String, table: &mut Table) {
        let Tile { lines, radices, .. } = self.tile;
        let mut slots = 1;
        for (writer, exchange) in self.exchanges() {
            let best = Slots::best(self.tile, &exchange);
            emit!(code, "fn slot{writer}(line: u32, i: u32) -> u32 {{ return {}; }}", best.expression());
            slots = slots.max(lines * best.pitch);
        }
        emit!(code, "const LINES = {lines}u;\nvar<workgroup> tile: array<vec2<f32>, {slots}>;");

        let last_radix = if self.is_round_trip { radices[0] } else { radices[radices.len() - 1] };
        emit!(code, "const HELD = {}u;", self.tile.rounds(last_radix) * last_radix);
        let mut radices = radices.clone();
        radices.dedup();
        code.extend(radices.into_iter().map(butterflies::function));
        Writer { tile: self.tile, code, table }.transform(self);
    }

    /// Each with the number of the stage that writes it.
    fn exchanges(&self) -> Vec<(usize, Exchange)> {
        let mut exchanges = Vec::new();
        for pair in sequence(self.tile, self.is_round_trip).windows(2).filter(|pair| pair[0].to == Link::Shared) {
            let Stage { number, radix, span, .. } = pair[0];
            let written = |butterfly, value| butterfly / span * span * radix + butterfly % span + value * span;
            let read = |butterfly, value| butterfly + value * (self.tile.len / pair[1].radix);
            let mut accesses = self.accesses(&pair[0], written);
            accesses.extend(self.accesses(&pair[1], read));
            exchanges.push((number, Exchange { span, radix, accesses }));
        }
        exchanges
    }

    /// The accesses of `stage` to `element(butterfly, value)`, for the first three values, which stand for the rest.
    fn accesses(&self, stage: &Stage, element: impl Fn(usize, usize) -> usize) -> Vec<Access> {
        let side_by_side = self.side_by_side[usize::from(stage.is_arranged_for_storing())];
        let mut accesses = Vec::new();
        for round in 0..self.tile.rounds(stage.radix) {
            for value in 0..stage.radix.min(3) {
                let of_value = |butterfly| element(butterfly, value);
                accesses.push(banks::access(self.tile, side_by_side, stage.radix, round, of_value));
            }
        }
        accesses
    }
}

/// Where a stage's values come from or go to.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Global,
    Shared,
    /// Between the two transforms of a convolution. The second takes the radices in reverse, so each thread already
    /// holds the values that it needs.
    Registers,
}

struct Stage {
    number: usize,
    radix: usize,
    /// The product of the radices before this one in its transform.
    span: usize,
    from: Link,
    to: Link,
}

impl Stage {
    fn is_arranged_for_storing(&self) -> bool {
        self.to == Link::Global && self.from == Link::Shared
    }
}

fn sequence(tile: &Tile, is_round_trip: bool) -> Vec<Stage> {
    let mut transforms = vec![tile.radices.clone()];
    if is_round_trip {
        transforms.push(tile.radices.iter().rev().copied().collect());
    }
    let mut stages: Vec<Stage> = Vec::new();
    for (index, radices) in transforms.iter().enumerate() {
        let mut span = 1;
        for &radix in radices {
            let to = match (span * radix == tile.len, index + 1 == transforms.len()) {
                (false, _) => Link::Shared,
                (true, false) => Link::Registers,
                (true, true) => Link::Global,
            };
            let from = stages.last().map_or(Link::Global, |before| before.to);
            stages.push(Stage { number: stages.len(), radix, span, from, to });
            span *= radix;
        }
    }
    stages
}

struct Writer<'a> {
    tile: &'a Tile,
    code: &'a mut String,
    table: &'a mut Table,
}

impl Writer<'_> {
    fn transform(&mut self, stages: &Stages) {
        let Tile { lines, threads_per_line, .. } = self.tile;
        emit!(self.code, "fn transform(group: u32, thread: u32) {{");
        // Shared memory lets the last stage assign threads differently from the first, so both sides are coalesced.
        for (side, side_by_side) in ["in", "out"].into_iter().zip(stages.side_by_side) {
            let (line, lane) = match side_by_side {
                true => (format!("% {lines}u"), format!("/ {lines}u")),
                false => (format!("/ {threads_per_line}u"), format!("% {threads_per_line}u")),
            };
            emit!(self.code, "let line_{side} = thread {line};\nlet lane_{side} = thread {lane};");
        }
        for stage in sequence(self.tile, stages.is_round_trip) {
            let side = if stage.is_arranged_for_storing() { "out" } else { "in" };
            if stage.from == Link::Global || side == "out" {
                emit!(self.code, "let part_{side} = locate(group * {lines}u + line_{side});");
            }
            self.butterflies(&stage, side);
            self.results(&stage, side);
        }
        emit!(self.code, "}}");
    }

    /// Defines `b{stage}_{round}`, a butterfly's number, and `y{stage}_{round}`, its results.
    fn butterflies(&mut self, stage: &Stage, side: &str) {
        let Stage { number, radix, span, .. } = *stage;
        let count = self.tile.len / radix;
        let twiddles = self.table.twiddles(radix, if span > 1 { span } else { 0 });
        for round in 0..self.tile.rounds(radix) {
            let butterfly = format!("b{number}_{round}");
            // A thread without work in the last round repeats the last butterfly, and keeps the results to itself.
            let wanted = format!("lane_{side} + {}u", round * self.tile.threads_per_line);
            let inside = if self.is_partial(radix, round) { format!("min({wanted}, {}u)", count - 1) } else { wanted };
            emit!(self.code, "let {butterfly} = {inside};");
            let inputs: Vec<String> = (0..radix)
                .map(|j| {
                    let i = format!("{butterfly} + {}u", j * count);
                    let value = match stage.from {
                        Link::Global => format!("fetch(part_in, {i})"),
                        Link::Shared => format!("tile[slot{}(line_{side}, {i})]", number - 1),
                        Link::Registers => format!("filtered(part_in, {i}, y{}_{round}[{j}])", number - 1),
                    };
                    match j {
                        1.. if span > 1 => {
                            format!(
                                "c_mul({value}, load_table({}u + {butterfly} % {span}u))",
                                twiddles + (j - 1) * span
                            )
                        }
                        _ => value,
                    }
                })
                .collect();
            emit!(
                self.code,
                "let y{number}_{round} = dft{radix}(array<vec2<f32>, {radix}>(\n{}));",
                inputs.join(",\n")
            );
        }
    }

    fn results(&mut self, stage: &Stage, side: &str) {
        let Stage { number, radix, span, .. } = *stage;
        if stage.to == Link::Registers {
            return;
        }
        if stage.to == Link::Shared && stage.from != Link::Global {
            emit!(self.code, "workgroupBarrier();");
        }
        for round in 0..self.tile.rounds(radix) {
            let left = self.tile.len / radix - round * self.tile.threads_per_line;
            let has_work = if self.is_partial(radix, round) { format!("lane_{side} < {left}u") } else { "true".into() };
            let is_real = if stage.to == Link::Global { format!(" && part_{side}.is_real") } else { String::new() };
            let butterfly = format!("b{number}_{round}");
            emit!(self.code, "if {has_work}{is_real} {{");
            emit!(self.code, "let first = {butterfly} / {span}u * {}u + {butterfly} % {span}u;", span * radix);
            for k in 0..radix {
                let (i, value) = (format!("first + {}u", k * span), format!("y{number}_{round}[{k}]"));
                match stage.to {
                    Link::Global => emit!(self.code, "put(part_{side}, {i}, {value}, {}u);", round * radix + k),
                    _ => emit!(self.code, "tile[slot{number}(line_{side}, {i})] = {value};"),
                }
            }
            emit!(self.code, "}}");
        }
        if stage.to == Link::Shared {
            emit!(self.code, "workgroupBarrier();");
        }
    }

    fn is_partial(&self, radix: usize, round: usize) -> bool {
        (round + 1) * self.tile.threads_per_line > self.tile.len / radix
    }
}

#[cfg(test)]
mod tests {
    use super::super::tile::BANKS;
    use super::*;
    use crate::device::Limits;

    #[test]
    fn the_usual_lengths_of_mri_have_few_conflicts_between_banks() {
        let limits = Limits::of(&wgpu::Limits { max_compute_workgroup_storage_size: 32 << 10, ..Default::default() });
        for len in [256, 320, 368] {
            for side_by_side in [false, true] {
                let tile = Tile::new(len, side_by_side, &limits).unwrap();
                let stages = Stages { tile: &tile, side_by_side: [side_by_side; 2], is_round_trip: false };
                let mut turns = 0;
                let mut fewest = 0;
                for (_, exchange) in stages.exchanges() {
                    let half_warps = exchange.accesses.iter().flat_map(|access| access.chunks(BANKS));
                    fewest += half_warps.filter(|threads| threads.iter().any(Option::is_some)).count();
                    turns += Slots::best(&tile, &exchange).turns(&exchange.accesses);
                }
                let factor = turns as f64 / fewest as f64;
                assert!(factor <= 1.25, "length {len}, side by side {side_by_side}: {factor}");
            }
        }
    }
}
