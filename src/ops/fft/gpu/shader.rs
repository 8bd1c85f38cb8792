//! Generates the kernel of one pass of an FFT.

use super::recipe::Pass;
use super::stages::Stages;
use super::table::Table;
use super::tile::Tile;
use crate::ops::wgsl::{COMPLEX, emit, emit_offsets};

/// The body of the pass's kernel, and the table that it reads.
pub(super) fn generate(pass: &Pass) -> (String, Table) {
    let mut writer = Writer { tile: &pass.tile, code: COMPLEX.to_owned(), table: Table::default() };
    writer.constants(pass);
    writer.code.push_str(include_str!("../../../../shaders/fft.wgsl"));
    writer.locate(pass);
    let stages =
        Stages { tile: &pass.tile, side_by_side: pass.side_by_side, is_round_trip: pass.filters && pass.is_last() };
    stages.emit(&mut writer.code, &mut writer.table);
    (writer.code, writer.table)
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
}
