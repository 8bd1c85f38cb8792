//! The writers that Metal and Direct3D need, on every shader that the other tests have compiled.

use std::collections::BTreeSet;
use std::error::Error;

use naga::back::{hlsl, msl};
use naga::valid::{ValidationFlags, Validator};

const FAMILIES: [&str; 1] = ["fft"];

fn translate(code: &str) -> Result<(), Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(code)?;
    let on_both = msl::supported_capabilities() & hlsl::supported_capabilities();
    let info = Validator::new(ValidationFlags::all(), on_both).validate(&module)?;

    let options = msl::Options { lang_version: (2, 1), ..Default::default() };
    for entry_point in msl::write_string(&module, &info, &options, &Default::default())?.1.entry_point_names {
        entry_point?;
    }
    let (options, pipeline) = Default::default();
    for entry_point in
        hlsl::Writer::new(String::new(), &options, &pipeline).write(&module, &info, None)?.entry_point_names
    {
        entry_point?;
    }
    Ok(())
}

#[test]
#[ignore = "`make portability` runs it, after the tests that leave their shaders in LARMOR_TEST_SHADERS"]
fn every_shader_translates_to_metal_and_hlsl() {
    let mut families = BTreeSet::new();
    for entry in std::fs::read_dir(std::env::var_os("LARMOR_TEST_SHADERS").unwrap()).unwrap() {
        let path = entry.unwrap().path();
        translate(&std::fs::read_to_string(&path).unwrap()).unwrap_or_else(|error| panic!("{path:?}: {error:?}"));
        families.insert(path.file_name().unwrap().to_str().unwrap().rsplit_once(' ').unwrap().0.to_owned());
    }
    assert_eq!(Vec::from_iter(families), FAMILIES);
}
