//! MAT files of versions 4, 5 and 7, built byte by byte from the specification.

use std::io::Write;

use larmor::io::{self, Content};
use larmor::{Complex64, DType, NDArray};

use crate::files::with_file;
use crate::support::*;

/// Builds MAT files as the specification lays them out, in either byte order.
#[derive(Clone, Copy)]
pub struct Builder {
    pub big_endian: bool,
}

// The types of a data element, which the specification calls miINT8 and so on.
const MI_INT8: u32 = 1;
const MI_UINT8: u32 = 2;
const MI_INT32: u32 = 5;
const MI_UINT32: u32 = 6;
const MI_DOUBLE: u32 = 9;
const MI_MATRIX: u32 = 14;
const MI_COMPRESSED: u32 = 15;
const MI_UTF8: u32 = 16;

// The classes of a matrix, and the flag that makes one complex.
const CELL: u32 = 1;
const STRUCT: u32 = 2;
pub const CHAR: u32 = 4;
const DOUBLE: u32 = 6;
const COMPLEX: u32 = 0x800;

impl Builder {
    fn words(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
    }

    fn floats(self, values: &[f64]) -> Vec<u8> {
        values.iter().flat_map(|x| if self.big_endian { x.to_be_bytes() } else { x.to_le_bytes() }).collect()
    }

