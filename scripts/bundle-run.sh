#!/bin/sh
# Times and then tests larmor on this machine's GPU, within 9 minutes: run [DEVICE [MIB_PER_ARRAY]].
#
# LARMOR_RESULTS       a folder that gets all the output as log.txt, and the tables as tables.md
# LARMOR_SECONDS       another time limit for the whole run; each part keeps its share
# LARMOR_DRIVER_ROOTS  the folders under which NVIDIA's driver is looked for, separated by spaces
set -u

device=${1:-gpu}
chosen_mebibytes=${2:-}
total_seconds=${LARMOR_SECONDS:-520}
roots=${LARMOR_DRIVER_ROOTS:-/usr/local/nvidia / /run/nvidia/driver}
started=$(date +%s)
probe_seconds=20
search_seconds=60

seconds_used() {
    echo $(($(date +%s) - started))
}

seconds_left() {
    echo $((total_seconds - $(seconds_used)))
}

# Runs a command for at most $1 seconds.
limited() {
    limit=$1
    shift
    # To `timeout`, 0 means no limit.
    [ "$limit" -gt 0 ] || { echo "No time is left for $1"; return 1; }
    timeout --kill-after 3 "$limit" "$@"
    code=$?
    [ $code != 124 ] || echo "Stopped after $limit seconds: $1"
    return $code
}

# Asks the dynamic linker itself, which also knows LD_LIBRARY_PATH. It complains of a library that it cannot load.
host_has() {
    [ -z "$(LD_PRELOAD=$1 env true 2>&1)" ]
}

