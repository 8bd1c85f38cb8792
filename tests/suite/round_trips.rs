//! Seeded properties that every format has: round trips, parts, blocks, and surviving damage.

use std::fs;
use std::path::Path;

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::io::{self, MatVersion, Raw, SaveOptions, Variable, Writer};
use larmor::layout::Blocks;
use larmor::{ArrayRef, Complex32, Complex64, Element, NDArray, View};

use crate::mat::Builder;
use crate::support::*;
use crate::views::{random_shape, random_view};

/// A way to save an array.
#[derive(Clone, Copy, Debug)]
struct Format {
    file_name: &'static str,
    mat_version: Option<MatVersion>,
    is_chunked: bool,
    /// Whether it is compressed, without chunks.
    is_deflated: bool,
}

fn formats() -> Vec<Format> {
    let plain = |file_name| Format { file_name, mat_version: None, is_chunked: false, is_deflated: false };
    let mat = |version| Format { mat_version: Some(version), ..plain("a.mat") };

    let mut formats = Vec::from(["a.npy", "a.npz", "a.cfl", "a.nii", "a.nii.gz", "a.raw"].map(plain));
    formats.extend([mat(MatVersion::V5), mat(MatVersion::V7)]);
    formats.push(Format { is_deflated: true, ..plain("a.npz") });
    if cfg!(feature = "hdf5") {
        for is_chunked in [false, true] {
            formats.push(Format { is_chunked, ..plain("a.h5") });
            formats.push(Format { is_chunked, ..mat(MatVersion::V7_3) });
        }
    }
    formats
}

impl Format {
    fn writer(self, folder: &Path) -> Writer {
        let mut writer = Writer::create(folder.join(self.file_name)).unwrap();
        if let Some(version) = self.mat_version {
            writer = writer.mat_version(version);
        }
        writer
    }

    /// Returns options that ask a chunked format for random chunks, for compression, or for both.
    fn options(self, rank: usize, random: &mut fastrand::Rng) -> SaveOptions {
        let chunk: Vec<usize> = (0..rank).map(|_| random.usize(1..6)).collect();
        let choice = random.u8(..3);
        if self.is_deflated {
            return SaveOptions::default().deflate(1);
        }
        if !self.is_chunked {
            return SaveOptions::default();
        }
        match choice {
            0 => SaveOptions::default().chunk(&chunk),
            1 => SaveOptions::default().deflate(1),
            _ => SaveOptions::default().chunk(&chunk).deflate(4),
        }
    }

    /// Saves `array` in `folder`, and opens it again.
    fn save<T: Element>(self, folder: &Path, array: &ArrayRef<T>, random: &mut fastrand::Rng) -> Variable {
        let mut file = self.writer(folder);
        file.write_with("a", array, &self.options(array.rank(), random)).unwrap();
        file.finish().unwrap();
        self.open::<T>(folder, array.shape())
    }

    /// Opens the array that was saved in `folder`, and checks that it has `shape`.
    fn open<T: Element>(self, folder: &Path, shape: &[usize]) -> Variable {
        let path = folder.join(self.file_name);
        let file = if self.file_name == "a.raw" { Raw::new(T::DTYPE, shape).open(path) } else { io::open(path) };
        let mut variable = file.unwrap().sole_variable().unwrap();

        // Some formats add or drop trailing axes of length 1.
        while variable.shape().len() > shape.len() {
            assert_eq!(variable.shape()[shape.len()], 1, "{self:?}");
            variable = variable.index_axis(shape.len(), 0).unwrap();
        }
        for axis in variable.shape().len()..shape.len() {
            variable = variable.insert_axis(axis).unwrap();
        }
        assert_eq!(variable.shape(), shape, "{self:?}");
        variable
    }
}

/// Returns each format with each of the first `count` seeds.
fn formats_and_seeds(count: u64) -> Vec<(Format, u64)> {
    let mut cases = Vec::new();
    for format in formats() {
        for seed in 0..count {
            cases.push((format, seed));
        }
    }
    cases
}

/// Returns one to four random lengths, each less than `limit`.
fn random_lengths(limit: usize, random: &mut fastrand::Rng) -> Vec<usize> {
    let rank = random.usize(1..5);
    (0..rank).map(|_| random.usize(1..limit)).collect()
}

#[test]
fn views_of_any_layout_keep_their_indices() {
    let folder = tempfile::tempdir().unwrap();
    for (format, seed) in formats_and_seeds(25) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed);
        let view = if seed < 8 { array.view() } else { random_view(&mut random, &array) };
        if view.is_empty() && format.file_name.contains("nii") {
            assert_refused(io::save(folder.path().join(format.file_name), &view), &["empty"]);
            continue;
        }
        let loaded = format.save(folder.path(), &view, &mut random).read::<Complex32>().unwrap();
        assert_eq!(loaded.to_vec().unwrap(), view.to_vec().unwrap(), "{format:?}, seed {seed}");
    }
}

