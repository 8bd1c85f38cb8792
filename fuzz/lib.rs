//! What the fuzz targets share: a scratch folder, and reading all that a file claims to hold.

#[path = "../tests/support/ismrmrd.rs"]
pub mod ismrmrd;
pub mod scans;
#[path = "../tests/support/twix.rs"]
pub mod twix;

use std::path::PathBuf;
use std::sync::LazyLock;

use larmor::io::{self, Content, Limits, Variable};
use larmor::{ArrayRef, Complex64};

/// How many of a file's numeric arrays, and of its texts, are read.
const MOST_ARRAYS: usize = 8;
/// An array with more elements is read only whole.
const MOST_COMPARED: usize = 256;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// Returns the path of `name` in the scratch folder.
pub fn path(name: &str) -> PathBuf {
    FOLDER.path().join(name)
}

/// Writes a file in the scratch folder, and returns its path.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = path(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Writes `bytes` to a file called `name`, and reads the arrays and texts that it lists. Errors are welcome, but panics are not.
pub fn read_everything(name: &str, bytes: &[u8]) {
    let limits = Limits::default().inflated_bytes(1 << 22).entries(1 << 10);
    let Ok(file) = io::open_with(write(name, bytes), limits) else { return };

    let numeric_entries = file.entries().iter().filter(|entry| matches!(entry.content, Content::Numeric(_)));
    for entry in numeric_entries.take(MOST_ARRAYS) {
        if let Ok(variable) = file.variable(&entry.name) {
            check_variable(variable);
        }
    }
    for entry in file.entries().iter().filter(|entry| entry.is_text()).take(MOST_ARRAYS) {
        file.read_text(&entry.name).ok();
    }
}

/// Checks that an array that loads has the shape that was listed, and agrees with a part that is read by itself.
fn check_variable(variable: Variable) {
    let Ok(whole) = variable.read_cast::<Complex64>() else { return };
    assert_eq!(whole.shape(), variable.shape());

    if whole.rank() > 0 && whole.len() <= MOST_COMPARED {
        let every_other_row = variable.step(0, 2).unwrap().read_cast::<Complex64>().unwrap();
        assert_eq!(bits(&every_other_row), bits(&whole.view().step(0, 2).unwrap()));
    }
}

/// Returns the bits of each element's parts, so that NaN equals itself.
fn bits(array: &ArrayRef<Complex64>) -> Vec<[u64; 2]> {
    array.to_vec().unwrap().iter().map(|z| [z.re.to_bits(), z.im.to_bits()]).collect()
}
