//! Blocks, and sharing files and records among processes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, SeekFrom};
use std::path::{Path, PathBuf};

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::io::split::{
    Chunk, FileInfo, FileSystem, FixedSize, Inputs, Lines, ReadSeek, RecordFormat, Records, Search,
};
use larmor::layout::{Blocks, Shard};
use larmor::ndarray::{ArrayD, Slice};

use crate::support::*;

#[test]
fn a_block_grows_from_one_chunk_outward() {
    let extent = |blocks: larmor::Result<Blocks>| blocks.unwrap().extent().to_vec();
    assert_eq!(extent(Blocks::new([100, 200], &[10, 20], Blocks::DEFAULT_BUDGET)), [50, 200]);
    assert_eq!(extent(Blocks::new(([100, 200], ColumnMajor), &[10, 20], 10_000)), [100, 100]);
    assert_eq!(extent(Blocks::new([100, 200], &[1, 1], 399)), [1, 200]);
    assert_eq!(extent(Blocks::new([100, 200], &[500, 150], 10)), [100, 150]);
    assert_eq!(extent(Blocks::keeping([100, 200], &[10, 20], &[0], 7000)), [100, 60]);
    assert_eq!([&[4, 0][..], &[]].map(|shape| Blocks::new(shape, &vec![1; shape.len()], 10).unwrap().len()), [0, 1]);
    assert_refused(Blocks::new([4, 4], &[2, 0], 10), &["[2, 0]", "chunk"]);
}

#[test]
fn blocks_and_their_shards_tile_a_dataset_once_on_chunk_boundaries() {
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rank = random.usize(..5);
        let [shape, chunk] =
            [0..14, 1..8].map(|range| (0..rank).map(|_| random.usize(range.clone())).collect::<Vec<_>>());
        let whole: Vec<usize> = (0..rank).filter(|_| random.u8(..4) == 0).collect();
        let (budget, shards) = (random.usize(..400), random.usize(1..6));
        let blocks =
            Blocks::keeping((&shape, [RowMajor, ColumnMajor][seed as usize % 2]), &chunk, &whole, budget).unwrap();
        let least: usize = (0..rank)
            .map(|axis| if whole.contains(&axis) { shape[axis] } else { chunk[axis].min(shape[axis]) })
            .product();
        let joined: Vec<_> =
            (0..shards).flat_map(|index| blocks.clone().shard(Shard::new(index, shards).unwrap())).collect();
        assert_eq!(joined, blocks.collect::<Vec<_>>(), "seed {seed}");
        let mut visits = ArrayD::<u8>::zeros(shape.clone());
        for block in joined {
            assert!((1..=budget.max(least)).contains(&block.shape.iter().product()), "seed {seed}");
            assert!(
                (0..rank).all(|axis| block.start[axis] % chunk[axis] == 0)
                    && whole.iter().all(|&axis| block.shape[axis] == shape[axis])
            );
            visits.slice_each_axis_mut(|axis| Slice::from(block.range(axis.axis.0))).mapv_inplace(|count| count + 1);
        }
        assert!(visits.iter().all(|&count| count == 1), "seed {seed}");
    }
}

/// One folder, in memory.
struct Store(BTreeMap<PathBuf, Vec<u8>>);

impl FileSystem for Store {
    fn info(&self, path: &Path) -> std::io::Result<FileInfo> {
        let file = self.0.get(path).map(|bytes| FileInfo::file(path, bytes.len() as u64));
        file.or((path == "store").then(|| FileInfo::folder(path))).ok_or(std::io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> std::io::Result<Vec<FileInfo>> {
        self.0.keys().rev().map(|path| self.info(path)).collect()
    }

    fn open(&self, path: &Path) -> std::io::Result<Box<dyn ReadSeek>> {
        Ok(Box::new(Cursor::new(self.0[path].clone())))
    }
}

fn stored(files: impl IntoIterator<Item = Vec<u8>>) -> Inputs {
    let files = files.into_iter().enumerate().map(|(number, bytes)| (format!("store/{number:03}").into(), bytes));
    Search::default().within(Store(files.collect())).find("store").unwrap()
}

/// Pairs of bytes: a mark with the count of those that follow, which are never marks.
struct Marked;

impl RecordFormat for Marked {
    fn alignment(&self) -> usize {
        2
    }

    fn next_start(&self, file: &mut dyn ReadSeek, position: u64) -> std::io::Result<u64> {
        let mut rest = Vec::new();
        file.seek(SeekFrom::Start(position))?;
        file.read_to_end(&mut rest)?;
        Ok(position + 2 * rest.chunks(2).take_while(|pair| pair[0] != 0xff).count() as u64)
    }

    fn record_len(&self, bytes: &[u8]) -> Option<usize> {
        Some(2 + 2 * usize::from(*bytes.get(1)?)).filter(|&len| len <= bytes.len())
    }

    fn content<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        &record[2..]
    }
}

/// By a random mixture of the ways to read.
fn drain(records: &mut Records, random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    loop {
        let (before, mut chunk) = (all.len(), Chunk::default());
        match random.u8(..3) {
            0 => all.extend(records.next_record().unwrap().map(<[u8]>::to_vec)),
            1 => chunk = records.next_chunk().unwrap().unwrap_or_default(),
            _ => drop([(); 2].map(|()| records.append_chunk(&mut chunk).unwrap())),
        }
        all.extend(chunk.records().map(<[u8]>::to_vec));
        if all.len() == before {
            return all;
        }
    }
}

#[test]
fn the_shards_joined_are_the_records_once_and_in_order() {
    for seed in 0..450 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, size, mut expected) = (seed % 3, random.usize(1..9), Vec::new());
        let mut files = vec![Vec::new(); random.usize(1..6)];
        for (number, file) in files.iter_mut().enumerate() {
            let count = random.usize(usize::from(number == 0)..7);
            for place in 0..count {
                let len = [size, random.usize(..12) * random.usize(..4), 2 * random.usize(..9)][kind as usize];
                let record: Vec<u8> = (0..len).map(|_| random.alphanumeric() as u8).collect();
                let ending =
                    [&b"\n"[..], b"\r\n", b""][random.usize(..if place + 1 == count && len > 0 { 3 } else { 2 })];
                file.extend(
                    [record.clone(), [&record, ending].concat(), [&[0xff, len as u8 / 2], &record[..]].concat()]
                        [kind as usize]
                        .clone(),
                );
                expected.push(record);
            }
        }
        let inputs = stored(files);
        let records = [inputs.records(FixedSize(size)), inputs.records(Lines), inputs.records(Marked)]
            .into_iter()
            .nth(kind as usize);
        let mut records =
            records.unwrap().unwrap().buffer_bytes(random.usize(1..50)).prefetch(usize::from(seed % 5 == 0));
        let (parts, mut joined) = ([1, 2, 3, 7, 60][random.usize(..5)], Vec::new());
        for index in 0..parts {
            records = records.shard(Shard::new(index, parts).unwrap());
            records.next_record().unwrap();
            records.rewind();
            joined.extend(drain(&mut records, &mut random));
        }
        assert_eq!(joined, expected, "seed {seed}");
    }
}

