"""EPI from a simulated scanner against the object that it measured, and real EPI against the size of its ghost."""

from dataclasses import replace

import numpy as np
import pytest
from epi_scanner import CALIBRATION, Epi, Flaws, N, coil_images, rss
from scanner import header, ifft
from tools import larmor, nrmse

IMAGES = coil_images()
TRUTH = rss(IMAGES)
FLAWS = Flaws(delay=2.0, phase=0.4, drift=0.5)
SIEMENS = "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation><encoding>"
SEPARATE = "<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging>"
CLOSE = 0.01


def recon(options=""):
    """The magnitude, and what is said."""
    said = larmor(f"recon scan.h5 out.npy {options}")
    return abs(np.load("out.npy")), said


def error(options="", truth=TRUTH):
    return nrmse(recon(options)[0], truth)


def single_shot(flaws=FLAWS, has_navigators=True, images=IMAGES, **settings):
    epi = Epi(**settings)
    (epi.shot if has_navigators else epi.lines)(images, flaws)
    return epi


@pytest.mark.parametrize("settings", [{}, {"has_sine_ramps": True}, {"start": 0}, {"flat_top": 0, "ramp": 200}])
def test_ramps_are_regridded(settings):
    single_shot(Flaws(), False, **settings).save()
    image, said = recon()
    assert nrmse(image, TRUTH) < 0.002
    assert "regridded" in said and "warning" not in said


@pytest.mark.parametrize("has_navigators", [True, False])
@pytest.mark.parametrize("start", [28, 120])
def test_ghosts_are_corrected_unless_that_is_switched_off(has_navigators, start):
    single_shot(has_navigators=has_navigators, start=start).save()
    image, said = recon()
    assert nrmse(image, TRUTH) < CLOSE
    assert ("from the navigators" if has_navigators else "from the lines themselves") in said
    assert "unused" not in said and ("regridded" in said) == (start == 28)

    image, said = recon("--no-ghost-correction")
    assert nrmse(image, TRUTH) > 0.1
    assert "ghosts are not corrected" in said


def test_convert_gives_the_corrected_kspace_with_its_phase():
    single_shot().save()
    for options, is_right in [("", True), ("--no-ghost-correction", False)]:
        larmor(f"convert scan.h5 k.npy {options}")
        assert (nrmse(ifft(np.load("k.npy")), IMAGES[:, :, 0]) < CLOSE) == is_right


@pytest.mark.parametrize(("has_navigators", "coils"), [(True, 4), (False, 4), (False, 8)])
def test_each_receiver_has_its_own_delay_and_gain(has_navigators, coils):
    images = coil_images(coils)
    slopes = np.array([0.1 + 0.3j, -0.3j, 0.15, -0.1 + 0.2j, 0, 0.25j, -0.1 - 0.2j, 0.1j])[:coils]
    single_shot(replace(FLAWS, coil_slopes=slopes), has_navigators, images).save()
    larmor("convert scan.h5 k.npy")
    assert nrmse(ifft(np.load("k.npy")), images[:, :, 0]) < CLOSE


def test_the_lines_tell_what_the_navigators_miss():
    epi = Epi()
    for repetition, phase in enumerate([0.4, 0.7]):
        epi.navigators(IMAGES, replace(FLAWS, phase=phase - 0.15, delay=1.5), repetition=repetition)
        epi.lines(IMAGES, replace(FLAWS, phase=phase), repetition=repetition)
    epi.save()
    assert error(truth=np.stack([TRUTH, TRUTH], -1)) < CLOSE


@pytest.mark.parametrize("navigators", ["each", "first", "ahead", "none"])
def test_every_image_has_its_own_ghost(navigators):
    """The slices differ so much that the lines could not make up for the wrong navigators."""
    epi = Epi()
    frames = [dict(zip(("repetition", "slice", "contrast"), index, strict=True)) for index in np.ndindex(2, 2, 2)]

    def flaws(frame):
        return Flaws(delay=3 - 5 * frame["slice"], phase=0.2 * frame["repetition"] + 0.9 * frame["contrast"] - 0.3)

    for frame in frames if navigators == "ahead" else []:
        epi.navigators(IMAGES, flaws(frame), **frame)
    for frame in frames:
        if navigators == "each" or (navigators == "first" and frame["repetition"] == 0):
            epi.navigators(IMAGES, flaws(frame), **frame)
        epi.lines(IMAGES, flaws(frame), **frame)
    epi.save()

    image = recon()[0]
    assert max(nrmse(image[:, :, *index], TRUTH) for index in np.ndindex(2, 2, 2)) < CLOSE
    if navigators in ("each", "none"):
        assert nrmse(recon("--threads 1")[0], image) < 1e-6


