"""Multi-band EPI from twix and ISMRMRD, against the simulated object at the output's own positions."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from multiband_epi import MultibandEpi
from tools import larmor, nrmse, run


def error_in_patient(protocol, path="out.nii"):
    volume = nibabel.load(path)
    assert sorted(volume.shape[:3]) == [protocol.slices, protocol.size, protocol.size]
    indices = np.moveaxis(np.indices(volume.shape[:3]), 0, -1)
    truth = protocol.truth(nibabel.affines.apply_affine(volume.affine, indices) * [-1, -1, 1])
    series = volume.get_fdata().reshape(*truth.shape, -1)
    return nrmse(series, truth[..., None] * (1 + np.arange(protocol.repetitions) / 2))


def saved(protocol, source):
    if source == "scan.dat":
        protocol.save_twix()
    else:
        protocol.save_ismrmrd()
    return source


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("scan.dat", {"acceleration": 2, "partial_fourier": 0.75}),
        ("scan.dat", {"factor": 3, "period": 3, "partial_fourier": 0.75, "is_cmrr": True}),
        ("scan.h5", {"factor": 3, "period": 3, "repetitions": 1}),
        ("scan.h5", {"acceleration": 2, "partial_fourier": 0.75, "is_cmrr": True}),
    ],
    ids=str,
)
def test_default_settings_give_every_slice_in_its_place(source, settings):
    protocol = MultibandEpi(**settings)
    said = larmor(f"recon {saved(protocol, source)} out.nii --device cpu")
    assert error_in_patient(protocol) < 0.04
    assert f"multi-band scan of factor {protocol.factor}" in said
    assert f"({protocol.slices} slices)" in larmor(f"info {source}")


def test_each_slice_loses_its_own_ghost_on_both_back_ends_in_blocks_and_in_dicom():
    protocol = MultibandEpi(ghost_spread=0.3, size=24, coils=6)
    protocol.save_twix()
    larmor("recon scan.dat out.nii --device cpu")
    assert error_in_patient(protocol) < 0.015

    whole = nibabel.load("out.nii").get_fdata()
    larmor("convert scan.dat copy.mrd")
    for source, options in [("scan.dat", "gpu"), ("copy.mrd", "cpu"), ("scan.dat", "cpu --max-memory 1M")]:
        larmor(f"recon {source} other.nii --stats stats.json --device {options}")
        assert nrmse(nibabel.load("other.nii").get_fdata(), whole) < 1e-4
    assert json.loads(Path("stats.json").read_text())["blocks"] > 1

    larmor("recon scan.dat series --dicom --device cpu")
    run("dcm2niix", "-o", ".", "-f", "theirs", "series")
    assert error_in_patient(protocol, "theirs.nii") < 0.015


@pytest.mark.parametrize("source", ["scan.dat", "scan.h5"])
def test_without_references_there_is_neither_an_image_nor_maps(source):
    protocol = MultibandEpi(size=16, coils=4)
    protocol.rows = [row for row in protocol.rows if "SLICE_ACCEL_REFSCAN" not in row["flags"]]
    for command in ("recon", "maps"):
        said = larmor(f"{command} {saved(protocol, source)} out.npy --device cpu", status=1)
        assert "multi-band scan of factor 2" in said
        assert "no single-band reference" in said


@pytest.mark.parametrize("source", ["scan.dat", "scan.h5"])
def test_single_band_epi_of_the_same_sequence_is_left_alone(source):
    protocol = MultibandEpi(factor=1, groups=4, period=1, size=24, coils=4, is_cmrr=True)
    # It has no references.
    del protocol.rows[: len(protocol.rows) // 3]
    assert "multi-band" not in larmor(f"recon {saved(protocol, source)} out.nii --device cpu")
    assert error_in_patient(protocol) < 0.015
