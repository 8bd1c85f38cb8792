//! Seeded properties that every format has: round trips, parts, blocks, and surviving damage.

use std::fs;
use std::path::Path;

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::io::{self, MatVersion, Raw, SaveOptions, Variable, Writer};
use larmor::layout::Blocks;
use larmor::{ArrayRef, Complex32, Complex64, Element, NDArray};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// A way to save an array.
#[derive(Clone, Copy, Debug)]
struct Kind {
    name: &'static str,
    version: Option<MatVersion>,
    is_chunked: bool,
}

fn kinds() -> Vec<Kind> {
    let kind = |name, version, is_chunked| Kind { name, version, is_chunked };
    let mut kinds: Vec<Kind> =
        ["a.npy", "a.cfl", "a.nii", "a.nii.gz", "a.raw"].map(|name| kind(name, None, false)).into();
    kinds.extend([MatVersion::V5, MatVersion::V7].map(|version| kind("a.mat", Some(version), false)));
    if cfg!(feature = "hdf5") {
        kinds.extend(
            [false, true]
                .into_iter()
                .flat_map(|chunked| [kind("a.h5", None, chunked), kind("a.mat", Some(MatVersion::V7_3), chunked)]),
        );
    }
    kinds
}

impl Kind {
    fn writer(self, folder: &Path) -> Writer {
        self.version.into_iter().fold(Writer::create(folder.join(self.name)).unwrap(), Writer::mat_version)
    }

    fn options(self, rank: usize, random: &mut fastrand::Rng) -> SaveOptions {
        let chunk: Vec<usize> = (0..rank).map(|_| random.usize(1..6)).collect();
        match (self.is_chunked, random.u8(..3)) {
            (false, _) => SaveOptions::default(),
            (true, 0) => SaveOptions::default().chunk(&chunk),
            (true, 1) => SaveOptions::default().deflate(1),
            (true, _) => SaveOptions::default().chunk(&chunk).deflate(4),
        }
    }

    fn save<T: Element>(self, folder: &Path, array: &ArrayRef<T>, random: &mut fastrand::Rng) -> Variable {
        let mut file = self.writer(folder);
        file.write_with("a", array, &self.options(array.rank(), random)).unwrap();
        file.finish().unwrap();
        self.open::<T>(folder, array.shape())
    }

    /// With the trailing axes of length 1 that the format added or dropped put right.
    fn open<T: Element>(self, folder: &Path, shape: &[usize]) -> Variable {
        let path = folder.join(self.name);
        let file = if self.name == "a.raw" { Raw::new(T::DTYPE, shape).open(path) } else { io::open(path) };
        let mut variable = file.unwrap().sole_variable().unwrap();
        while variable.shape().len() > shape.len() {
            assert_eq!(variable.shape()[shape.len()], 1, "{self:?}");
            variable = variable.index_axis(shape.len(), 0).unwrap();
        }
        let variable = (variable.shape().len()..shape.len()).try_fold(variable, Variable::insert_axis).unwrap();
        assert_eq!(variable.shape(), shape, "{self:?}");
        variable
    }
}

fn cases(count: u64) -> impl Iterator<Item = (Kind, u64, fastrand::Rng)> {
    kinds().into_iter().flat_map(move |kind| (0..count).map(move |seed| (kind, seed, fastrand::Rng::with_seed(seed))))
}

#[test]
fn views_of_any_layout_keep_their_indices() {
    let folder = tempfile::tempdir().unwrap();
    for (kind, seed, mut random) in cases(25) {
        let array = random_complex(random_shape(&mut random), seed);
        let view = if seed < 8 { array.view() } else { random_view(&mut random, &array) };
        if view.is_empty() && kind.name.contains("nii") {
            assert_refused(io::save(folder.path().join(kind.name), &view), &["empty"]);
            continue;
        }
        let loaded = kind.save(folder.path(), &view, &mut random).read::<Complex32>().unwrap();
        assert_eq!(loaded.to_vec().unwrap(), view.to_vec().unwrap(), "{kind:?}, seed {seed}");
    }
}

