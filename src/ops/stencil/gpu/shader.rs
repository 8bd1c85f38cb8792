//! Generates the WGSL of one stage of a stencil.
//!
//! A thread computes a *strip* of results, from one *block* of the window after another. For each block it first reads all the values
//! that the strip needs, so that those reads are under way together, and then goes through the block's *taps*. A *side* is an axis.

use super::recipe::{Combination, SideCode, StencilKernel};
use crate::ops::border::BORDER_WGSL;
use crate::ops::kernel_builder::Recipe;
use crate::ops::stencil::network::median_network;
use crate::ops::stencil::stage::ZeroWeights;
use crate::ops::wgsl::emit;

impl Recipe for StencilKernel {
    fn label(&self) -> &'static str {
        "stencil"
    }

    fn wgsl(&self) -> String {
        let mut code = [BORDER_WGSL, include_str!("../../../../shaders/stencil.wgsl")].concat();
        emit!(code, "fn visit(index: u32) {{");
        if self.is_conditional {
            emit!(code, "if load_unless(params.unless_start) != 0u {{ return; }}");
        }
        self.emit_start(&mut code);

        if self.combination == Combination::Bisection {
            emit!(code, "for (var bit = 0x80000000u; bit != 0u; bit >>= 1u) {{");
            emit!(code, "let trial = result0 | bit;\nvar count_below = 0u;");
            self.emit_window(&mut code);
            emit!(code, "result0 = select(result0, trial, count_below <= params.half_of_taps);\n}}");
        } else {
            self.emit_window(&mut code);
        }

        self.emit_stores(&mut code);
        code + "}\n"
    }
}

impl StencilKernel {
    /// The side that the strip lies along, or any if the strip is one result.
    fn strip_side(&self) -> usize {
        self.sides.iter().position(|side| side.strip > 1).unwrap_or(0)
    }

    fn strip(&self) -> usize {
        self.sides[self.strip_side()].strip
    }

    fn has_keys(&self) -> bool {
        !matches!(self.combination, Combination::Copy | Combination::Sum { .. })
    }

    fn has_blocks(&self) -> bool {
        self.sides.iter().any(|side| side.has_blocks)
    }

    /// Defines the constant, the index `at{side}` of the strip's first result along each side, and each `result{number}`.
    fn emit_start(&self, code: &mut String) {
        let bits = match self.element {
            "vec2<f32>" => "vec2(params.constant_low, params.constant_high)",
            _ => "params.constant_low",
        };
        emit!(code, "let outside = bitcast<{}>({bits});", self.element);

        emit!(code, "var rest = index;");
        for (number, SideCode { threads, strip, .. }) in self.sides.iter().enumerate() {
            if number + 1 == self.sides.len() {
                emit!(code, "let at{number} = rest * {strip}u;");
            } else {
                emit!(code, "let at{number} = rest % {threads} * {strip}u;\nrest /= {threads};");
            }
        }

        let result_type = if self.has_keys() { "u32" } else { self.element };
        for number in 0..self.strip() {
            emit!(code, "var result{number} = {result_type}();");
        }
    }

    /// Goes through the launch's blocks, with `first{side}` as the first tap of each along that side.
    fn emit_window(&self, code: &mut String) {
        if self.has_blocks() {
            emit!(code, "for (var block = params.first_block; block < params.end_block; block++) {{\nrest = block;");
        }
        for (number, SideCode { has_blocks, blocks, block, .. }) in self.sides.iter().enumerate() {
            if *has_blocks {
                emit!(code, "let first{number} = rest % {blocks} * {block}u;\nrest /= {blocks};");
            } else {
                emit!(code, "let first{number} = 0u;");
            }
        }

        self.emit_places(code);
        self.emit_reads(code);
        match self.combination {
            Combination::Network => self.emit_network(code),
            _ => self.emit_taps(code),
        }
        if self.has_blocks() {
            emit!(code, "}}");
        }
    }

    /// Defines `offset{side}_{place}` for each place that is read along each side, and for a constant border `is_inside{side}_{place}`.
    fn emit_places(&self, code: &mut String) {
        for (number, side) in self.sides.iter().enumerate() {
            let SideCode { before, input_len, input_stride, .. } = side;
            for place in 0..side.reads() {
                let shifted = format!("at{number} + first{number} + {place}u");
                let index = if side.is_batch {
                    // The last strip may reach beyond the end.
                    format!("min({shifted}, {input_len} - 1u)")
                } else if self.has_constant_border {
                    emit!(code, "let is_inside{number}_{place} = ({shifted} - {before}) < {input_len};");
                    format!("min({shifted} - {before}, {input_len} - 1u)")
                } else {
                    format!("source_index({shifted}, {before}, {input_len})")
                };
                emit!(code, "let offset{number}_{place} = {index} * {input_stride};");
            }
        }
    }