# The host's own libraries suit its driver best, so only those that it lacks are unpacked.
supply_libraries() {
    mkdir "$scratch/lib"
    for packed in lib/*.gz; do
        name=$(basename "$packed" .gz)
        host_has "$name" && continue
        echo "Using the bundle's $name"
        gunzip <"$packed" >"$scratch/lib/$name"
    done
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$scratch/lib"
}

# Prints the files that match the pattern $1 in the driver's folders of data.
driver_files() {
    for root in $roots; do
        for folder in share etc usr/share usr/local/share; do
            for file in "${root%/}/$folder"/$1; do
                [ ! -f "$file" ] || echo "$file"
            done
        done
    done
}

driver_library_folder() {
    for root in $roots; do
        for folder in lib64 lib "usr/lib/$(uname -m)-linux-gnu" usr/lib64 usr/lib; do
            path=${root%/}/$folder
            if [ -f "$path/libGLX_nvidia.so.0" ] || [ -f "$path/libEGL_nvidia.so.0" ]; then
                echo "$path"
                return
            fi
        done
    done
}

# Links NVIDIA's libraries alone, since their folder may also hold another system's C library.
link_driver_libraries() {
    folder=$(driver_library_folder)
    [ -n "$folder" ] || return
    echo "NVIDIA's libraries are in $folder"
    ln -s "$folder"/lib*nvidia*.so* "$scratch/lib/"
}

# Writes a manifest for the driver's library $1, if there is that library, and prints its path.
write_manifest() {
    [ -f "$scratch/lib/$1" ] || return
    # Vulkan's loader and libglvnd read the same form.
    printf '{"file_format_version": "1.0.0", "ICD": {"library_path": "%s", "api_version": "1.3.0"}}\n' "$1" >"$scratch/$1.json"
    echo "$scratch/$1.json"
}

# Loaders before 1.3.207 know only the second name.
use_manifest() {
    export VK_DRIVER_FILES="$1" VK_ICD_FILENAMES="$1"
    [ -z "$egl_vendor" ] || export __EGL_VENDOR_LIBRARY_FILENAMES="$egl_vendor"
}

# Leaves the list of devices in $scratch/devices.
sees_hardware() {
    limited $probe_seconds bin/larmor devices >"$scratch/devices" 2>&1
    grep -q 'auto picks gpu' "$scratch/devices"
}

# Containers mount NVIDIA's driver where the loader does not look, or leave its manifest out.
find_driver() {
    if sees_hardware; then
        echo "Vulkan driver: the one that the loader finds"
        return
    fi
    cp "$scratch/devices" "$scratch/default-devices"

    link_driver_libraries
    egl_vendor=$(driver_files 'glvnd/egl_vendor.d/*nvidia*.json' | head -n 1)
    [ -n "$egl_vendor" ] || egl_vendor=$(write_manifest libEGL_nvidia.so.0)
    # Both libraries hold the Vulkan driver, and the second needs nothing of X11.
    manifests=$(
        driver_files 'vulkan/icd.d/*nvidia*.json'
        write_manifest libGLX_nvidia.so.0
        write_manifest libEGL_nvidia.so.0
    )

    for manifest in $manifests; do
        [ "$(seconds_used)" -lt $search_seconds ] || break
        if (use_manifest "$manifest" && sees_hardware); then
            use_manifest "$manifest"
            echo "Vulkan driver: $manifest, with the EGL vendor file ${egl_vendor:-of the host}"
            return
        fi
        echo "No GPU with $manifest"
    done
    cp "$scratch/default-devices" "$scratch/devices"
    return 1
}

loader_errors() {
    limited 5 env VK_LOADER_DEBUG=error bin/larmor devices 2>&1 >/dev/null | awk '!seen[$0]++' | head -n 12
}

diagnose() {
    echo "Vulkan finds no hardware GPU. NVIDIA_DRIVER_CAPABILITIES, which needs 'graphics': ${NVIDIA_DRIVER_CAPABILITIES:-not set}"
    limited 10 nvidia-smi 2>&1 | head -n 15

    for library in "$scratch"/lib/libGLX_nvidia.so.0 "$scratch"/lib/libEGL_nvidia.so.0 "$scratch"/lib/libEGL.so.1; do
        [ -f "$library" ] || continue
        echo "Missing for $(basename "$library"):"
        ldd "$library" 2>&1 | grep 'not found' || echo "    nothing"
    done

    echo "The loader's errors:"
    loader_errors
    for manifest in $manifests; do
        [ "$(seconds_used)" -lt $((search_seconds + 30)) ] || break
        echo "The loader's errors with $manifest:"
        (use_manifest "$manifest" && loader_errors)
    done
}

# A software adapter is worth a trial only where no card waits for it.
software_will_do() {
    grep -q '^gpu:' "$scratch/devices" || return 1
    [ "$device" != gpu ] || ! limited 5 nvidia-smi -L >/dev/null 2>&1
}

# Times everything on arrays of $1 MiB. Further arguments go to gpu.py.
timings() {
    mebibytes=${chosen_mebibytes:-$1}
    shift
    # The tests get at least a tenth of the run.
    seconds=$(($(seconds_left) - total_seconds / 10))
    if command -v python3 >/dev/null; then
        # gpu.py keeps to its time. The outer limit is for the case that it cannot.
        limited $((seconds + 10)) python3 -B -u gpu.py --mib "$mebibytes" --seconds "$seconds" --tables "$results/tables.md" "$@"
    else
        echo "There is no Python, so larmor is timed alone, in seconds."
        limited $((seconds / 2)) bin/report "$device" --mib "$mebibytes"
    fi
}

run_tests() {
    echo "Tests, for at most $(seconds_left) seconds"
    limited "$(seconds_left)" bin/tests --quiet && return
    # The failures may be long, and the end of the output is what gets read.
    [ ! -f "$results/tables.md" ] || cat "$results/tables.md"
    return 1
}

main() {
    [ ! -f bin/larmor.gz ] || gunzip bin/*.gz
    export LARMOR_PROGRAM="$PWD/bin/larmor" LARMOR_TEST_GPU="$device" NODEVICE_SELECT=1
    export PATH="$PATH:/usr/local/nvidia/bin"
    supply_libraries

    default_mebibytes=1024
    if ! find_driver; then
        diagnose
        if ! software_will_do; then
            timings $default_mebibytes
            echo "FAILED: larmor has no GPU here, so only the peers were timed."
            return 1
        fi
        echo "There is no hardware GPU, so the arrays are small and the times say nothing of one."
        default_mebibytes=8
    fi
    cat "$scratch/devices"

    failed=""
    timings $default_mebibytes --report bin/report --device "$device" || failed="larmor's timings"
    run_tests || failed="${failed:+$failed and }the tests"
    [ -z "$failed" ] || { echo "FAILED: $failed"; return 1; }
    echo "Passed, in $(seconds_used) seconds"
}

scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
results=${LARMOR_RESULTS:-$scratch}
mkdir -p "$results" || exit 1
results=$(cd "$results" && pwd)
rm -f "$results/tables.md"
cd "$(dirname "$0")" || exit 1

# A pipeline has the status of its last command, so that of `main` goes through a file.
{ main && touch "$scratch/passed"; } 2>&1 | tee "$results/log.txt"
[ -f "$scratch/passed" ]
