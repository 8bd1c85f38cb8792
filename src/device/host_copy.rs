//! Copies between host memory and mapped buffers, on several threads, since one thread cannot fill a PCIe link.
//!
//! The threads are not rayon's. A transfer holds its array's lock, and a rayon thread that waits takes up other tasks, which may
//! want that lock.

use super::driver::Driver;
use crate::Result;

/// Less than this is copied sooner than a thread starts.
const LEAST_BYTES_PER_THREAD: usize = 2 << 20;
const MOST_THREADS: usize = 8;

/// Each thread's share of a copy of `bytes`, which is never 0.
fn bytes_per_thread(bytes: usize) -> usize {
    let threads = (bytes / LEAST_BYTES_PER_THREAD).clamp(1, MOST_THREADS);
    if threads == 1 {
        return bytes.max(1);
    }
    bytes.div_ceil(threads.min(rayon::current_num_threads()))
}

/// Writes `data` to the start of a mapped `buffer`, and unmaps it.
pub(super) fn fill_mapped(driver: &Driver, buffer: &wgpu::Buffer, data: &[u8]) -> Result<()> {
    let padded_bytes = (data.len() as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
    let mut mapped = buffer.get_mapped_range_mut(..padded_bytes).map_err(|error| driver.lose(&error.to_string()))?;
    copy_write_only(data, mapped.slice(..data.len()));
    drop(mapped);
    buffer.unmap();
    Ok(())
}

/// Copies `data` to mapped memory of the same length, which must not be read. The calling thread takes the last share.
fn copy_write_only(data: &[u8], mut rest: wgpu::WriteOnly<'_, [u8]>) {
    std::thread::scope(|scope| {
        for source in data.chunks(bytes_per_thread(data.len())) {
            let (mut target, later) = rest.split_at(source.len());
            rest = later;
            if rest.is_empty() {
                target.copy_from_slice(source);
            } else {
                scope.spawn(move || target.copy_from_slice(source));
            }
        }
    });
}

/// Copies `source` to `target`, which is as long. The calling thread takes the first share.
pub(super) fn copy(source: &[u8], target: &mut [u8]) {
    let share = bytes_per_thread(source.len());
    let mut pairs = source.chunks(share).zip(target.chunks_mut(share));
    let own = pairs.next();
    std::thread::scope(|scope| {
        for (source, target) in pairs {
            scope.spawn(move || target.copy_from_slice(source));
        }
        if let Some((source, target)) = own {
            target.copy_from_slice(source);
        }
    });
}
