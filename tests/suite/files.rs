//! NumPy, BART and PNG files, and what saving promises for every format.

use std::fs;
use std::path::Path;

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::{Complex64, DType, NDArray, SyncSource, io};

use crate::support::*;

/// Returns the bytes of a `.npy` file, as its specification lays them out.
pub fn npy(version: u8, dictionary: &str, data: &[u8]) -> Vec<u8> {
    let length = (dictionary.len() as u32).to_le_bytes();
    let length_bytes = if version == 1 { 2 } else { 4 };
    [b"\x93NUMPY", &[version, 0][..], &length[..length_bytes], dictionary.as_bytes(), data].concat()
}

/// Writes `bytes` to a temporary file called `name`, and calls `read` with its path.
pub fn with_file<T>(name: &str, bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    read(&path)
}

/// Loads the elements of a file that holds `bytes`, and whose name says nothing of its format.
fn load<T: larmor::Element>(bytes: &[u8]) -> larmor::Result<Vec<T>> {
    with_file("any.name", bytes, |path| io::load(path)?.to_vec())
}

#[test]
fn npy_versions_orders_and_types_load() {
    let header = |descr: &str, rest: &str| format!("{{'descr': '{descr}', 'fortran_order': {rest}}}\n");
    let shorts = [0, 1, 0, 2, 0, 3, 255, 252];

    let row_major = npy(1, &header(">i2", "False, 'shape': (2, 2), "), &shorts);
    assert_eq!(load::<i16>(&row_major).unwrap(), [1, 2, 3, -4]);

    // Python 2 wrote an L after its long integers.
    let column_major = npy(2, &header(">i2", "True, 'shape': (2L, 2L)"), &shorts);
    assert_eq!(load::<f32>(&column_major).unwrap(), [1.0, 3.0, 2.0, -4.0]);

    let booleans = npy(3, &header("|b1", "False, 'shape': (2,)"), &[1, 0]);
    assert_eq!(load::<u8>(&booleans).unwrap(), [1, 0]);

    let half_precision = npy(1, &header("<f2", "False, 'shape': ()"), &[0x00, 0xbe]);
    assert_eq!(load::<f32>(&half_precision).unwrap(), [-1.5]);

    let parts = [1.5f32.to_be_bytes(), (-2f32).to_be_bytes()].concat();
    let complex = npy(1, &header(">c8", "False, 'shape': (1,)"), &parts);
    assert_eq!(load::<Complex64>(&complex).unwrap(), [Complex64::new(1.5, -2.0)]);

    let empty = npy(1, &header("<f8", "False, 'shape': (3, 0)"), &[]);
    assert_eq!(load::<f64>(&empty).unwrap().len(), 0);
}

#[test]
fn npy_refusals_name_the_cause() {
    let file = |descr: &str, shape: &str| {
        npy(1, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), &[0; 16])
    };
    assert_refused(load::<f64>(&file("'|O'", "(1,)")), &["pickled"]);
    assert_refused(load::<f64>(&file("[('a', '<f4')]", "(1,)")), &["named fields"]);
    assert_refused(load::<f64>(&file("'<U4'", "(1,)")), &["<U4"]);
    assert_refused(load::<f64>(&file("'<f8'", "(3,)")), &["too short", "24", "16"]);
    assert_refused(load::<f64>(&file("'<f8'", "(-1,)")), &["shape"]);
    assert_refused(load::<f64>(&file("'<f8'", "(4294967296, 4294967296)")), &["does not fit"]);
    assert_refused(load::<f32>(&file("'<f8'", "(2,)")), &["f64", "f32", "read_cast"]);
    assert_refused(load::<f64>(&file("'<c8'", "(2,)")), &["c32", "f64"]);
    assert_refused(load::<f64>(&file("'<f8'", "(2,)")[..30]), &["truncated"]);
    assert_refused(load::<f64>(b""), &["empty"]);
    assert_refused(load::<f64>(b"1, 2, 3"), &["no known format"]);
}

