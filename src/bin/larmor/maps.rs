//! `larmor maps`.

use std::path::PathBuf;

use larmor::io::Format;
use larmor::mri::{Axis, Espirit};
use larmor::{Complex32, Result};

use crate::arrangement::Arrangement;
use crate::input;
use crate::needs::Needs;
use crate::output::Output;
use crate::run::{Options, Run};
use crate::scan::{Description, Request, Scan};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with a fully sampled centre, as FILE or FILE:NAME
    input: PathBuf,
    /// The maps, with the input's axes and one frame
    output: PathBuf,
    /// The sets of maps, along the map axis or else a new last one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = crate::values::count)]
    sets: usize,
    /// The longest side of the calibration region [default: 24, or 20 for a volume]
    #[arg(long, value_name = "N", value_parser = crate::values::count)]
    calibration_size: Option<usize>,
    /// The eigenvalue below which a map is 0
    #[arg(long, default_value_t = 0.8)]
    crop: f32,
    #[command(flatten)]
    description: Description,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let espirit = arguments
        .calibration_size
        .into_iter()
        .fold(Espirit::default().sets(arguments.sets).crop(arguments.crop), Espirit::calibration_size);
    let (mut run, mut output, (path, name)) =
        (Run::new(&arguments.options)?, Output::new(&arguments.output)?, input::split(&arguments.input));
    crate::trajectory::check_given_fits(&arguments.description, run.host_limit())?;
    // Slices stay as the counters have them, since `recon` takes maps that way.
    let request =
        Request { description: &arguments.description, maps: None, sets: arguments.sets, output: Format::Npy };
    let Scan { mut stored, dialect, image_axes, mut image_shape } = Scan::open(&path, name.as_deref(), &request)?;
    stored.maps = None;
    for (axis, len) in [(Axis::Time, 1), (Axis::Map, arguments.sets)] {
        image_axes.position(axis).into_iter().for_each(|axis| image_shape[axis] = len);
    }
    let arrangement = Arrangement::new(&image_axes, &image_shape, dialect, output.format, true);
    (output.default_name, output.picture) = ("maps".into(), Some(arrangement.picture.clone()));

    let scan = Scan { stored, dialect, image_axes, image_shape };
    let stored = &scan.stored;
    let pipeline = Needs::of_maps(&scan, &espirit)?.pipeline(&arrangement, run.memory_limit());
    let writer = run.or_on_cpu(|run| {
        let data = run.load::<Complex32>(&arguments.options.device, &stored.kspace, &pipeline)?;
        data.write(run, &output, &mut |block, kspace| {
            arrangement.apply(espirit.maps(&stored.complete(block, kspace)?)?)
        })
    })?;
    run.finish(writer)?;
    stored.remarks.iter().for_each(crate::note);
    Ok(())
}
