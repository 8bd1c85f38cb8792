//! Generates the kernel of one pass: Stockham stages in registers, which exchange their values through shared memory.

use super::butterflies;
use super::recipe::Pass;
use super::table::Table;
use super::tile::{BANKS, Tile};
use crate::ops::wgsl::{COMPLEX, emit, emit_offsets};

/// The body of the pass's kernel, and the table that it reads.
pub(super) fn generate(pass: &Pass) -> (String, Table) {
    let mut writer = Writer { tile: &pass.tile, code: COMPLEX.to_owned(), table: Table::default() };
    writer.constants(pass);
    writer.code.push_str(include_str!("../../../../shaders/fft.wgsl"));
    writer.locate(pass);
    let mut radices = pass.tile.radices.clone();
    radices.dedup();
    writer.code.extend(radices.into_iter().map(butterflies::function));
    writer.run(pass);
    (writer.code, writer.table)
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

fn stages(pass: &Pass) -> Vec<Stage> {
    let mut transforms = vec![pass.tile.radices.clone()];
    if pass.filters && pass.is_last() {
        transforms.push(pass.tile.radices.iter().rev().copied().collect());
    }
    let mut stages: Vec<Stage> = Vec::new();
    for (index, radices) in transforms.iter().enumerate() {
        let mut span = 1;
        for &radix in radices {
            let to = match (span * radix == pass.tile.len, index + 1 == transforms.len()) {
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
    code: String,
    table: Table,
}

impl Writer<'_> {
    fn constants(&mut self, pass: &Pass) {
        let (tile, table) = (self.tile, &mut self.table);
        let fine_count = pass.total.isqrt().next_power_of_two();
        let is_twiddled = pass.span > 1;
        let has_chirp = pass.is_convolution() && (pass.is_first() || pass.is_last());
        let numbers = [
            ("LEN", pass.len),
            ("TOTAL", pass.total),
            ("SPAN", pass.span),
            ("TILE_LEN", tile.len),
            ("TILE_SLOTS", if tile.radices.len() > 1 { tile.lines * tile.pitch } else { 1 }),
            ("PITCH", tile.pitch),
            ("BANKS", BANKS),
            ("SOURCE_STEP", pass.steps[0] as usize),
            ("TARGET_STEP", pass.steps[1] as usize),
            ("FINE_COUNT", fine_count),
            ("FINE_ROOTS", if is_twiddled { table.roots(pass.total, 1, fine_count) } else { 0 }),
            (
                "COARSE_ROOTS",
                if is_twiddled { table.roots(pass.total, fine_count, pass.total.div_ceil(fine_count)) } else { 0 },
            ),
            ("CHIRP", if has_chirp { table.chirp(pass.len) } else { 0 }),
            ("FILTER", if pass.filters { table.filter(pass.len, pass.total) } else { 0 }),
        ];
        for (name, value) in numbers {
            emit!(self.code, "const {name} = {}u;", value as u32);
        }
        let flags = [
            ("IS_FIRST", pass.is_first()),
            ("IS_LAST", pass.is_last()),
            ("IS_CONVOLUTION", pass.is_convolution()),
            ("FILTERS", pass.filters),
            ("PADDED", tile.padded),
        ];
        for (name, value) in flags {
            emit!(self.code, "const {name} = {value};");
        }
    }

    fn locate(&mut self, pass: &Pass) {
        emit!(self.code, "fn locate(wanted: u32) -> Part {{\nlet index = min(wanted, params.parts - 1u);");
        let offsets = emit_offsets(&mut self.code, &pass.parts, 3, "index");
        let (source, target, number) = (&offsets[0], &offsets[1], &offsets[2]);
        let fields = format!("params.source_offset + {source}, params.target_offset + {target}, {number}");
        emit!(self.code, "return Part({fields}, wanted == index);\n}}");
    }

    fn run(&mut self, pass: &Pass) {
        let Tile { lines, threads_per_line, .. } = self.tile;
        emit!(self.code, "fn run(group: u32, thread: u32) {{\nif group * {lines}u >= params.parts {{ return; }}");
        // Shared memory lets the last stage assign threads differently from the first, so both sides are coalesced.
        for (side, side_by_side) in ["in", "out"].into_iter().zip(pass.side_by_side) {
            let (line, lane) = match side_by_side {
                true => (format!("% {lines}u"), format!("/ {lines}u")),
                false => (format!("/ {threads_per_line}u"), format!("% {threads_per_line}u")),
            };
            emit!(self.code, "let line_{side} = thread {line};\nlet lane_{side} = thread {lane};");
        }
        for stage in stages(pass) {
            let side = if stage.to == Link::Global && stage.from == Link::Shared { "out" } else { "in" };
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
                        Link::Shared => format!("tile[slot(line_{side}, {i})]"),
                        Link::Registers => format!("filtered({i}, y{}_{round}[{j}])", number - 1),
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
                    Link::Global => emit!(self.code, "put(part_{side}, {i}, {value});"),
                    _ => emit!(self.code, "tile[slot(line_{side}, {i})] = {value};"),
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
