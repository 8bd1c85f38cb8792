//! Sharing many files, or the records in them, among the processes of a job.
//!
//! ```no_run
//! use larmor::io::split::{Lines, Rank, Search};
//! let inputs = Search::default().find("logs/*.txt;more/re:run-[0-9]+\\.txt")?;
//! let mut lines = inputs.records(Lines)?.shard(Rank::from_environment()?.shard);
//! while let Some(line) = lines.next_record()? {
//!     println!("{}", String::from_utf8_lossy(line));
//! }
//! # Ok::<(), larmor::Error>(())
//! ```

mod chunks;
mod files;
mod formats;
mod inputs;
mod launcher;
mod records;
mod search;

pub use chunks::Chunk;
pub use files::{FileInfo, FileSystem, LocalFiles, ReadSeek};
pub use formats::{FixedSize, Lines, RecordFormat};
pub use inputs::Inputs;
pub use launcher::Rank;
pub use records::Records;
pub use search::Search;