#[test]
fn npy_is_written_as_numpy_writes_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    io::save(&path, &NDArray::from_vec(([2, 3], ColumnMajor), vec![1i16, 2, 3, 4, 5, -1]).unwrap()).unwrap();
    let dictionary = format!("{:117}\n", "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }");
    assert_eq!(fs::read(&path).unwrap(), npy(1, &dictionary, &[1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 255, 255]));
}

#[test]
fn a_large_file_is_read_in_parts_that_join_up() {
    const LEN: u32 = 2_500_001;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.npy");
    io::save(&path, &NDArray::from_vec(LEN as usize, (0..LEN).collect()).unwrap()).unwrap();

    let as_stored = io::load::<u32>(&path).unwrap();
    assert!(as_stored.host().unwrap().iter().eq(0..LEN));
    let widened = io::load::<Complex64>(&path).unwrap();
    assert!(widened.host().unwrap().iter().eq((0..LEN).map(|i| f64::from(i).into())));
}

#[test]
fn cfl_is_column_major_complex_and_goes_by_any_of_its_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let array = NDArray::from_vec(([1, 2, 2, 1], RowMajor), vec![1.0f64, 2.0, 3.0, 4.0]).unwrap();
    io::save(path("v1.2.cfl"), &array).unwrap();

    let expected_header = format!("# Dimensions\n1 2 2 {}\n", "1 ".repeat(13));
    assert_eq!(fs::read_to_string(path("v1.2.hdr")).unwrap(), expected_header);
    let expected_data = [1f32, 0.0, 3.0, 0.0, 2.0, 0.0, 4.0, 0.0].map(f32::to_le_bytes).concat();
    assert_eq!(fs::read(path("v1.2.cfl")).unwrap(), expected_data);

    for name in ["v1.2.cfl", "v1.2.hdr", "v1.2"] {
        let loaded = io::load_any(path(name)).unwrap();
        assert_eq!(loaded.dtype(), DType::C32, "{name}");
        assert_eq!(loaded.shape(), [1, 2, 2], "{name}");
    }
}

#[test]
fn cfl_headers_load_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let shape_with = |header: &[u8]| {
        fs::write(folder.path().join("a.hdr"), header).unwrap();
        io::load_any(folder.path().join("a.hdr")).map(|array| array.shape().to_vec())
    };
    fs::write(folder.path().join("a.cfl"), [0; 48]).unwrap();
    fs::write(folder.path().join("other name.bin"), [0; 16]).unwrap();

    let with_loose_spaces = "\u{feff}# Dimensions \r\n\r\n2\t3 1 1 ";
    let with_other_sections = "# Command\nones 2\n# New\n# Dimensions\n2 3\n# Creator\nBART\n";
    let in_utf16: Vec<u8> = "\u{feff}# Dimensions\r\n2 3\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for header in [with_loose_spaces.as_bytes(), with_other_sections.as_bytes(), &in_utf16] {
        assert_eq!(shape_with(header).unwrap(), [2, 3]);
    }
    assert_eq!(shape_with(b"# Data\nother name.bin\n# Dimensions\n1 2\n").unwrap(), [1, 2]);

    assert_refused(shape_with(b"# Dimensions\n2 4\n"), &["a.cfl", "too short", "64", "48"]);
    assert_refused(shape_with(b"# Dimensions\n2 2\n"), &["too long"]);
    assert_refused(shape_with(b"# Dimensions\n2 x\n"), &["a.hdr", "2 x"]);
    fs::remove_file(folder.path().join("a.hdr")).unwrap();
    assert_refused(io::load_any(folder.path().join("a.cfl")), &["a.hdr"]);
}