@pytest.mark.parametrize("navigators", ["each", "ahead", "once", "none"])
def test_shots_and_averages(navigators):
    epi = Epi()
    differ = navigators in ("each", "ahead")
    flaws = [replace(FLAWS, phase=0.4 - 0.9 * shot * differ) for shot in range(2)]
    for shot in range({"ahead": 2, "once": 1}.get(navigators, 0)):
        epi.navigators(IMAGES, flaws[shot], segment=shot)
    for average, shot in np.ndindex(2, 2):
        own = replace(flaws[shot], shot_phase=0.8 * shot - 1.1 * average) if navigators == "each" else flaws[shot]
        (epi.shot if navigators == "each" else epi.lines)(IMAGES, own, range(shot, N, 2), segment=shot, average=average)
    epi.save()
    assert error() < CLOSE


@pytest.mark.parametrize("has_navigators", [True, False])
def test_a_volume(has_navigators):
    images = coil_images(depth=6)
    epi = Epi()
    for z in range(6):
        (epi.shot if has_navigators else epi.lines)(images, replace(FLAWS, shot_phase=0.3 * z * has_navigators), z=z)
    epi.save(epi.header(depth=6))
    assert error(truth=rss(images)) < CLOSE


def textured(images):
    return images * (1 + 0.5 * np.random.default_rng(0).normal(size=images.shape[:3]))[..., None]


@pytest.mark.parametrize(("coils", "acceleration"), [(8, 2), (12, 3), (16, 4)])
def test_the_lines_do_not_spoil_what_the_navigators_have_right(coils, acceleration):
    epi = Epi(side=48, noise=0.003)
    epi.shot(textured(coil_images(coils, side=48)), Flaws(), range(1, 48, acceleration))
    epi.save()
    larmor("convert scan.h5 corrected.npy")
    larmor("convert scan.h5 exact.npy --no-ghost-correction")
    assert nrmse(np.load("corrected.npy"), np.load("exact.npy")) < 0.003


def test_a_third_of_the_lines_of_an_object_with_detail_leave_a_ghost_below_five_per_cent():
    """They are less exact than navigators, against whose k-space the ghost is measured."""
    kspaces = []
    for has_navigators in (False, True):
        epi = Epi()
        (epi.shot if has_navigators else epi.lines)(textured(coil_images(12)), FLAWS, range(1, N, 3))
        epi.save()
        assert "warning" not in larmor("convert scan.h5 k.npy")
        kspaces.append(np.load("k.npy"))
    assert nrmse(*kspaces) < 0.05


@pytest.mark.parametrize(
    ("has_navigators", "first", "step"), [(True, 10, 1), (False, 10, 1), (True, 0, 2), (False, 0, 2), (True, 1, 3)]
)
def test_with_lines_missing_the_kspace_is_that_without_flaws(has_navigators, first, step):
    kspaces = []
    for flaws, options in [(FLAWS, ""), (Flaws(), "--no-ghost-correction")]:
        epi = Epi()
        (epi.shot if has_navigators else epi.lines)(coil_images(8), flaws, range(first, N, step))
        epi.save()
        larmor(f"convert scan.h5 k.npy {options}")
        kspaces.append(np.load("k.npy"))
    assert nrmse(*kspaces) < CLOSE


