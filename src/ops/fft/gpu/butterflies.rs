//! Generates straight-line WGSL for short forward transforms in registers.

use crate::ops::fft::numbers::root_of_unity;
use crate::ops::wgsl::emit;

/// The function `dftR`, from and to an array of `radix` complex values.
pub(super) fn function(radix: usize) -> String {
    let mut writer = Writer::default();
    let results = writer.transform((0..radix).map(|j| format!("x[{j}]")).collect()).join(", ");
    let values = format!("array<vec2<f32>, {radix}>");
    format!("fn dft{radix}(x: {values}) -> {values} {{\n{}return {values}({results});\n}}\n", writer.code)
}

#[derive(Default)]
struct Writer {
    code: String,
    names: usize,
}

impl Writer {
    fn name(&mut self, expression: String) -> String {
        self.names += 1;
        emit!(self.code, "let t{} = {expression};", self.names);
        format!("t{}", self.names)
    }

    fn transform(&mut self, x: Vec<String>) -> Vec<String> {
        let len = x.len();
        match (2..len).find(|factor| len.is_multiple_of(*factor)) {
            None if len == 2 => self.sum_and_difference(&x[0], &x[1]).into(),
            None => self.odd(&x),
            Some(2) if len > 4 && len.is_multiple_of(4) => self.composite(&x, 4),
            Some(factor) => self.composite(&x, factor),
        }
    }

    fn sum_and_difference(&mut self, a: &str, b: &str) -> [String; 2] {
        [self.name(format!("{a} + {b}")), self.name(format!("{a} - {b}"))]
    }

    /// `rows` transforms of the other factor's length, then the reverse. Coprime factors need no twiddles between.
    fn composite(&mut self, x: &[String], rows: usize) -> Vec<String> {
        let (len, columns) = (x.len(), x.len() / rows);
        let coprime = (2..=rows).all(|d| !rows.is_multiple_of(d) || !columns.is_multiple_of(d));
        let input = |row: usize, column: usize| (column * rows + if coprime { row * columns } else { row }) % len;
        let inner: Vec<Vec<String>> = (0..rows)
            .map(|row| self.transform((0..columns).map(|column| x[input(row, column)].clone()).collect()))
            .collect();
        let mut results = vec![String::new(); len];
        for column in 0..columns {
            let turn = |row: usize| if coprime { 0 } else { row * column };
            let twiddled =
                (inner.iter().enumerate()).map(|(row, each)| self.rotated(&each[column], turn(row), len)).collect();
            let outer = self.transform(twiddled);
            for k in (column..len).step_by(columns) {
                results[k] = outer[if coprime { k % rows } else { k / columns }].clone();
            }
        }
        results
    }

    /// Inputs `j` and `len - j` share their cosines and sines, which saves three quarters of the multiplications.
    fn odd(&mut self, x: &[String]) -> Vec<String> {
        let len = x.len();
        let pairs: Vec<_> = (1..=len / 2).map(|j| self.sum_and_difference(&x[j], &x[len - j])).collect();
        let mut results =
            vec![self.name(pairs.iter().fold(x[0].clone(), |total, [sum, _]| format!("{total} + {sum}"))); len];
        for k in 1..=len / 2 {
            let (mut cosines, mut sines) = (vec![x[0].clone()], Vec::new());
            for (j, [sum, difference]) in (1..).zip(&pairs) {
                let root = root_of_unity(j * k, len);
                cosines.push(format!("{sum} * {:?}f", root.re as f32));
                sines.push(format!("{difference} * {:?}f", -root.im as f32));
            }
            let (cosines, sines) = (self.name(cosines.join(" + ")), self.name(sines.join(" + ")));
            let turned = self.rotated(&sines, 1, 4);
            [results[k], results[len - k]] = self.sum_and_difference(&cosines, &turned);
        }
        results
    }

    /// `value · exp(-2πi k/n)`.
    fn rotated(&mut self, value: &str, k: usize, n: usize) -> String {
        let root = root_of_unity(k, n);
        match k {
            0 => value.to_owned(),
            _ if 4 * k == n => self.name(format!("vec2({value}.y, -{value}.x)")),
            _ => self.name(format!("c_mul({value}, vec2({:?}f, {:?}f))", root.re as f32, root.im as f32)),
        }
    }
}