    /// Returns a data element: a tag, `data`, and padding to 8 bytes. Up to 4 bytes of data take the short form of the tag.
    pub fn element(self, data_type: u32, data: &[u8]) -> Vec<u8> {
        let len = data.len() as u32;
        let mut bytes =
            if (1..=4).contains(&len) { self.words(&[len << 16 | data_type]) } else { self.words(&[data_type, len]) };
        bytes.extend(data);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    /// Returns a data element that holds `values`.
    pub fn doubles(self, values: &[f64]) -> Vec<u8> {
        self.element(MI_DOUBLE, &self.floats(values))
    }

    /// Returns a variable whose `flags` give its class, and whose `content` is a list of data elements.
    pub fn matrix(self, name: &str, flags: u32, shape: &[u32], content: &[Vec<u8>]) -> Vec<u8> {
        let head = [
            self.element(MI_UINT32, &self.words(&[flags, 0])),
            self.element(MI_INT32, &self.words(shape)),
            self.element(MI_INT8, name.as_bytes()),
        ];
        self.element(MI_MATRIX, &[head.concat(), content.concat()].concat())
    }

    /// Returns `[]` as MATLAB stores it in a cell: a tag and nothing else.
    fn empty_matrix(self) -> Vec<u8> {
        self.words(&[MI_MATRIX, 0])
    }

    /// Returns a variable of `depth` cells, each inside the one before.
    fn nested_cells(self, depth: usize) -> Vec<u8> {
        let mut matrix = self.empty_matrix();
        for _ in 0..depth {
            matrix = self.matrix("c", CELL, &[1, 1], &[matrix]);
        }
        matrix
    }

    /// Returns a variable deflated, as version 7 stores it.
    fn compressed(self, matrix: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(matrix).unwrap();
        let deflated = encoder.finish().unwrap();
        [self.words(&[MI_COMPRESSED, deflated.len() as u32]), deflated].concat()
    }

    /// Returns a whole file: its header, and then `variables`.
    pub fn file(self, variables: &[Vec<u8>]) -> Vec<u8> {
        let text = format!("{:124}", "MATLAB 5.0 MAT-file");
        let version_and_byte_order = if self.big_endian { b"\x01\x00MI" } else { b"\x00\x01IM" };
        [text.as_bytes(), version_and_byte_order, &variables.concat()].concat()
    }

    /// Returns a file with `text = 'hi'`, `z = [1+0.5i 3; 2 4-1i]` and `raw.data = {[], 7}`.
    fn sample_file(self, is_compressed: bool) -> Vec<u8> {
        let text = self.matrix("text", CHAR, &[1, 2], &[self.element(MI_UTF8, b"hi")]);

        // MATLAB stores small whole numbers as bytes, whatever their class.
        let real_part = self.element(MI_UINT8, &[1, 2, 3, 4]);
        let imaginary_part = self.doubles(&[0.5, 0.0, 0.0, -1.0]);
        let z = self.matrix("z", DOUBLE | COMPLEX, &[2, 2], &[real_part, imaginary_part]);

        let seven = self.matrix("", DOUBLE, &[1, 1], &[self.doubles(&[7.0])]);
        let cell = self.matrix("", CELL, &[1, 2], &[self.empty_matrix(), seven]);
        let field_name_length = self.element(MI_INT32, &self.words(&[8]));
        let field_names = self.element(MI_INT8, b"data\0\0\0\0");
        let raw = self.matrix("raw", STRUCT, &[1, 1], &[field_name_length, field_names, cell]);

        let mut variables = [text, z, raw];
        if is_compressed {
            variables = variables.map(|variable| self.compressed(&variable));
        }
        self.file(&variables)
    }

    /// Returns the header and name of a matrix of version 4, whose `precision` is 0 for `f64` and 3 for `i16`.
    fn version_4_header(self, name: &str, precision: u32, [rows, columns]: [u32; 2], is_complex: bool) -> Vec<u8> {
        let matrix_type = 1000 * u32::from(self.big_endian) + 10 * precision;
        let mut bytes = self.words(&[matrix_type, rows, columns, is_complex.into(), name.len() as u32 + 1]);
        bytes.extend(name.bytes());
        bytes.push(0);
        bytes
    }

    /// Returns a complex matrix of version 4. All the real parts come before the imaginary ones in `parts`.
    pub fn complex_version_4(self, name: &str, shape: [u32; 2], parts: &[f64]) -> Vec<u8> {
        let is_complex = true;
        [self.version_4_header(name, 0, shape, is_complex), self.floats(parts)].concat()
    }

    /// Returns a matrix of version 4 that holds the one `i16` -1, which has the same bytes in either order.
    fn minus_one_version_4(self, name: &str) -> Vec<u8> {
        let is_complex = false;
        [self.version_4_header(name, 3, [1, 1], is_complex), vec![0xff, 0xff]].concat()
    }
}

fn entry_names(file: &io::File) -> Vec<&str> {
    file.entries().iter().map(|entry| entry.name.as_str()).collect()
}

#[test]
fn the_same_variables_load_from_every_variant() {
    for (big_endian, is_compressed) in [(false, false), (false, true), (true, false), (true, true)] {
        with_file("a.mat", &Builder { big_endian }.sample_file(is_compressed), |path| {
            let file = io::open(path).unwrap();
            assert_eq!(entry_names(&file), ["text", "z", "raw.data{1}", "raw.data{2}"]);
            assert_eq!(file.entries()[1].content, Content::Numeric(DType::C64));

            let z = [Complex64::new(1.0, 0.5), 3.0.into(), 2.0.into(), Complex64::new(4.0, -1.0)];
            assert_eq!(file.read::<Complex64>("z").unwrap().to_vec().unwrap(), z);
            assert_eq!(file.read_cast::<f32>("raw.data{2}").unwrap().item().unwrap(), 7.0);
            assert_eq!(file.read_any("raw.data{1}").unwrap().shape(), [0, 0]);

            assert_refused(file.read_any("text"), &["'text'", "char"]);
            assert_refused(file.read_any("raw"), &["struct or cell", "raw.data{2}"]);
            assert_refused(file.read_any("q"), &["'q'", "z (c64 [2, 2])"]);
            assert_refused(io::load_any(path), &["several", "z (c64"]);
        });
    }
}

#[test]
fn a_cut_or_mutated_file_never_panics_and_deflated_data_never_change() {
    let read_z = |bytes: &[u8]| with_file("a.mat", bytes, |path| io::open(path)?.read::<Complex64>("z")?.to_vec());
    for is_compressed in [false, true] {
        let whole = Builder { big_endian: false }.sample_file(is_compressed);
        let expected = read_z(&whole).unwrap();
        for end in 0..whole.len() {
            if let Ok(z) = read_z(&whole[..end]) {
                assert_eq!(z, expected, "cut at {end}");
            }
        }

        // The bytes before these are only text.
        for place in 120..whole.len() {
            for bit in [1, 0x80] {
                let mut bytes = whole.clone();
                bytes[place] ^= bit;
                let outcome = read_z(&bytes);
                if is_compressed && let Ok(z) = outcome {
                    assert_eq!(z, expected, "byte {place}");
                }
            }
        }
    }
}

#[test]
fn claims_that_the_file_cannot_back_are_refused() {
    let builder = Builder { big_endian: false };
    let load = |variable: Vec<u8>| with_file("a.mat", &builder.file(&[variable]), |path| io::load_any(path));
    let one_value_of_shape = |shape: &[u32]| builder.matrix("a", DOUBLE, shape, &[builder.doubles(&[1.0])]);
    assert_refused(load(one_value_of_shape(&[1 << 30, 1 << 20])), &["damaged", "'a'"]);
    assert_refused(load(one_value_of_shape(&[2, 1])), &["2 elements", "8 bytes"]);
    assert_refused(load(builder.nested_cells(70)), &["64 levels"]);
}

#[test]
fn version_4_loads_in_both_byte_orders() {
    for big_endian in [false, true] {
        let builder = Builder { big_endian };
        let matrices =
            [builder.complex_version_4("z", [2, 1], &[1.0, 2.0, 0.5, -1.0]), builder.minus_one_version_4("s")];
        with_file("any.name", &matrices.concat(), |path| {
            let file = io::open(path).unwrap();
            let z = [Complex64::new(1.0, 0.5), Complex64::new(2.0, -1.0)];
            assert_eq!(file.read::<Complex64>("z").unwrap().to_vec().unwrap(), z);
            assert_eq!(file.read::<f64>("s").unwrap().item().unwrap(), -1.0);
        });
    }
}

#[test]
fn limits_can_be_changed() {
    let builder = Builder { big_endian: false };
    let zeros = builder.compressed(&builder.matrix("a", DOUBLE, &[1000, 1], &[builder.doubles(&[0.0; 1000])]));
    with_file("a.mat", &builder.file(&[zeros, builder.nested_cells(1000)]), |path| {
        let deep = io::Limits::default().depth(1000);
        assert_eq!(io::open_with(path, deep).unwrap().read_any("a").unwrap().shape(), [1000, 1]);
        assert_refused(io::open_with(path, deep.inflated_bytes(7999)).unwrap().read_any("a"), &["8000 bytes", "7999"]);
        assert_refused(io::open_with(path, deep.entries(500)), &["500 variables"]);
    });
}

#[test]
fn adding_to_a_file_keeps_what_larmor_cannot_read() {
    for is_compressed in [false, true] {
        with_file("a.mat", &Builder { big_endian: false }.sample_file(is_compressed), |path| {
            let mut file = io::Writer::append(path).unwrap();
            file.write("z", &NDArray::full([3], 5u8).unwrap()).unwrap();
            file.finish().unwrap();

            let file = io::open(path).unwrap();
            assert_eq!(entry_names(&file), ["z", "text", "raw.data{1}", "raw.data{2}"]);
            let new_z = &file.entries()[0];
            assert_eq!(new_z.shape, [3, 1]);
            assert_eq!(new_z.filters.len(), usize::from(is_compressed));
            assert_eq!(file.read::<f64>("raw.data{2}").unwrap().item().unwrap(), 7.0);

            // The file is replaced while a writer is adding to it.
            let mut late = io::Writer::append(path).unwrap();
            late.write("y", &random_real([2], 1)).unwrap();
            io::save(path, &random_real([9], 1)).unwrap();
            assert_refused(late.finish(), &["another program changed it"]);
        });
    }
}

#[test]
fn two_gibibytes_need_version_7_3() {
    let folder = tempfile::tempdir().unwrap();
    let mut file = io::Writer::create(folder.path().join("a.mat")).unwrap().mat_version(io::MatVersion::V7);
    assert_refused(file.write("a", &NDArray::<f32>::zeros([1 << 29]).unwrap()), &["2 GiB", "7.3"]);
}
