//! `--series` and `--basis` from file to file: the outputs' axes, streaming, and the guards.

use larmor::Complex32;
use larmor::ops::stack;

use crate::support::program::Folder;
use crate::support::*;

const MODEL: &str = "--model t2 --times 20,40,...,160";
const AXES: &str = "--axes slice,echo,coil,x,y";

/// A folder with the k-space `k`, its `maps` and a `basis` of 3 curves, in the format of `extension`. There are 8 echoes.
fn scan_in(extension: &str) -> Folder {
    let folder = Folder::new();
    folder.succeeds(&format!(
        "phantom k.{extension} --size 24,32 --coils 4 --acceleration 2 --noise 0.002 {MODEL} --maps maps.{extension}"
    ));
    folder.succeeds(&format!("basis basis.{extension} {MODEL} --coefficients 3"));
    folder
}

#[test]
fn coefficients_take_the_place_of_the_echoes_and_in_a_cfl_axis_6() {
    let folder = scan_in("cfl");
    let outputs =
        [("c.cfl", vec![24, 32, 1, 1, 1, 1, 3]), ("c.npy", vec![24, 32, 1, 1, 3]), ("c.nii", vec![24, 32, 1, 3])];
    for (output, shape) in outputs {
        folder.succeeds(&format!("recon k {output} --maps maps --basis basis --iters 3"));
        assert_eq!(folder.load::<Complex32>(output).shape(), shape, "{output}");
    }
    folder.succeeds("recon k echoes.cfl --maps maps --basis basis --iters 3 --expand-basis");
    let terms = folder.load_wide("c.cfl") * folder.load_wide("basis.cfl");
    assert_close(&folder.load::<Complex32>("echoes.cfl"), &terms.sum_axis(larmor::ndarray::Axis(6)), 1e-5, "echoes");

    for option in ["--basis basis", "--series echo"] {
        folder.succeeds(&format!("maps k shared.cfl {option}"));
        assert_eq!(folder.load::<Complex32>("shared.cfl").shape(), [24, 32, 1, 4], "{option}");
    }
}

#[test]
fn blocks_never_cut_the_echoes() {
    let folder = scan_in("npy");
    let kspace = folder.load::<Complex32>("k.npy");
    let slices: Vec<_> = (1..=12).map(|gain| (&kspace * gain as f32).eval().unwrap()).collect();
    folder.save("slices.npy", &stack(&slices, 0).unwrap());
    for options in ["--reg llr", "--basis basis.npy --compress 3"] {
        let command = format!("recon slices.npy {AXES} {options} --iters 3");
        folder.succeeds(&format!("{command} whole.npy"));
        folder.succeeds(&format!("{command} streamed.npy --max-memory 1M --stats stats.json"));
        folder.assert_files_close("streamed.npy", "whole.npy", 1e-4, options);
        assert!(folder.stat("blocks") > 2, "{options} was not streamed");
    }
}

#[test]
fn a_basis_is_guarded_and_its_coefficients_keep_their_meaning() {
    let folder = scan_in("cfl");
    folder.fails("recon k basis.cfl --basis basis", 1, &["basis", "destroy"]);
    folder.fails("recon k c.cfl --basis k", 1, &["--basis", "[24, 32, 1, 4, 1, 8]"]);
    folder.fails(
        "recon k c.mrd --basis basis",
        1,
        &["no axis for the coefficients", "--expand-basis writes the echoes"],
    );
    folder.fails("recon k c.cfl --basis basis --sets 2 --combine-sets", 1, &["--combine-sets", "signs"]);
    assert_mentions(&folder.messages_of("recon k rss.cfl --method rss --series echo"), &["left unused"]);
}