    /// Defines a value for each combination of places, by the name that [`value_name`] gives it.
    fn emit_reads(&self, code: &mut String) {
        for places in all_indices(self.sides.iter().map(SideCode::reads)) {
            let mut position = "params.input_start".to_owned();
            let mut is_inside = "true".to_owned();
            for (number, place) in places.iter().enumerate() {
                position += &format!(" + offset{number}_{place}");
                if !self.sides[number].is_batch {
                    is_inside += &format!(" & is_inside{number}_{place}");
                }
            }

            let mut value = format!("load_input({position})");
            if self.has_constant_border {
                value = format!("select(outside, {value}, {is_inside})");
            }
            if self.has_keys() {
                value = format!("to_key(bitcast<u32>({value}))");
            }
            emit!(code, "var {} = {value};", value_name(&places));
        }
    }

    /// Brings each tap of the block into each result.
    fn emit_taps(&self, code: &mut String) {
        // A sum is added up for each block first, so that its rounding error grows slowly.
        let is_sum = matches!(self.combination, Combination::Sum { .. });
        let partial_sums = if is_sum { self.strip() } else { 0 };
        for number in 0..partial_sums {
            emit!(code, "var sum{number} = {}();", self.element);
        }

        for tap in all_indices(self.sides.iter().map(|side| side.block)) {
            emit!(code, "{{");
            self.emit_tap_condition(code, &tap);
            emit!(code, "if counts {{");
            let mut places = tap;
            for number in 0..self.strip() {
                emit!(code, "{}", self.update(number, &value_name(&places)));
                places[self.strip_side()] += 1;
            }
            emit!(code, "}}\n}}");
        }

        for number in 0..partial_sums {
            emit!(code, "result{number} += sum{number};");
        }
    }

    /// Defines whether one `tap` of the block `counts`, and in a sum its `weight`.
    fn emit_tap_condition(&self, code: &mut String, tap: &[usize]) {
        let mut is_in_window = "true".to_owned();
        let mut weight_offset = "0u".to_owned();
        for (number, side) in self.sides.iter().enumerate() {
            let place = format!("(first{number} + {}u)", tap[number]);
            if side.has_blocks {
                is_in_window += &format!(" & ({place} < {})", side.size);
            }
            weight_offset += &format!(" + {place} * {}", side.weight_stride);
        }
        emit!(code, "var counts = {is_in_window};");

        if let Combination::Sum { zeros, .. } = self.combination {
            emit!(code, "let weight = load_weights(params.weights_start + select(0u, {weight_offset}, counts));");
            if zeros == ZeroWeights::Skipped {
                emit!(code, "counts &= is_not_zero(vec2(weight));");
            }
        }
    }

    /// The statement that brings `value` into the result with this `number`.
    fn update(&self, number: usize, value: &str) -> String {
        match self.combination {
            Combination::Sum { is_complex: true, .. } => format!("sum{number} += c_mul(weight, {value});"),
            Combination::Sum { is_complex: false, .. } => format!("sum{number} += weight * {value};"),
            Combination::Greatest => format!("result{number} = max(result{number}, {value});"),
            Combination::Bisection => format!("count_below += u32({value} < trial);"),
            Combination::Copy | Combination::Network => format!("result{number} = {value};"),
        }
    }

    fn emit_network(&self, code: &mut String) {
        let names: Vec<String> =
            all_indices(self.sides.iter().map(SideCode::reads)).iter().map(|places| value_name(places)).collect();
        for places in median_network(names.len()) {
            let [low, high] = places.map(|place| &names[place]);
            emit!(code, "{{ let lesser = min({low}, {high}); {high} = max({low}, {high}); {low} = lesser; }}");
        }
        emit!(code, "{}", self.update(0, &names[names.len() / 2]));
    }

    /// Stores the results that are inside the output, together with what earlier launches have left there.
    fn emit_stores(&self, code: &mut String) {
        let mut position = "params.output_start".to_owned();
        for (number, side) in self.sides.iter().enumerate() {
            position += &format!(" + at{number} * {}", side.output_stride);
        }

        let strip_side = self.strip_side();
        let SideCode { output_len, output_stride, .. } = &self.sides[strip_side];
        for number in 0..self.strip() {
            let result = format!("result{number}");
            emit!(code, "if at{strip_side} + {number}u < {output_len} {{");
            emit!(code, "let position = {position} + {number}u * {output_stride};");
            if self.has_blocks() {
                let merged = if self.has_keys() {
                    format!("max({result}, to_key(bitcast<u32>(load_output(position))))")
                } else {
                    format!("{result} + load_output(position)")
                };
                emit!(code, "if params.first_block != 0u {{ {result} = {merged}; }}");
            }
            let element =
                if self.has_keys() { format!("bitcast<{}>(from_key({result}))", self.element) } else { result };
            emit!(code, "store_output(position, {element});\n}}");
        }
    }
}

/// The name of the value that is read at one place along each side.
fn value_name(places: &[usize]) -> String {
    let mut name = "value".to_owned();
    for place in places {
        name += &format!("_{place}");
    }
    name
}

/// Every index of a box with these `lens`.
fn all_indices(lens: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut indices = vec![Vec::new()];
    for len in lens {
        let mut longer = Vec::new();
        for place in 0..len {
            longer.extend(indices.iter().map(|index| [&index[..], &[place]].concat()));
        }
        indices = longer;
    }
    indices
}
