//! Cutting a dataset into blocks, and sharing files and records among processes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, ErrorKind, SeekFrom};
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

    // An empty dataset has no block, and one of rank 0 has one.
    let count = |shape: &[usize]| Blocks::new(shape, &vec![1; shape.len()], 10).unwrap().len();
    assert_eq!(count(&[4, 0]), 0);
    assert_eq!(count(&[]), 1);
    assert_refused(Blocks::new([4, 4], &[2, 0], 10), &["[2, 0]", "chunk"]);
}

#[test]
fn blocks_and_their_shards_tile_a_dataset_once_on_chunk_boundaries() {
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rank = random.usize(..5);
        let shape: Vec<usize> = (0..rank).map(|_| random.usize(0..14)).collect();
        let chunk: Vec<usize> = (0..rank).map(|_| random.usize(1..8)).collect();
        let whole_axes: Vec<usize> = (0..rank).filter(|_| random.u8(..4) == 0).collect();
        let budget = random.usize(..400);
        let shards = random.usize(1..6);
        let order = if seed % 2 == 0 { RowMajor } else { ColumnMajor };
        let blocks = Blocks::keeping((&shape, order), &chunk, &whole_axes, budget).unwrap();

        let mut joined = Vec::new();
        for index in 0..shards {
            joined.extend(blocks.clone().shard(Shard::new(index, shards).unwrap()));
        }
        assert_eq!(joined, blocks.collect::<Vec<_>>(), "seed {seed}");

        // A block has at least one chunk and the whole axes, whatever the budget.
        let least_len = |axis| if whole_axes.contains(&axis) { shape[axis] } else { chunk[axis].min(shape[axis]) };
        let most_elements = budget.max((0..rank).map(least_len).product());

        let mut visits = ArrayD::<u8>::zeros(shape.clone());
        for block in joined {
            assert!((1..=most_elements).contains(&block.shape.iter().product()), "seed {seed}");
            assert!((0..rank).all(|axis| block.start[axis] % chunk[axis] == 0), "seed {seed}");
            assert!(whole_axes.iter().all(|&axis| block.shape[axis] == shape[axis]), "seed {seed}");
            let mut covered = visits.slice_each_axis_mut(|axis| Slice::from(block.range(axis.axis.index())));
            covered += 1;
        }
        assert!(visits.iter().all(|&count| count == 1), "seed {seed}");
    }
}

/// A file system in memory, whose only folder is called `store`. It lists its files backwards, so that they must be sorted.
struct Store(BTreeMap<PathBuf, Vec<u8>>);

impl FileSystem for Store {
    fn info(&self, path: &Path) -> std::io::Result<FileInfo> {
        match self.0.get(path) {
            Some(bytes) => Ok(FileInfo::file(path, bytes.len() as u64)),
            None if path == "store" => Ok(FileInfo::folder(path)),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, _: &Path) -> std::io::Result<Vec<FileInfo>> {
        self.0.keys().rev().map(|path| self.info(path)).collect()
    }

    fn open(&self, path: &Path) -> std::io::Result<Box<dyn ReadSeek>> {
        Ok(Box::new(Cursor::new(self.0[path].clone())))
    }
}

/// Puts `files` in a store as `000`, `001` and so on, and finds them there.
fn stored(files: impl IntoIterator<Item = Vec<u8>>) -> Inputs {
    let files = files.into_iter().enumerate().map(|(number, bytes)| (format!("store/{number:03}").into(), bytes));
    Search::default().within(Store(files.collect())).find("store").unwrap()
}

/// A user's format, made of pairs of bytes. A record's first pair is [`MARK`] and the number of pairs that follow.
struct Marked;

/// No other pair starts with this byte.
const MARK: u8 = 0xff;

impl RecordFormat for Marked {
    fn alignment(&self) -> usize {
        2
    }

    fn next_start(&self, file: &mut dyn ReadSeek, position: u64) -> std::io::Result<u64> {
        let mut rest = Vec::new();
        file.seek(SeekFrom::Start(position))?;
        file.read_to_end(&mut rest)?;
        let pairs_before_mark = rest.chunks(2).take_while(|pair| pair[0] != MARK).count();
        Ok(position + 2 * pairs_before_mark as u64)
    }

    fn record_len(&self, bytes: &[u8]) -> Option<usize> {
        let pairs = usize::from(*bytes.get(1)?);
        let len = 2 + 2 * pairs;
        if len <= bytes.len() { Some(len) } else { None }
    }

    fn content<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        &record[2..]
    }
}

/// Reads the next few records in one of the three ways to read, chosen at random. Returns none at the end.
fn read_some(records: &mut Records, random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let chunk = match random.u8(..3) {
        0 => {
            let Some(record) = records.next_record().unwrap() else { return Vec::new() };
            return vec![record.to_vec()];
        }
        1 => records.next_chunk().unwrap().unwrap_or_default(),
        _ => {
            let mut two_chunks = Chunk::default();
            records.append_chunk(&mut two_chunks).unwrap();
            records.append_chunk(&mut two_chunks).unwrap();
            two_chunks
        }
    };
    chunk.records().map(<[u8]>::to_vec).collect()
}

/// How the records in a file are told apart.
#[derive(Clone, Copy)]
enum Framing {
    FixedSize(usize),
    Lines,
    Marked,
}