#[test]
fn a_failed_save_leaves_the_earlier_files_and_no_litter() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("a.cfl"), "earlier").unwrap();
    fs::create_dir(path("a.hdr")).unwrap();
    let array = random_real([3], 1);
    assert_refused(io::save(path("a.cfl"), &array), &["a.hdr", "not a regular file"]);
    assert_refused(io::save(path("a.png"), &array), &["u8", "f32"]);
    assert_refused(io::save(path("a.txt"), &array), &["extension"]);
    assert_refused(io::save(path("missing/a.npy"), &array), &["missing/a.npy"]);

    assert_eq!(fs::read(path("a.cfl")).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn saving_follows_links_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let real = folder.path().join("real.npy");
    let link = folder.path().join("link.npy");
    fs::write(&real, "earlier").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    io::save(&link, &NDArray::full([], 3u8).unwrap()).unwrap();
    assert_eq!(io::load::<u8>(&real).unwrap().item().unwrap(), 3);
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn images_are_taken_at_an_element_offset_and_assembled_again() {
    let folder = tempfile::tempdir().unwrap();
    let cine = NDArray::from_vec(([3, 2, 4, 2], ColumnMajor), (0..48u32).collect()).unwrap();
    for name in ["a.mat", "a.npy"] {
        io::save(folder.path().join(name), &cine.to_order(RowMajor).unwrap()).unwrap();
        let variable = io::open(folder.path().join(name)).unwrap().sole_variable().unwrap();

        // Each element of the series is its own offset.
        for (rank, offset, len) in [(2, 30, 6), (2, 7, 6), (3, 24, 24), (0, 47, 1), (4, 0, 48)] {
            let image = variable.read_image::<u32>(rank, offset).unwrap();
            assert_eq!(image.shape(), &cine.shape()[..rank]);
            let expected = offset as u32..offset as u32 + len;
            assert!(image.host().unwrap().iter_in(ColumnMajor).eq(expected), "{name}, {rank}, {offset}");
        }
        assert_refused(variable.read_image::<u32>(2, 43), &["6 elements", "43"]);
        assert_refused(variable.read_image::<u32>(5, 0), &["5 leading axes"]);

        let images: Vec<NDArray<u32>> = variable.images(2).unwrap().map(|image| image.read().unwrap()).collect();
        let assemble = |series| io::assemble_images(images.iter().map(|image| &**image), series);
        assert_eq!(wide(&assemble(&[4, 2]).unwrap()), wide(&cine));
        assert_refused(assemble(&[3, 2]), &["8 images", "[3, 2]"]);
    }
}

#[test]
fn saving_takes_the_named_copy_or_says_that_it_is_stale() {
    let folder = tempfile::tempdir().unwrap();
    let array = (&random_real([4, 3], 1).on(&gpu()) * 2.0).eval().unwrap();
    let save = |source| {
        let mut file = io::Writer::create(folder.path().join("a.mat"))?;
        file.write_with("a", &array, &io::SaveOptions::default().source(source))?;
        assert_refused(file.write("a", &array), &["two arrays", "'a'"]);
        file.finish()
    };
    assert_refused(save(SyncSource::Texture), &["texture", "absent"]);
    save(SyncSource::Buffer).unwrap();
    let saved = io::load::<f32>(folder.path().join("a.mat")).unwrap();
    assert_eq!(wide(&saved), wide(&random_real([4, 3], 1)).mapv(|x| x * 2.0));
}

#[test]
fn png_keeps_its_depth_and_channels() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.png");
    for shape in [&[3, 5][..], &[3, 5, 2], &[3, 5, 3], &[3, 5, 4]] {
        let distinct_value = |index: &[usize]| index.iter().fold(7, |sum, &digit| 20 * sum + digit) as u16;
        let pixels = NDArray::from_fn((shape, ColumnMajor), distinct_value).unwrap();
        io::save(&path, &pixels).unwrap();
        assert_eq!(wide(&io::load::<f32>(&path).unwrap()), wide(&pixels));
    }
}