@pytest.mark.parametrize("reference", ["epi", "flash", "flash in its own space"])
def test_accelerated_epi_with_separate_reference_lines(reference):
    images = coil_images(8)
    epi = Epi()
    if reference == "epi":
        epi.shot(images, Flaws(delay=-2, phase=-0.8), range(4, N - 4), flags=(CALIBRATION,))
    for y in range(4, N - 4) if reference != "epi" else []:
        space = int(reference != "flash")
        epi.add(images, np.arange(-28, 28) / 2, y - N // 2, y=y, flags=(CALIBRATION,), encoding_space_ref=space)
    epi.shot(images, FLAWS, range(0, N, 2))

    xml = epi.header(more=SEPARATE)
    if reference == "flash in its own space":
        # As from the style sheet of Siemens' converter, which states the oversampling only for the reference.
        xml = header((N, N), None, None, (N // 2,), "epi", epi.description() + SEPARATE)
        plain = header((2 * N, N), (N, N))
        xml = xml.replace("</ismrmrdHeader>", plain[plain.index("<encoding>") :])
    epi.save(xml)
    image, said = recon("--method sense")
    # The transform is unitary on the encoded matrix.
    assert nrmse(image, rss(images) / np.sqrt(2 if reference == "flash in its own space" else 1)) < 0.02
    assert "unused" not in said


def test_an_off_centre_field_of_view_from_siemens():
    epi = single_shot(Flaws(), off_centre=20)
    epi.save(epi.header().replace("<encoding>", SIEMENS))
    assert error() < 0.002
    epi.save()
    assert error() > 0.01


@pytest.mark.parametrize("has_navigators", [True, False])
def test_a_slice_of_noise_takes_the_ghost_of_the_others(has_navigators):
    kspaces = []
    for options in ["", "--no-ghost-correction"]:
        epi = Epi(noise=0.01)
        for number, gain in enumerate([1, 0, 0]):
            (epi.shot if has_navigators else epi.lines)(gain * IMAGES, Flaws(phase=0.6), slice=number)
        epi.save()
        assert "warning" not in larmor(f"convert scan.h5 k.npy {options}")
        kspaces.append(np.load("k.npy"))
    turns = np.angle((kspaces[0] * kspaces[1].conj()).sum((0, 2)))
    assert np.allclose(turns[0::2], 0.3, atol=0.02) and np.allclose(turns[1::2], -0.3, atol=0.02)


def test_a_ghost_that_is_stronger_than_the_object():
    single_shot(Flaws(delay=1, phase=2.4), False).save()
    image, said = recon()
    assert nrmse(image, TRUTH) < CLOSE
    assert "cannot be told from its ghost" in said


def test_navigators_without_an_echo_leave_it_to_the_lines():
    epi = Epi(noise=0.001)
    epi.navigators(0 * IMAGES, FLAWS)
    epi.lines(IMAGES, FLAWS)
    epi.save()
    image, said = recon()
    assert nrmse(image, TRUTH) < CLOSE
    assert "show no clear echo" in said


@pytest.mark.parametrize(("coils", "ys"), [(2, range(0, N, 2)), (8, range(1, N, 3))])
def test_what_cannot_be_corrected_is_a_warning(coils, ys):
    epi = Epi()
    epi.lines(coil_images(coils), FLAWS, ys)
    epi.save()
    assert "warning: EPI ghosts are not corrected" in recon("--method rss")[1]


@pytest.mark.parametrize(
    ("label", "columns", "scale"),
    [("epi", 1, 2), ("cartesian", 1, 1 / N), ("epi", 2, 1), ("cartesian", 2, 2 * np.pi / N), ("epi", 2, (1, -1))],
)
def test_positions_stand_in_for_the_timing(label, columns, scale):
    single_shot().save(header((2 * N, N), (N, N), None, (N // 2,), label), columns, scale)
    is_mirrored = scale == (1, -1)
    assert error(truth=np.roll(TRUTH[:, ::-1], 1, 1) if is_mirrored else TRUTH) < CLOSE


@pytest.mark.parametrize("start", [28, 120])
def test_bipolar_echoes_are_no_ghost(start):
    epi = Epi(start=start)
    for y, contrast in np.ndindex(N, 2):
        epi.echo(IMAGES, y - N // 2, 0, contrast == 1, FLAWS, y=y, contrast=contrast)
    epi.save()
    image, said = recon()
    assert nrmse(image, np.stack([TRUTH, TRUTH], -1)) < CLOSE
    assert "ghost" not in said


@pytest.mark.parametrize(
    ("change", "dwell_time", "message"),
    [
        (("flatTopTime", "other"), 0, "neither the length of its gradient's flat top nor"),
        (("rampUpTime", "other"), 0, "may be ramp-sampled"),
        ((">28<", ">28<"), 7.5, "impossible timing"),
        ((">200<", ">1e300<"), 0, "impossible timing"),
    ],
)
def test_unknown_or_impossible_timing_is_refused(change, dwell_time, message):
    epi = Epi()
    epi.lines(IMAGES, FLAWS, sample_time_us=dwell_time)
    epi.save(epi.header().replace(*change))
    assert message in larmor("recon scan.h5 out.npy", status=1)