/// Checks that random bits of type `T` come back from each format but BART's, which has only one type.
fn check_bits<T: Element>(folder: &Path) {
    for format in formats().into_iter().filter(|format| format.file_name != "a.cfl") {
        let mut random = fastrand::Rng::with_seed(0);
        let mut elements = vec![T::default(); 35];
        random.fill(bytemuck::cast_slice_mut(&mut elements));

        let variable = format.save(folder, &NDArray::from_vec([5, 7], elements.clone()).unwrap(), &mut random);
        assert_eq!(variable.dtype(), T::DTYPE, "{format:?}");
        let loaded = variable.read::<T>().unwrap().to_vec().unwrap();
        let loaded_bytes: &[u8] = bytemuck::cast_slice(&loaded);
        let saved_bytes: &[u8] = bytemuck::cast_slice(&elements);
        assert_eq!(loaded_bytes, saved_bytes, "{format:?}, {}", T::DTYPE);
    }
}

#[test]
fn every_type_keeps_its_bits() {
    let folder = tempfile::tempdir().unwrap();
    check_bits::<u8>(folder.path());
    check_bits::<i8>(folder.path());
    check_bits::<u16>(folder.path());
    check_bits::<i16>(folder.path());
    check_bits::<u32>(folder.path());
    check_bits::<i32>(folder.path());
    check_bits::<u64>(folder.path());
    check_bits::<i64>(folder.path());
    check_bits::<f32>(folder.path());
    check_bits::<f64>(folder.path());
    check_bits::<Complex32>(folder.path());
    check_bits::<Complex64>(folder.path());
}

/// Narrows a variable in a file and a view in memory in the same few random ways, and returns both.
fn narrow_both<'a>(
    mut part: Variable,
    mut view: View<'a, Complex32>,
    random: &mut fastrand::Rng,
) -> (Variable, View<'a, Complex32>) {
    while !view.is_empty() && view.rank() > 0 && random.u8(..5) > 0 {
        let axis = random.usize(..view.rank());
        let index = random.usize(..view.shape()[axis]);
        let step = random.usize(1..5);
        let end = random.usize(index..=view.shape()[axis]);
        match random.u8(..4) {
            0 => {
                part = part.slice(axis, index..end).unwrap();
                view = view.slice(axis, index..end).unwrap();
            }
            1 => {
                part = part.step(axis, step).unwrap();
                view = view.step(axis, step as isize).unwrap();
            }
            2 => {
                part = part.insert_axis(axis).unwrap();
                view = view.insert_axis(axis).unwrap();
            }
            _ => {
                part = part.index_axis(axis, index).unwrap();
                view = view.index_axis(axis, index).unwrap();
            }
        }
    }
    (part, view)
}

#[test]
fn a_part_that_is_read_equals_that_view_of_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    for (format, seed) in formats_and_seeds(6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_lengths(12, &mut random), seed);
        let whole = format.save(folder.path(), &array, &mut random);
        for _ in 0..12 {
            let (part, view) = narrow_both(whole.clone(), array.view(), &mut random);
            assert_eq!(wide(&part.read::<Complex64>().unwrap()), wide(&view), "{format:?}, seed {seed}, {part:?}");
        }
    }
}

/// Reads `variable` in blocks of at most 500 elements, and puts them together.
fn read_by_blocks(variable: &Variable) -> NDArray<Complex32> {
    let mut joined = NDArray::zeros(variable.shape()).unwrap();
    for outcome in variable.read_blocks::<Complex32>(variable.blocks(&[], 500).unwrap()) {
        let (block, part) = outcome.unwrap();
        let mut target = joined.view_mut();
        for axis in 0..part.rank() {
            target = target.slice(axis, block.range(axis)).unwrap();
        }
        target.assign(&part).unwrap();
    }
    joined
}

#[test]
fn blocks_written_in_any_sequence_and_order_make_the_array() {
    let folder = tempfile::tempdir().unwrap();
    for (format, seed) in formats_and_seeds(8) {
        let mut random = fastrand::Rng::with_seed(seed);
        // The larger ones are spooled where they cut across the file's order.
        let shape = if seed < 2 { vec![23, 19, 31] } else { random_lengths(9, &mut random) };
        let order = if seed % 2 == 0 { RowMajor } else { ColumnMajor };
        let array = random_complex(&shape, seed);
        let chunk = vec![2; array.rank()];
        let mut blocks: Vec<_> = Blocks::new((&shape, order), &chunk, array.len() / 5).unwrap().collect();
        random.shuffle(&mut blocks);

        let mut file = format.writer(folder.path());
        let mut filling = file.write_blocks("a", (&shape, order), &format.options(array.rank(), &mut random)).unwrap();
        for block in blocks {
            let mut part = array.view();
            for axis in 0..array.rank() {
                part = part.slice(axis, block.range(axis)).unwrap();
            }
            filling.write(&block.start, &part).unwrap();
        }
        filling.finish().unwrap();
        file.finish().unwrap();

        let joined = read_by_blocks(&format.open::<Complex32>(folder.path(), &shape));
        assert_eq!(joined.to_vec().unwrap(), array.to_vec().unwrap(), "{format:?}, seed {seed}");
    }
}

