#!/bin/sh
# Builds target/bundle, which tests and times larmor on a Linux GPU host that has no Rust, HDF5 or network.
set -eu

[ "$(uname)" = Linux ] || { echo "The bundle is built on Linux, for Linux" >&2; exit 1; }
bundle=target/bundle
most_kibibytes=39000

# Builds one cargo target without HDF5, which no GPU code needs, and prints the path of its executable.
executable() {
    name=$1
    shift
    cargo "$@" --locked --no-default-features --features cli --message-format json-render-diagnostics | grep "\"name\":\"$name\"" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

rm -rf "$bundle"
mkdir -p "$bundle/bin" "$bundle/lib"
cp "$(executable suite test --release --no-run --test suite)" "$bundle/bin/tests"
cp "$(executable report bench --no-run --bench report)" "$bundle/bin/report"
# The test build makes the program too; `cargo build` would compile the library again, with other features.
cp "$(executable larmor test --release --no-run --test suite)" "$bundle/bin/larmor"
strip "$bundle"/bin/*
gzip -9 "$bundle"/bin/*
cp -L "$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | sed -n "s|.*libvulkan\.so\.1 (libc6,[^)]*64.*=> ||p" | head -n 1)" "$bundle/lib/"
cp benches/peers/common.py benches/peers/gpu.py benches/peers/iterative.py LICENSE-APACHE LICENSE-MIT "$bundle/"
cp scripts/bundle-run.sh "$bundle/run"

kibibytes=$(du -sk "$bundle" | cut -f 1)
[ "$kibibytes" -le "$most_kibibytes" ] || { echo "The bundle has grown to $kibibytes KiB, above $most_kibibytes" >&2; exit 1; }
echo "$bundle ($kibibytes KiB): copy it to the GPU host, and start its ./run"