impl Framing {
    /// Returns the content of a random record.
    fn random_record(self, random: &mut fastrand::Rng) -> Vec<u8> {
        let line_len = random.usize(..12) * random.usize(..4);
        let marked_len = 2 * random.usize(..9);
        let len = match self {
            Self::FixedSize(size) => size,
            Self::Lines => line_len,
            Self::Marked => marked_len,
        };
        (0..len).map(|_| random.alphanumeric() as u8).collect()
    }

    /// Returns `record` as a file holds it. A file's last line may lack its ending, unless it is empty.
    fn frame(self, record: &[u8], is_last: bool, random: &mut fastrand::Rng) -> Vec<u8> {
        let endings: &[&[u8]] = if is_last && !record.is_empty() { &[b"\n", b"\r\n", b""] } else { &[b"\n", b"\r\n"] };
        let ending = endings[random.usize(..endings.len())];
        match self {
            Self::FixedSize(_) => record.to_vec(),
            Self::Lines => [record, ending].concat(),
            Self::Marked => [&[MARK, record.len() as u8 / 2], record].concat(),
        }
    }

    fn open(self, inputs: &Inputs) -> Records {
        match self {
            Self::FixedSize(size) => inputs.records(FixedSize(size)).unwrap(),
            Self::Lines => inputs.records(Lines).unwrap(),
            Self::Marked => inputs.records(Marked).unwrap(),
        }
    }
}

#[test]
fn the_shards_joined_are_the_records_once_and_in_order() {
    for seed in 0..450 {
        let mut random = fastrand::Rng::with_seed(seed);
        let framings = [Framing::FixedSize(random.usize(1..9)), Framing::Lines, Framing::Marked];
        let framing = framings[seed as usize % 3];

        // Any file but the first may be empty.
        let mut expected = Vec::new();
        let mut files = vec![Vec::new(); random.usize(1..6)];
        for (number, file) in files.iter_mut().enumerate() {
            let fewest = if number == 0 { 1 } else { 0 };
            let count = random.usize(fewest..7);
            for place in 0..count {
                let record = framing.random_record(&mut random);
                file.extend(framing.frame(&record, place + 1 == count, &mut random));
                expected.push(record);
            }
        }

        let chunks_ahead = if seed % 5 == 0 { 1 } else { 0 };
        let mut records = framing.open(&stored(files)).buffer_bytes(random.usize(1..50)).prefetch(chunks_ahead);
        let shards = [1, 2, 3, 7, 60][random.usize(..5)];
        let mut joined = Vec::new();
        for index in 0..shards {
            // Rewinding must undo a read.
            records = records.shard(Shard::new(index, shards).unwrap());
            records.next_record().unwrap();
            records.rewind();
            loop {
                let some = read_some(&mut records, &mut random);
                if some.is_empty() {
                    break;
                }
                joined.extend(some);
            }
        }
        assert_eq!(joined, expected, "seed {seed}");
    }
}

#[test]
fn lines_stay_apart_and_bad_lengths_are_named() {
    let mut lines = stored(["\u{feff}a\r\nb".into(), "c".into()]).records(Lines).unwrap();
    let mut chunk = Chunk::default();
    while lines.append_chunk(&mut chunk).unwrap() {}
    assert_eq!(chunk.bytes(), "\u{feff}a\r\nb\nc\n".as_bytes());
    assert_eq!(chunk.records().next().unwrap(), b"a");

    assert_refused(stored([vec![0; 8], vec![0; 7]]).records(FixedSize(4)), &["store/001", "7 bytes", "4"]);
    assert_refused(stored([vec![MARK, 3, 0, 0]]).records(Marked).unwrap().next_chunk(), &["store/000", "truncated"]);
    assert_refused("2/2".parse::<Shard>(), &["from 0"]);
}

#[test]
fn fixed_size_records_come_out_as_batches_across_files() {
    let bytes = |range: std::ops::Range<i16>| range.flat_map(i16::to_le_bytes).collect();
    let mut records = stored([bytes(0..6), bytes(6..30)]).records(FixedSize(12)).unwrap();
    let first = records.next_batch::<i16>(&[2, 3], 3).unwrap().unwrap();
    assert_eq!(first.shape(), [3, 2, 3]);
    assert_eq!(first.to_vec().unwrap(), Vec::from_iter(0..18));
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
    assert_eq!(lengths(0, 2), [1, 9]);
    assert_eq!(lengths(1, 2), [2, 4, 3, 1]);

    // With more shards than files, each file has a shard to itself.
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

    // Each @ stands for the folder.
    let find = |recursive, specification: &str| {
        let inputs = Search::default().recursive(recursive).find(specification.replace('@', root))?;
        let name = |file: &FileInfo| file.path.file_name().unwrap().to_str().unwrap().to_owned();
        Ok(inputs.files().iter().map(name).collect::<Vec<_>>().join(" "))
    };
    // Whether the search is recursive, what it is for, and the names that it should find.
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

    let recursive = false;
    assert_refused(find(recursive, "@/in;@/in/*.h5"), &["*.h5", "no file matches"]);
    assert_refused(find(recursive, "@/in/empty.txt"), &["not empty"]);
    assert_refused(find(recursive, "re:@/in/("), &["regular expression"]);
}
