//! Compiled kernels that are kept in a file from one run to the next. Of wgpu's back ends, only Vulkan can do that.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::driver::Driver;
use crate::{Error, Result};

/// A driver's cache only grows, so a file beyond this is begun afresh.
const MOST_BYTES: usize = 64 << 20;

pub(super) struct SavedPipelines {
    pub cache: wgpu::PipelineCache,
    folder: PathBuf,
    path: PathBuf,
}

impl SavedPipelines {
    /// Starts from the device's file in `folder`, or from nothing if that is missing, damaged or another driver's.
    /// Gives `None` if the device cannot save pipelines.
    pub fn load(driver: &Driver, folder: &Path) -> Result<Option<Self>> {
        if !driver.device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return Ok(None);
        }
        let Some(name) = wgpu::util::pipeline_cache_key(&driver.device.adapter_info()) else { return Ok(None) };

        let path = folder.join(name);
        let file = std::fs::read(&path).unwrap_or_default();
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: checked_data(&file), fallback: true };
        // SAFETY: the data are what `get_data` gave for an adapter with this key, as their checksum shows.
        let cache = driver.create(0, |device| unsafe { device.create_pipeline_cache(&descriptor) })?;
        Ok(Some(Self { cache, folder: folder.to_owned(), path }))
    }

    /// Saves the kernels that have been compiled so far.
    pub fn save(&self) -> Result<()> {
        let Some(data) = self.cache.get_data() else { return Ok(()) };
        self.replace_file(&data).map_err(|cause| Error::io(&self.path, cause))
    }

    /// Replaces the file in one step, so that other processes never read a part of it.
    fn replace_file(&self, data: &[u8]) -> std::io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&checksum(data))?;
        draft.write_all(data)?;
        draft.persist(&self.path)?;
        Ok(())
    }
}

/// The checksum that starts the file. wgpu checks only its own header, and a driver may crash on damaged code.
fn checksum(data: &[u8]) -> [u8; 4] {
    simd_adler32::adler32(&data).to_le_bytes()
}

/// The driver's data in a saved `file`, unless they are damaged or too many.
fn checked_data(file: &[u8]) -> Option<&[u8]> {
    let (stated, data) = file.split_first_chunk()?;
    (*stated == checksum(data) && data.len() <= MOST_BYTES).then_some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_never_reaches_the_driver() {
        let data = b"compiled code";
        let mut file = [&checksum(data)[..], data].concat();
        assert_eq!(checked_data(&file), Some(&data[..]));
        assert_eq!(checked_data(&file[..file.len() - 1]), None);
        file[6] ^= 1;
        assert_eq!(checked_data(&file), None);
        assert_eq!(checked_data(&[]), None);
    }
}
