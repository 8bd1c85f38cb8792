//! Shares the frames in raw files among the processes of a job, each of which averages its own share, or shard.
//!
//! ```sh
//! cargo build --release --example sharded_records
//! mpirun -n 4 target/release/examples/sharded_records 'frames/*.raw' ROWS COLUMNS
//! ```
//!
//! Without arguments, it makes three small files and does the work of each of four processes in turn.

use larmor::io::split::{FixedSize, Inputs, Rank, Search};
use larmor::layout::Shard;
use larmor::{Error, NDArray, Result, io};

const FRAMES_PER_BATCH: usize = 32;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [pattern, rows, columns] = arguments.as_slice() else {
        return simulate_four_processes();
    };
    let inputs = Search::default().find(pattern)?;
    let frame_shape = [parse_length(rows)?, parse_length(columns)?];

    // `mpirun` and `srun` tell each process its number, or rank, in environment variables.
    let shard = Rank::from_environment()?.shard;
    print_mean(&inputs, frame_shape, shard)
}

/// Prints the mean of the frames in one shard of `inputs`, which hold `f32` values and nothing else.
fn print_mean(inputs: &Inputs, frame_shape: [usize; 2], shard: Shard) -> Result<()> {
    // Each frame is a record. Another thread reads up to two chunks of them ahead.
    let frame_bytes = frame_shape[0] * frame_shape[1] * size_of::<f32>();
    let mut records = inputs.records(FixedSize(frame_bytes))?.shard(shard).prefetch(2);

    let mut total = NDArray::<f32>::zeros(frame_shape)?;
    let mut count = 0;
    while let Some(frames) = records.next_batch::<f32>(&frame_shape, FRAMES_PER_BATCH)? {
        total.update(|total| total + frames.sum(0))?;
        count += frames.shape()[0];
    }

    // A shard may have no frames.
    let mean = total.mean(..).item()? / count.max(1) as f32;
    println!("shard {shard}: {count} frames, with the mean {mean}");
    Ok(())
}

/// Makes files of 50, 100 and 150 frames, and does the work of each process of a job of four.
fn simulate_four_processes() -> Result<()> {
    let folder = tempfile::tempdir().map_err(|cause| Error::invalid(cause.to_string()))?;
    for number in 1..=3 {
        let frames = NDArray::full([50 * number, 8, 8], number as f32)?;
        io::save(folder.path().join(format!("{number}.raw")), &frames)?;
    }

    let inputs = Search::default().find(folder.path())?;
    for rank in 0..4 {
        print_mean(&inputs, [8, 8], Shard::new(rank, 4)?)?;
    }
    Ok(())
}

fn parse_length(text: &str) -> Result<usize> {
    text.parse().map_err(|_| Error::invalid(format!("'{text}' is not a length")))
}
