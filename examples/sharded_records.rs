//! Each rank averages its share of the frames in raw files: `mpirun -n 4 sharded_records 'frames/*.raw' 64 64`.
//!
//! Without arguments, it makes three small files and plays each of four ranks in turn.

use larmor::io::split::{FixedSize, Inputs, Rank, Search};
use larmor::layout::Shard;
use larmor::{Error, NDArray, Result, io};

fn average(inputs: &Inputs, shape: [usize; 2], shard: Shard) -> Result<()> {
    let mut records = inputs.records(FixedSize(4 * shape[0] * shape[1]))?.shard(shard).prefetch(2);
    let (mut total, mut count) = (NDArray::<f32>::zeros(shape)?, 0);
    while let Some(frames) = records.next_batch::<f32>(&shape, 32)? {
        total.update(|total| total + frames.sum(&[0]))?;
        count += frames.shape()[0];
    }
    println!("shard {shard}: {count} frames, with the mean {}", total.mean(..).item()? / count.max(1) as f32);
    Ok(())
}

fn main() -> Result<()> {
    if let [specification, rows, columns] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        let len = |text: &str| text.parse().map_err(|_| Error::invalid(format!("'{text}' is not a length")));
        return average(
            &Search::default().find(specification)?,
            [len(rows)?, len(columns)?],
            Rank::from_environment()?.shard,
        );
    }
    let folder = tempfile::tempdir().map_err(|cause| Error::invalid(cause.to_string()))?;
    for number in 1..=3 {
        io::save(folder.path().join(format!("{number}.raw")), &NDArray::full([50 * number, 8, 8], number as f32)?)?;
    }
    let inputs = Search::default().find(folder.path())?;
    (0..4).try_for_each(|rank| average(&inputs, [8, 8], Shard::new(rank, 4)?))
}
