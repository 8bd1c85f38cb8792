//! Computing on data that do not fit in memory, a block at a time.
//!
//! ```
//! use larmor::{Complex32, NDArray, io, ops::Fft, stream::Pipeline};
//! # let folder = tempfile::tempdir().unwrap();
//! # let [scan, images] = ["scan.npy", "images.npy"].map(|name| folder.path().join(name));
//! # io::save(&scan, &NDArray::full([40, 32, 32], Complex32::ONE)?)?;
//! let kspace = io::open(&scan)?.sole_variable()?;
//! let mut output = io::Writer::create(&images)?;
//! let pipeline = Pipeline::new(&kspace).whole_axes(&[1, 2]).max_memory(100_000);
//! let report = pipeline.save_process::<Complex32, _>(&mut output, "", &Fft::inverse(&[1, 2]).centered())?;
//! output.finish()?;
//! assert!(report.blocks > 10);
//! # Ok::<(), larmor::Error>(())
//! ```

mod memory;
mod overlap;
mod pipeline;
mod placement;
mod plan;
mod process;
#[cfg(target_os = "linux")]
mod process_limits;

pub use memory::default_memory;
pub use overlap::Report;
pub use pipeline::Pipeline;
pub(crate) use pipeline::Receive;
