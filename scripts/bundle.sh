#!/bin/sh
# Builds target/bundle, which tests and times larmor on a Linux GPU host that has no Rust, HDF5 or network.
set -eu

[ "$(uname)" = Linux ] || { echo "The bundle is built on Linux, for Linux" >&2; exit 1; }
bundle=target/bundle
# 39 MB.
most_kibibytes=38085
scripts="common.py gpu.py iterative.py library.py peer.py sides.py"

# Builds one cargo target without HDF5, which no GPU code needs, and prints the path of its executable.
executable() {
    name=$1
    shift
    cargo "$@" --locked --no-default-features --features cli --message-format json-render-diagnostics | grep "\"name\":\"$name\"" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# Copies the system's library $1, and the copyright file of its Debian package $2.
carry() {
    path=$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | awk -v name="$1" '$1 == name && $2 ~ /64/ { print $NF; exit }')
    [ -n "$path" ] || { echo "The bundle needs $1, which Debian has in $2" >&2; exit 1; }
    gzip -9 <"$path" >"$bundle/lib/$1.gz"
    cp -L "/usr/share/doc/$2/copyright" "$bundle/copyright/$2"
}

scripts/install.sh bundle
rm -rf "$bundle"
mkdir -p "$bundle/bin" "$bundle/lib" "$bundle/copyright"

carry libvulkan.so.1 libvulkan1
# NVIDIA's Vulkan driver does not start without libglvnd, which containers for CUDA often lack.
carry libGLdispatch.so.0 libglvnd0
carry libEGL.so.1 libegl1
carry libOpenGL.so.0 libopengl0
carry libGL.so.1 libgl1
carry libGLX.so.0 libglx0
carry libGLESv2.so.2 libgles2
# The loader's copyright file refers to Apache's licence, which is the same text as larmor's.
cp LICENSE-APACHE LICENSE-MIT "$bundle/"

cp "$(executable suite test --release --no-run --test suite)" "$bundle/bin/tests"
cp "$(executable report bench --no-run --bench report)" "$bundle/bin/report"
# The test build makes the program too; `cargo build` would compile the library again, with other features.
cp "$(executable larmor test --release --no-run --test suite)" "$bundle/bin/larmor"
strip "$bundle"/bin/*
gzip -9 "$bundle"/bin/*

for script in $scripts; do
    cp "benches/peers/$script" "$bundle/"
done
cp scripts/bundle-run.sh "$bundle/run"

kibibytes=$(du -sk "$bundle" | cut -f 1)
[ "$kibibytes" -le "$most_kibibytes" ] || { echo "The bundle has grown to $kibibytes KiB, above $most_kibibytes" >&2; exit 1; }
echo "$bundle ($kibibytes KiB): copy it to the GPU host, and start its ./run"