#[test]
fn every_type_keeps_its_bits() {
    fn check<T: Element>(folder: &Path) {
        for (kind, _, mut random) in cases(1).filter(|(kind, ..)| kind.name != "a.cfl") {
            let mut elements = vec![T::default(); 35];
            random.fill(bytemuck::cast_slice_mut(&mut elements));
            let variable = kind.save(folder, &NDArray::from_vec([5, 7], elements.clone()).unwrap(), &mut random);
            let loaded = variable.read::<T>().unwrap().to_vec().unwrap();
            assert_eq!(variable.dtype(), T::DTYPE, "{kind:?}");
            assert_eq!(
                bytemuck::cast_slice::<T, u8>(&loaded),
                bytemuck::cast_slice::<T, u8>(&elements),
                "{kind:?}, {}",
                T::DTYPE
            );
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let integers =
        [check::<u8>, check::<i8>, check::<u16>, check::<i16>, check::<u32>, check::<i32>, check::<u64>, check::<i64>];
    integers
        .into_iter()
        .chain([check::<f32>, check::<f64>, check::<Complex32>, check::<Complex64>])
        .for_each(|check| check(folder.path()));
}

#[test]
fn a_part_that_is_read_equals_that_view_of_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    for (kind, seed, mut random) in cases(6) {
        let shape: Vec<usize> = (0..random.usize(1..5)).map(|_| random.usize(1..12)).collect();
        let array = random_complex(&shape, seed);
        let whole = kind.save(folder.path(), &array, &mut random);
        for _ in 0..12 {
            let (mut part, mut view) = (whole.clone(), array.view());
            while !view.is_empty() && view.rank() > 0 && random.u8(..5) > 0 {
                let axis = random.usize(..view.rank());
                let (index, step) = (random.usize(..view.shape()[axis]), random.usize(1..5));
                let range = index..random.usize(index..=view.shape()[axis]);
                (part, view) = match random.u8(..4) {
                    0 => (part.slice(axis, range.clone()).unwrap(), view.slice(axis, range).unwrap()),
                    1 => (part.step(axis, step).unwrap(), view.step(axis, step as isize).unwrap()),
                    2 => (part.insert_axis(axis).unwrap(), view.insert_axis(axis).unwrap()),
                    _ => (part.index_axis(axis, index).unwrap(), view.index_axis(axis, index).unwrap()),
                };
            }
            assert_eq!(wide(&part.read::<Complex64>().unwrap()), wide(&view), "{kind:?}, seed {seed}, {part:?}");
        }
    }
}

#[test]
fn blocks_written_in_any_sequence_and_order_make_the_array() {
    let folder = tempfile::tempdir().unwrap();
    for (kind, seed, mut random) in cases(8) {
        // The larger ones are spooled where they cut across the file's order.
        let shape: Vec<usize> =
            if seed < 2 { vec![23, 19, 31] } else { (0..random.usize(1..5)).map(|_| random.usize(1..9)).collect() };
        let (array, order) = (random_complex(&shape, seed), [RowMajor, ColumnMajor][seed as usize % 2]);
        let mut blocks: Vec<_> =
            Blocks::new((&shape, order), &vec![2; shape.len()], array.len() / 5).unwrap().collect();
        random.shuffle(&mut blocks);
        let mut file = kind.writer(folder.path());
        let mut filling = file.write_blocks("a", (&shape, order), &kind.options(shape.len(), &mut random)).unwrap();
        for block in blocks {
            let part = (0..shape.len()).fold(array.view(), |view, axis| view.slice(axis, block.range(axis)).unwrap());
            filling.write(&block.start, &part).unwrap();
        }
        filling.finish().unwrap();
        file.finish().unwrap();
        let variable = kind.open::<Complex32>(folder.path(), &shape);
        let mut joined = NDArray::<Complex32>::zeros(&shape).unwrap();
        for (block, part) in variable.read_blocks::<Complex32>(variable.blocks(&[], 500).unwrap()).map(Result::unwrap) {
            (0..shape.len())
                .fold(joined.view_mut(), |view, axis| view.slice(axis, block.range(axis)).unwrap())
                .assign(&part)
                .unwrap();
        }
        assert_eq!(joined.to_vec().unwrap(), array.to_vec().unwrap(), "{kind:?}, seed {seed}");
    }
}

#[test]
fn arrays_larger_than_a_slab_and_a_deflate_batch_join_up() {
    let folder = tempfile::tempdir().unwrap();
    let array = NDArray::from_fn([7, 401, 403], |i| Complex32::new((i[0] * 401 + i[1]) as f32, i[2] as f32)).unwrap();
    for kind in kinds() {
        let mut file = kind.writer(folder.path());
        let options = if kind.is_chunked { SaveOptions::default().deflate(1) } else { SaveOptions::default() };
        file.write_with("a", &array, &options).unwrap();
        file.finish().unwrap();
        let loaded = kind.open::<Complex32>(folder.path(), array.shape()).read::<Complex32>().unwrap();
        assert_eq!(loaded.not_equal(&array).sum(..).item().unwrap(), 0, "{kind:?}");
    }
}

#[test]
fn blocks_that_miss_or_overlap_leave_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, row) = (folder.path().join("a.npy"), NDArray::full([1, 3], 1u8).unwrap());
    for (rows, reason) in [(&[0][..], "had 3 elements"), (&[1, 1], "overlap")] {
        let mut file = Writer::create(&path).unwrap();
        let mut filling = file.write_blocks("", [2, 3], &SaveOptions::default()).unwrap();
        assert_refused(filling.write(&[2, 0], &row), &["does not lie within", "[2, 3]"]);
        rows.iter().for_each(|&index| filling.write(&[index, 0], &row).unwrap());
        assert_refused(filling.finish(), &[reason]);
        assert_refused(file.finish(), &["partly written"]);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

/// libhdf5 is not ours to vouch for, and a raw file has nothing to parse.
#[test]
fn a_cut_file_is_refused_and_a_mutated_one_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let array = random_complex([3, 2], 1);
    let is_ours = |kind: &Kind| !["a.h5", "a.raw"].contains(&kind.name) && kind.version != Some(MatVersion::V7_3);
    let mut files: Vec<(&str, Vec<u8>, bool)> = Vec::new();
    for (kind, _, mut random) in cases(1).filter(|(kind, ..)| is_ours(kind)) {
        let has_checksum = !kind.save(folder.path(), &array, &mut random).entry().filters.is_empty();
        files.push((kind.name, fs::read(folder.path().join(kind.name)).unwrap(), has_checksum));
    }
    files.push(("a.hdr", b"# Dimensions\n3 2".into(), false));
    files.push(("a.mat", crate::mat::version_4(false, "z", [3, 2], true, &[0.5; 12]), false));
    io::save(folder.path().join("a.png"), &NDArray::full([9, 8, 3], 7u8).unwrap()).unwrap();
    files.push(("a.png", fs::read(folder.path().join("a.png")).unwrap(), true));
    for (name, whole, has_checksum) in files {
        let load = |bytes: &[u8]| {
            fs::write(folder.path().join(name), bytes).unwrap();
            io::load::<Complex64>(folder.path().join(name)).map(|array| wide(&array))
        };
        let expected = load(&whole).unwrap();
        for end in 0..whole.len() {
            // A PNG's last bytes come after the pixels and their checksum.
            assert!(
                load(&whole[..end]).ok().is_none_or(|cut| name == "a.png" && cut == expected),
                "{name} cut at {end}"
            );
        }
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..1500 {
            let mut bytes = whole.clone();
            for _ in 0..=round % 3 {
                let byte = &mut bytes[random.usize(..whole.len())];
                *byte = [*byte ^ 1 << random.u8(..8), 0, 0xff, b'9'][random.usize(..4)];
            }
            assert!(
                load(&bytes).ok().is_none_or(|loaded| !has_checksum || loaded == expected),
                "{name}, round {round}"
            );
        }
        load(&whole).unwrap();
    }
}
