#!/bin/sh
# Checks that the examples and tests of each commit that is named still compile against the library in this folder.
#
# A release becomes a package of its own in target/compat, which has the release's dependencies and takes larmor from here,
# as a user's package would. Its warnings do not count, since a name may have been deprecated meanwhile.
set -eu

[ $# -gt 0 ] || { echo "Usage: $0 COMMIT..." >&2; exit 2; }

# Prints the manifest $1 under the package name $2, without its program and benchmarks, and with larmor as a dependency.
users_manifest() {
    awk -v name="$2" '
        /^\[/ { section = $0 }
        section == "[[bin]]" || section == "[[bench]]" { next }
        section == "[package]" && $1 == "name" { print "name = \"" name "\""; next }
        { print }
    ' "$1"
    printf '\n[dependencies.larmor]\npath = "../../.."\n'
}

if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    echo "Fetching the history of this shallow clone, which has the releases"
    git fetch --quiet --unshallow
fi

for commit in "$@"; do
    if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
        echo "The released commit $commit is not in this clone." >&2
        exit 1
    fi
    package=target/compat/$commit
    rm -rf "$package"
    mkdir -p "$package"
    git archive "$commit" | tar -x -C "$package"
    rm -r "$package/src" "$package/benches"
    mv "$package/Cargo.toml" "$package/released.toml"
    users_manifest "$package/released.toml" "release-$commit" >"$package/Cargo.toml"
    # With today's versions and target folder, the dependencies that clippy has checked are not checked again.
    cp Cargo.lock "$package/"

    # The tests name the program's path as they are compiled, but nothing is run.
    CARGO_BIN_EXE_larmor=larmor cargo check --manifest-path "$package/Cargo.toml" --target-dir target --examples --tests
    echo "The examples and tests of $commit compile"
done
