#!/bin/sh
# Installs the system packages that are missing, and says so. With `peers`, also what larmor is compared with;
# with `python`, what a virtual environment needs; with `bundle`, the libraries that the bundle for GPU hosts carries;
# with `valgrind`, Valgrind.
set -eu

case "${1:-}" in
    peers)
        debian="bart ismrmrd-tools dcm2niix dcmtk dicom3tools libfftw3-single3 octave mpich time"
        homebrew="dcm2niix dcmtk fftw octave mpich"
        others="BART, ISMRMRD's tools, dcm2niix, DCMTK, dicom3tools, single-precision FFTW, Octave, MPICH and GNU time"
        ;;
    python) debian="python3-venv" homebrew="python" others="Python 3" ;;
    valgrind) debian="valgrind" homebrew="" others="Valgrind" ;;
    bundle)
        debian="binutils libvulkan1 libglvnd0 libegl1 libopengl0 libgl1 libglx0 libgles2" homebrew=""
        others="binutils, the Vulkan loader and libglvnd"
        ;;
    *)
        debian="libhdf5-dev pkg-config mesa-vulkan-drivers libvulkan1" homebrew="hdf5 pkgconf"
        others="HDF5 with its headers, pkg-config, the Vulkan loader, and a Vulkan driver (Mesa's lavapipe needs no GPU)"
        ;;
esac

missing=""
if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
    for package in $debian; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || exit 0
    echo "Installing with apt-get:$missing"
    as_root=""
    [ "$(id -u)" = 0 ] || as_root="sudo"
    # One unreachable repository fails the update, though the packages may be in another.
    $as_root apt-get update -qq || echo "Not every package list could be updated; going on with those that were"
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
elif [ "$(uname)" = Darwin ] && command -v brew >/dev/null; then
    for package in $homebrew; do
        brew list --versions "$package" >/dev/null || missing="$missing $package"
    done
    [ -n "$missing" ] || exit 0
    echo "Installing with Homebrew:$missing"
    # shellcheck disable=SC2086
    brew install $missing
else
    echo "There is no apt-get or Homebrew here. If what follows fails, install $others."
fi
