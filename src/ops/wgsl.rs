//! Pieces of WGSL that several kernel generators write.

use crate::layout::Loop;

/// Complex arithmetic on `vec2<f32>`.
pub(crate) const COMPLEX: &str = include_str!("../../shaders/complex.wgsl");
/// Elementary functions, real and complex, to nearly full precision. They need [`COMPLEX`].
pub(crate) const FUNCTIONS: &str = include_str!("../../shaders/functions.wgsl");

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($code:expr, $($format:tt)*) => {{
        $code.push_str(&format!($($format)*));
        $code.push('\n');
    }};
}
pub(crate) use emit;

/// A stride as a `u32` literal. Index arithmetic wraps, so negative strides need no signed type.
pub(crate) fn stride_literal(stride: isize) -> String {
    format!("{}u", stride as u32)
}

/// Writes the code that splits the variable `index` over `loops`, and returns each operand's offset as an expression.
///
/// Lengths and strides are literals, which turns the divisions into multiplications. The outermost length does not
/// appear, so one kernel serves any batch size.
pub(crate) fn emit_offsets(code: &mut String, loops: &[Loop], operands: usize, index: &str) -> Vec<String> {
    let mut inner_count = 1;
    for (depth, each) in loops.iter().enumerate() {
        // An empty loop never runs, but its code must still compile.
        let len = each.len.max(1);
        let wrap = if depth + 1 < loops.len() { format!(" % {len}u") } else { String::new() };
        emit!(code, "let {index}_{depth} = {index} / {inner_count}u{wrap};");
        inner_count *= len;
    }
    (0..operands)
        .map(|operand| {
            let moving = loops.iter().enumerate().filter(|(_, each)| each.strides[operand] != 0);
            moving.fold("0u".to_owned(), |sum, (depth, each)| {
                format!("{sum} + {index}_{depth} * {}", stride_literal(each.strides[operand]))
            })
        })
        .collect()
}