#[test]
fn lines_stay_apart_and_bad_lengths_are_named() {
    let mut lines = stored(["\u{feff}a\r\nb".into(), "c".into()]).records(Lines).unwrap();
    let mut chunk = Chunk::default();
    while lines.append_chunk(&mut chunk).unwrap() {}
    assert_eq!((chunk.bytes(), chunk.records().next().unwrap()), ("\u{feff}a\r\nb\nc\n".as_bytes(), &b"a"[..]));
    assert_refused(stored([vec![0; 8], vec![0; 7]]).records(FixedSize(4)), &["store/001", "7 bytes", "4"]);
    assert_refused(stored([vec![0xff, 3, 0, 0]]).records(Marked).unwrap().next_chunk(), &["store/000", "truncated"]);
    assert_refused("2/2".parse::<Shard>(), &["from 0"]);
}

#[test]
fn fixed_size_records_come_out_as_batches_across_files() {
    let bytes = |range: std::ops::Range<i16>| range.flat_map(i16::to_le_bytes).collect();
    let mut records = stored([bytes(0..6), bytes(6..30)]).records(FixedSize(12)).unwrap();
    let first = records.next_batch::<i16>(&[2, 3], 3).unwrap().unwrap();
    assert_eq!((first.shape(), first.to_vec().unwrap()), (&[3, 2, 3][..], (0..18).collect()));
    assert_eq!(records.next_batch::<i16>(&[6], 3).unwrap().unwrap().shape(), [2, 6]);
    assert!(records.next_batch::<i16>(&[6], 3).unwrap().is_none());
    records.rewind();
    assert_refused(records.next_batch::<f32>(&[6], 3), &["12 bytes", "24"]);
}

#[test]
fn whole_files_are_dealt_by_size() {
    let inputs = stored([1, 9, 2, 4, 3, 1].map(|len| vec![0; len]));
    let lengths = |index, count| {
        inputs.shard(Shard::new(index, count).unwrap()).files().iter().map(|file| file.len).collect::<Vec<_>>()
    };
    assert_eq!([lengths(0, 2), lengths(1, 2)], [vec![1, 9], vec![2, 4, 3, 1]]);
    assert_eq!((0..9).map(|index| lengths(index, 9).len()).collect::<Vec<_>>(), [1, 1, 1, 1, 1, 1, 0, 0, 0]);
}

#[test]
fn a_specification_names_files_folders_globs_and_expressions() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    fs::create_dir_all(folder.path().join("in/deep")).unwrap();
    for name in ["in/b2.txt", "in/a1.txt", "in/a1.txt.bak", "in/.hidden", "in/deep/c3.txt", "x[1];y", "x1", "pair.cfl"]
    {
        fs::write(folder.path().join(name), "1").unwrap();
    }
    fs::write(folder.path().join("in/empty.txt"), "").unwrap();
    let find = |recursive, specification: &str| {
        let inputs = Search::default().recursive(recursive).find(specification.replace('@', root))?;
        let name = |file: &FileInfo| file.path.file_name().unwrap().to_str().unwrap().to_owned();
        Ok(inputs.files().iter().map(name).collect::<Vec<_>>().join(" "))
    };
    let cases = [
        (false, "@/in", "a1.txt a1.txt.bak b2.txt"),
        (true, "@/in/", "a1.txt a1.txt.bak b2.txt c3.txt"),
        (false, "@/in/b2.txt; @/in/*.txt;", "b2.txt a1.txt"),
        (false, "@/**/?[23].txt", "b2.txt c3.txt"),
        (false, r"re:@/in/[^/]\d\.txt", "a1.txt b2.txt"),
        (true, r"@/in/re:c3.txt|a1", "c3.txt"),
        (false, "@/x[1];y", "x[1];y"),
        (false, "@/x[1];@/pair", "x1 pair.cfl"),
    ];
    for (recursive, specification, expected) in cases {
        assert_eq!(find(recursive, specification).unwrap(), expected, "{specification}");
    }
    assert_refused(find(false, "@/in;@/in/*.h5"), &["*.h5", "no file matches"]);
    assert_refused(find(false, "@/in/empty.txt"), &["not empty"]);
    assert_refused(find(false, "re:@/in/("), &["regular expression"]);
}