#[test]
fn arrays_larger_than_a_slab_and_a_deflate_batch_join_up() {
    let folder = tempfile::tempdir().unwrap();
    let array = NDArray::from_fn([7, 401, 403], |i| Complex32::new((i[0] * 401 + i[1]) as f32, i[2] as f32)).unwrap();
    for format in formats() {
        let mut file = format.writer(folder.path());
        let options = if format.is_chunked || format.is_deflated {
            SaveOptions::default().deflate(1)
        } else {
            SaveOptions::default()
        };
        file.write_with("a", &array, &options).unwrap();
        file.finish().unwrap();

        let loaded = format.open::<Complex32>(folder.path(), array.shape()).read::<Complex32>().unwrap();
        assert_eq!(loaded.not_equal(&array).sum(..).item().unwrap(), 0, "{format:?}");
    }
}

#[test]
fn blocks_that_miss_or_overlap_leave_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    let row = NDArray::full([1, 3], 1u8).unwrap();
    for (rows_written, reason) in [(&[0][..], "had 3 elements"), (&[1, 1], "overlap")] {
        let mut file = Writer::create(&path).unwrap();
        let mut filling = file.write_blocks("", [2, 3], &SaveOptions::default()).unwrap();
        assert_refused(filling.write(&[2, 0], &row), &["does not lie within", "[2, 3]"]);
        for &index in rows_written {
            filling.write(&[index, 0], &row).unwrap();
        }
        assert_refused(filling.finish(), &[reason]);
        assert_refused(file.finish(), &["partly written"]);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

/// The bytes of a file, before a test damages them.
struct SoundFile {
    name: &'static str,
    bytes: Vec<u8>,
    has_checksum: bool,
}

/// Returns a small file of each format that larmor parses. libhdf5 is not ours to vouch for, and a raw file has no header.
///
/// It leaves files in `folder`, since each half of BART's pair needs the other.
fn sound_files(folder: &Path) -> Vec<SoundFile> {
    let mut files = Vec::new();
    let array = random_complex([3, 2], 1);
    for format in formats() {
        let name = format.file_name;
        if name == "a.h5" || name == "a.raw" || format.mat_version == Some(MatVersion::V7_3) {
            continue;
        }
        let variable = format.save(folder, &array, &mut fastrand::Rng::with_seed(0));
        let has_checksum = name == "a.npz" || !variable.entry().filters.is_empty();
        files.push(SoundFile { name, bytes: fs::read(folder.join(name)).unwrap(), has_checksum });
    }
    files.push(SoundFile { name: "a.hdr", bytes: b"# Dimensions\n3 2".into(), has_checksum: false });

    let version_4 = Builder { big_endian: false }.complex_version_4("z", [3, 2], &[0.5; 12]);
    files.push(SoundFile { name: "a.mat", bytes: version_4, has_checksum: false });

    io::save(folder.join("a.png"), &NDArray::full([9, 8, 3], 7u8).unwrap()).unwrap();
    files.push(SoundFile { name: "a.png", bytes: fs::read(folder.join("a.png")).unwrap(), has_checksum: true });
    files
}

/// Changes `count` random bytes, each by flipping one bit or to a value that parsers trip over.
fn mutated(bytes: &[u8], count: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..count {
        let place = random.usize(..bytes.len());
        let flipped = bytes[place] ^ (1 << random.u8(..8));
        bytes[place] = [flipped, 0, 0xff, b'9'][random.usize(..4)];
    }
    bytes
}

#[test]
fn a_cut_file_is_refused_and_a_mutated_one_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    for SoundFile { name, bytes, has_checksum } in sound_files(folder.path()) {
        let load = |bytes: &[u8]| {
            fs::write(folder.path().join(name), bytes).unwrap();
            io::load::<Complex64>(folder.path().join(name)).map(|array| wide(&array))
        };
        let expected = load(&bytes).unwrap();

        for end in 0..bytes.len() {
            if let Ok(loaded) = load(&bytes[..end]) {
                // A PNG's last bytes come after the pixels and their checksum.
                assert!(name == "a.png" && loaded == expected, "{name} cut at {end}");
            }
        }

        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..1500 {
            let outcome = load(&mutated(&bytes, 1 + round % 3, &mut random));
            if has_checksum && let Ok(loaded) = outcome {
                assert_eq!(loaded, expected, "{name}, round {round}");
            }
        }

        // Put the sound file back, for the other half of its pair.
        load(&bytes).unwrap();
    }
}
