use std::io::Write;

use larmor::io::{self, Content};
use larmor::{Complex64, DType};

use crate::files::with_file;
use crate::support::*;

/// Builds MAT files as the specification lays them out, in either byte order.
#[derive(Clone, Copy)]
pub struct Builder {
    pub big_endian: bool,
}

const DOUBLE: u32 = 6;
const COMPLEX: u32 = 0x800;

impl Builder {
    fn words(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
    }

    fn element(self, data_type: u32, data: &[u8]) -> Vec<u8> {
        let len = data.len() as u32;
        let mut bytes =
            if (1..=4).contains(&len) { self.words(&[len << 16 | data_type]) } else { self.words(&[data_type, len]) };
        bytes.extend(data);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    pub fn doubles(self, values: &[f64]) -> Vec<u8> {
        let bytes: Vec<u8> =
            values.iter().flat_map(|x| if self.big_endian { x.to_be_bytes() } else { x.to_le_bytes() }).collect();
        self.element(9, &bytes)
    }

    pub fn matrix(self, name: &str, flags: u32, shape: &[u32], content: &[Vec<u8>]) -> Vec<u8> {
        let head = [
            self.element(6, &self.words(&[flags, 0])),
            self.element(5, &self.words(shape)),
            self.element(1, name.as_bytes()),
        ];
        self.element(14, &[head.concat(), content.concat()].concat())
    }

    fn compressed(self, matrix: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(matrix).unwrap();
        let deflated = encoder.finish().unwrap();
        [self.words(&[15, deflated.len() as u32]), deflated].concat()
    }

    pub fn file(self, variables: &[Vec<u8>]) -> Vec<u8> {
        let ending = if self.big_endian { b"\x01\x00MI" } else { b"\x00\x01IM" };
        [format!("{:124}", "MATLAB 5.0 MAT-file").as_bytes(), ending, &variables.concat()].concat()
    }

    /// `text = 'hi'`, `z = [1+0.5i 3; 2 4-1i]` with its real part stored as bytes, and `raw.data = {[], 7}`.
    fn sample(self, is_compressed: bool) -> Vec<u8> {
        let seven = self.matrix("", DOUBLE, &[1, 1], &[self.doubles(&[7.0])]);
        let cell = self.matrix("", 1, &[1, 2], &[self.words(&[14, 0]), seven]);
        let variables = [
            self.matrix("text", 4, &[1, 2], &[self.element(16, b"hi")]),
            self.matrix(
                "z",
                DOUBLE | COMPLEX,
                &[2, 2],
                &[self.element(2, &[1, 2, 3, 4]), self.doubles(&[0.5, 0.0, 0.0, -1.0])],
            ),
            self.matrix(
                "raw",
                2,
                &[1, 1],
                &[self.element(5, &self.words(&[8])), self.element(1, b"data\0\0\0\0"), cell],
            ),
        ];
        self.file(&variables.map(|variable| if is_compressed { self.compressed(&variable) } else { variable }))
    }
}

#[test]
fn the_same_variables_load_from_every_variant() {
    for (big_endian, is_compressed) in [(false, false), (false, true), (true, false), (true, true)] {
        with_file("a.mat", &Builder { big_endian }.sample(is_compressed), |path| {
            let file = io::open(path).unwrap();
            let names: Vec<&str> = file.entries().iter().map(|entry| &entry.name[..]).collect();
            assert_eq!(names, ["text", "z", "raw.data{1}", "raw.data{2}"]);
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
        let whole = Builder { big_endian: false }.sample(is_compressed);
        let expected = read_z(&whole).unwrap();
        for end in 0..whole.len() {
            assert!(read_z(&whole[..end]).ok().is_none_or(|z| z == expected), "cut at {end}");
        }
        for (place, flip) in (120..whole.len()).flat_map(|place| [(place, 1), (place, 0x80)]) {
            let mut bytes = whole.clone();
            bytes[place] ^= flip;
            assert!(read_z(&bytes).ok().is_none_or(|z| z == expected || !is_compressed), "byte {place}");
        }
    }
}

#[test]
fn claims_that_the_file_cannot_back_are_refused() {
    let builder = Builder { big_endian: false };
    let load = |variable: Vec<u8>| with_file("a.mat", &builder.file(&[variable]), |path| io::load_any(path));
    assert_refused(
        load(builder.matrix("a", DOUBLE, &[1 << 30, 1 << 20], &[builder.doubles(&[1.0])])),
        &["damaged", "'a'"],
    );
    assert_refused(load(builder.matrix("a", DOUBLE, &[2, 1], &[builder.doubles(&[1.0])])), &["2 elements", "8 bytes"]);
    let nested = (0..70).fold(builder.words(&[14, 0]), |inner, _| builder.matrix("c", 1, &[1, 1], &[inner]));
    assert_refused(load(nested), &["64 levels"]);
}

/// A matrix of version 4, with the real parts of `values` before any imaginary ones.
pub fn version_4(big_endian: bool, name: &str, [rows, columns]: [u32; 2], is_complex: bool, values: &[f64]) -> Vec<u8> {
    let header = Builder { big_endian }.words(&[
        1000 * u32::from(big_endian),
        rows,
        columns,
        is_complex.into(),
        name.len() as u32 + 1,
    ]);
    let data = values.iter().flat_map(|x| if big_endian { x.to_be_bytes() } else { x.to_le_bytes() });
    header.into_iter().chain(name.bytes()).chain([0]).chain(data).collect()
}

#[test]
fn version_4_loads_in_both_byte_orders() {
    for big_endian in [false, true] {
        let shorts =
            [&Builder { big_endian }.words(&[1000 * u32::from(big_endian) + 30, 1, 1, 0, 2])[..], b"s\0\xff\xff"]
                .concat();
        let bytes = [version_4(big_endian, "z", [2, 1], true, &[1.0, 2.0, 0.5, -1.0]), shorts].concat();
        with_file("any.name", &bytes, |path| {
            let file = io::open(path).unwrap();
            assert_eq!(
                file.read::<Complex64>("z").unwrap().to_vec().unwrap(),
                [Complex64::new(1.0, 0.5), Complex64::new(2.0, -1.0)]
            );
            assert_eq!(file.read::<f64>("s").unwrap().item().unwrap(), -1.0);
        });
    }
}

#[test]
fn limits_can_be_changed() {
    let builder = Builder { big_endian: false };
    let zeros = builder.compressed(&builder.matrix("a", DOUBLE, &[1000, 1], &[builder.doubles(&[0.0; 1000])]));
    let nested = (0..1000).fold(builder.words(&[14, 0]), |inner, _| builder.matrix("c", 1, &[1, 1], &[inner]));
    with_file("a.mat", &builder.file(&[zeros, nested]), |path| {
        let deep = io::Limits::default().depth(1000);
        assert_eq!(io::open_with(path, deep).unwrap().read_any("a").unwrap().shape(), [1000, 1]);
        assert_refused(io::open_with(path, deep.inflated_bytes(7999)).unwrap().read_any("a"), &["8000 bytes", "7999"]);
        assert_refused(io::open_with(path, deep.entries(500)), &["500 variables"]);
    });
}

#[test]
fn adding_to_a_file_keeps_what_larmor_cannot_read() {
    for is_compressed in [false, true] {
        with_file("a.mat", &Builder { big_endian: false }.sample(is_compressed), |path| {
            let mut file = io::Writer::append(path).unwrap();
            file.write("z", &larmor::NDArray::full([3], 5u8).unwrap()).unwrap();
            file.finish().unwrap();
            let file = io::open(path).unwrap();
            assert_eq!(
                file.entries().iter().map(|entry| &entry.name[..]).collect::<Vec<_>>(),
                ["z", "text", "raw.data{1}", "raw.data{2}"]
            );
            assert_eq!(
                (&file.entries()[0].shape[..], file.entries()[0].filters.len()),
                (&[3, 1][..], is_compressed.into())
            );
            assert_eq!(file.read::<f64>("raw.data{2}").unwrap().item().unwrap(), 7.0);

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
    assert_refused(file.write("a", &larmor::NDArray::<f32>::zeros([1 << 29]).unwrap()), &["2 GiB", "7.3"]);
}
