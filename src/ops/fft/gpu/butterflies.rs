//! Generates *butterflies*: short forward transforms as straight-line WGSL, whose values stay in registers.
//!
//! The methods here work as an FFT does, but on the names of WGSL values. Each operation appends a `let` and returns
//! its name.

use crate::ops::fft::numbers::root_of_unity;
use crate::ops::wgsl::emit;

/// The WGSL function `dft{radix}`, from and to an array of `radix` complex values.
pub(super) fn function(radix: usize) -> String {
    let mut writer = Writer::default();
    let results = writer.transform((0..radix).map(|j| format!("x[{j}]")).collect()).join(", ");
    let values = format!("array<vec2<f32>, {radix}>");
    format!("fn dft{radix}(x: {values}) -> {values} {{\n{}return {values}({results});\n}}\n", writer.code)
}

/// Collects the WGSL statements of one butterfly.
#[derive(Default)]
struct Writer {
    code: String,
    /// How many values have been named.
    names: usize,
}

impl Writer {
    /// Binds `expression` to a new name, and returns that.
    fn name(&mut self, expression: String) -> String {
        self.names += 1;
        emit!(self.code, "let t{} = {expression};", self.names);
        format!("t{}", self.names)
    }

    /// Writes the transform of the values `x`, and returns the names of its results.
    fn transform(&mut self, x: Vec<String>) -> Vec<String> {
        let len = x.len();
        let smallest_factor = (2..len).find(|factor| len.is_multiple_of(*factor));
        match smallest_factor {
            None if len == 2 => self.sum_and_difference(&x[0], &x[1]).into(),
            None => self.odd(&x),
            Some(2) if len > 4 && len.is_multiple_of(4) => self.composite(&x, 4),
            Some(factor) => self.composite(&x, factor),
        }
    }

    fn sum_and_difference(&mut self, a: &str, b: &str) -> [String; 2] {
        [self.name(format!("{a} + {b}")), self.name(format!("{a} - {b}"))]
    }

    /// Transforms `x` as a matrix of `rows`: along each row, and then along each column.
    ///
    /// This is Cooley and Tukey's step, with twiddles in between, or Good and Thomas's without them if the sides share
    /// no factor.
    fn composite(&mut self, x: &[String], rows: usize) -> Vec<String> {
        let len = x.len();
        let columns = len / rows;
        let coprime = (2..=rows).all(|divisor| !rows.is_multiple_of(divisor) || !columns.is_multiple_of(divisor));

        let mut transformed_rows = Vec::new();
        for row in 0..rows {
            let first = if coprime { row * columns } else { row };
            let inputs = (0..columns).map(|column| x[(first + column * rows) % len].clone()).collect();
            transformed_rows.push(self.transform(inputs));
        }

        let mut results = vec![String::new(); len];
        for column in 0..columns {
            let mut twiddled = Vec::new();
            for (row, values) in transformed_rows.iter().enumerate() {
                let exponent = if coprime { 0 } else { row * column };
                twiddled.push(self.rotated(&values[column], exponent, len));
            }
            let transformed_column = self.transform(twiddled);
            for k in (column..len).step_by(columns) {
                results[k] = transformed_column[if coprime { k % rows } else { k / columns }].clone();
            }
        }
        results
    }

    /// Transforms an odd number of values. Inputs `j` and `len - j` share their cosines and sines, which saves three
    /// quarters of the multiplications.
    fn odd(&mut self, x: &[String]) -> Vec<String> {
        let len = x.len();
        let mut pairs = Vec::new();
        let mut total = x[0].clone();
        for j in 1..=len / 2 {
            let [sum, difference] = self.sum_and_difference(&x[j], &x[len - j]);
            total = format!("{total} + {sum}");
            pairs.push([sum, difference]);
        }

        // Result 0 is the total, and the others are replaced below.
        let mut results = vec![self.name(total); len];
        for k in 1..=len / 2 {
            let mut cosines = vec![x[0].clone()];
            let mut sines = Vec::new();
            for (j, [sum, difference]) in (1..).zip(&pairs) {
                let root = root_of_unity(j * k, len);
                cosines.push(format!("{sum} * {:?}f", root.re as f32));
                sines.push(format!("{difference} * {:?}f", -root.im as f32));
            }
            let cosines = self.name(cosines.join(" + "));
            let sines = self.name(sines.join(" + "));
            let sines_times_minus_i = self.rotated(&sines, 1, 4);
            [results[k], results[len - k]] = self.sum_and_difference(&cosines, &sines_times_minus_i);
        }
        results
    }

    /// Multiplies `value` by `exp(-2πi k/n)`, without a multiplication if that is 1 or -i.
    fn rotated(&mut self, value: &str, k: usize, n: usize) -> String {
        let root = root_of_unity(k, n);
        match k {
            0 => value.to_owned(),
            _ if 4 * k == n => self.name(format!("vec2({value}.y, -{value}.x)")),
            _ => self.name(format!("c_mul({value}, vec2({:?}f, {:?}f))", root.re as f32, root.im as f32)),
        }
    }
}
