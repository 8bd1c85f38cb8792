//! Algorithms of a user's own.

use std::ops::ControlFlow;

use larmor::mri::{Acquisition, Algorithm, Context, Reconstruction, Regulariser, Scope};
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Error, NDArray, Result};

use super::{OutOfPatience, SLICES, assert_out_of_patience, unlike_slices};
use crate::support::*;

/// Total variation, written from the public parts.
pub struct OwnTotalVariation;

impl Algorithm for OwnTotalVariation {
    fn name(&self) -> &str {
        "own-tv"
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let scan = context.with_maps(scan)?;
        let image = scan.image_layout()?;
        let problem = LeastSquares::new(&scan.encoding()?, &scan.kspace)?.scale(scan.scale()?).iterations(15);
        context.remark("made by hand");
        context.solve(problem.penalty(Penalty::total_variation(0.01, &image.shape, &image.space())?))
    }
}

/// Counts up to 5 in every pixel, for as long as the caller lets it.
struct Counter(Scope);

impl Algorithm for Counter {
    fn name(&self) -> &str {
        "counter"
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let mut image = NDArray::zeros(scan.image_layout()?.shape)?;
        for iteration in 1..=5 {
            image.update(|image| image + Complex32::ONE)?;
            if context.progress(iteration, 5)?.is_break() {
                break;
            }
        }
        Ok(image)
    }

    fn scope(&self) -> Scope {
        self.0
    }

    fn uses_maps(&self) -> bool {
        false
    }
}

#[test]
fn an_algorithm_from_the_public_parts_gives_the_image_of_the_method() {
    for has_maps in [true, false] {
        let method = Reconstruction::default().regulariser(Regulariser::TotalVariation(0.01)).iterations(15);
        let expected = method.run(unlike_slices(has_maps)).unwrap();
        for device in both_back_ends() {
            let own = Reconstruction::default().algorithm(OwnTotalVariation);
            let image = own.run(unlike_slices(has_maps).on(&device)).unwrap();
            assert_close(&image.values, &wide(&expected.values), 1e-4, format!("with maps: {has_maps}"));
            assert_eq!(image.remarks, ["made by hand"]);

            assert_eq!(image.reports.len(), SLICES);
            for (report, of_method) in image.reports.iter().zip(&expected.reports) {
                let solver = report.solver.as_ref().unwrap();
                assert_eq!(report.piece, of_method.piece);
                assert_eq!(solver.iterations, 15);
                // The scale is the whole scan's, though the slices differ tenfold in brightness.
                assert!((solver.scale / of_method.solver.as_ref().unwrap().scale - 1.0).abs() < 1e-4);
            }
        }
    }
}

#[test]
fn the_caller_hears_of_each_piece_on_its_own_thread_and_may_end_one() {
    let caller = std::thread::current().id();
    let mut iterations = [0; SLICES];
    let settings = Reconstruction::default().algorithm(Counter(Scope::OnePiece));
    let image = settings.run_with(unlike_slices(false), |status| {
        assert_eq!(std::thread::current().id(), caller);
        iterations[status.piece] += 1;
        assert_eq!(
            [status.solver.iteration, status.solver.limit, status.pieces],
            [iterations[status.piece], 5, SLICES]
        );
        if status.piece == 1 && status.solver.iteration == 2 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    assert_eq!(iterations, [5, 2, 5, 5]);
    assert_eq!(image.unwrap().values.real().max([1, 2, 3, 4]).eval().unwrap().to_vec().unwrap(), [5.0, 2.0, 5.0, 5.0]);
}

#[test]
fn the_caller_may_end_all_pieces_of_an_algorithm() {
    for scope in [Scope::OnePiece, Scope::ManyPieces] {
        let mut calls = 0;
        let outcome = Reconstruction::default().algorithm(Counter(scope)).try_run_with(unlike_slices(false), |_| {
            calls += 1;
            Err(Error::other(OutOfPatience))
        });
        assert_out_of_patience(outcome);
        assert_eq!(calls, 1);
    }
}

#[test]
fn an_algorithm_runs_inside_a_pool_of_one_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let settings = Reconstruction::default().algorithm(Counter(Scope::OnePiece));
    let image = pool.install(|| settings.run(unlike_slices(false))).unwrap();
    assert_eq!(image.values.real().min(..).item().unwrap(), 5.0);
}

#[test]
fn an_image_of_the_wrong_shape_and_unused_settings_are_refused() {
    struct GivesKspace;

    impl Algorithm for GivesKspace {
        fn name(&self) -> &str {
            "lazy"
        }

        fn reconstruct(&self, scan: Acquisition, _: &mut Context) -> Result<NDArray<Complex32>> {
            Ok(scan.kspace)
        }
    }

    let settings = Reconstruction::default().algorithm(GivesKspace);
    assert_refused(settings.run(unlike_slices(true)), &["lazy", "[1, 24, 36, 1, 4], and not [1, 24, 36, 1, 1]"]);
    assert_refused(settings.iterations(3).run(unlike_slices(true)), &["lazy", "takes no", "iterations"]);
}

#[test]
fn steps_see_the_echo_in_the_centre_whatever_their_scope() {
    /// Says where the strongest sample is, and gives the plain inverse FFT.
    struct EchoFinder(Scope);

    impl Algorithm for EchoFinder {
        fn name(&self) -> &str {
            "finder"
        }

        fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
            context.remark(format!("algorithm: {}", has_echo_in_centre(&scan)?));
            scan.encoding()?.adjoint().apply(&scan.kspace)
        }

        fn scope(&self) -> Scope {
            self.0
        }
    }

    fn has_echo_in_centre(scan: &Acquisition) -> Result<bool> {
        Ok(scan.kspace.view().squeeze().host()?[[8, 8]].norm() > 0.99 * scan.kspace.norm_max().item()?)
    }

    // OpenCLIPER's files have their origin at index 0. Some hold centred data all the same, whose image alternates in sign.
    let blob = |index: &[usize]| (-(index[0] as f32 - 8.0).hypot(index[1] as f32 - 8.0) / 2.0).exp();
    let centred = NDArray::from_fn([16, 16], |index| Complex32::from(blob(index))).unwrap();
    let at_edge = Acquisition::new(centred.fftshift(&[0, 1]).unwrap(), "y,x".parse().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.mat");
    larmor::mri::opencliper::save_scan(&path, &at_edge).unwrap();
    let expected = reference::centered_inverse_dft(wide(&at_edge.kspace), &[0, 1]);

    for scope in [Scope::OnePiece, Scope::ManyPieces] {
        let note_echo = |mut scan: Acquisition| {
            scan.remarks.push(format!("correction: {}", has_echo_in_centre(&scan)?));
            Ok(scan)
        };
        let settings = Reconstruction::default().correction(note_echo).algorithm(EchoFinder(scope));
        let image = settings.run(Acquisition::load(&path).unwrap()).unwrap();
        assert_eq!(image.remarks, ["correction: true", "algorithm: true"], "{scope:?}");
        assert_close(&image.values.view().squeeze(), &expected, 1e-6, format!("{scope:?}"));
    }
}
