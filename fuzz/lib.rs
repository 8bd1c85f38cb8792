//! What the fuzz targets share: a scratch folder, and reading all that a file claims to hold.

#[path = "../tests/support/ismrmrd.rs"]
pub mod ismrmrd;
pub mod scans;

use std::path::PathBuf;
use std::sync::LazyLock;

use larmor::Complex64;
use larmor::io::{self, Content, Limits};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

pub fn path(name: &str) -> PathBuf {
    FOLDER.path().join(name)
}

pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = path(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Errors are welcome. An array that loads must have the shape that was listed, and agree with a part read by itself.
pub fn read_everything(name: &str, bytes: &[u8]) {
    let Ok(file) = io::open_with(write(name, bytes), Limits::default().inflated_bytes(1 << 22).entries(1 << 10)) else {
        return;
    };
    for entry in file.entries().iter().filter(|entry| matches!(entry.content, Content::Numeric(_))).take(8) {
        let Ok(variable) = file.variable(&entry.name) else { continue };
        let Ok(whole) = variable.read_cast::<Complex64>() else { continue };
        assert_eq!(whole.shape(), variable.shape());
        if whole.rank() > 0 && whole.len() <= 256 {
            let part = variable.step(0, 2).unwrap().read_cast::<Complex64>().unwrap();
            let bits = |elements: Vec<Complex64>| elements.into_iter().map(|z| [z.re, z.im].map(f64::to_bits));
            assert!(bits(part.to_vec().unwrap()).eq(bits(whole.view().step(0, 2).unwrap().to_vec().unwrap())));
        }
    }
}
