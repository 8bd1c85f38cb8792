#!/bin/sh
# Tests and times larmor on this machine's GPU, within 9 minutes: run [DEVICE [MIB_PER_ARRAY]].
set -u
cd "$(dirname "$0")" || exit 1
device=${1:-gpu}
mebibytes=${2:-1024}
status=0
deadline=$(($(date +%s) + 530))
[ ! -f bin/larmor.gz ] || gunzip bin/*.gz || exit 1

export LARMOR_PROGRAM="$PWD/bin/larmor" LARMOR_TEST_GPU="$device" NODEVICE_SELECT=1
# The host's own Vulkan loader suits its driver best.
PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | grep -q 'libvulkan\.so\.1' || export LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# Containers mount NVIDIA's driver where the loader does not look.
mounted=/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json
if [ -f "$mounted" ] && bin/larmor devices | grep -q 'auto picks cpu'; then
    export VK_DRIVER_FILES="$mounted" __EGL_VENDOR_LIBRARY_FILENAMES=/usr/local/nvidia/share/glvnd/egl_vendor.d/10_nvidia.json
fi

bin/larmor devices || exit 1
if [ $# -lt 2 ] && bin/larmor devices | grep -q 'auto picks cpu'; then
    echo "There is no hardware GPU, so the arrays are small and the times say nothing of one."
    mebibytes=8
fi

# Runs a command for at most $1 seconds, and remembers a failure.
step() {
    timeout "$@" && return
    [ $? = 124 ] && echo "Stopped after $1 seconds: $2"
    status=1
}

step 290 bin/tests --quiet
left=$((deadline - $(date +%s)))
if command -v python3 >/dev/null; then
    step "$left" python3 -B -u gpu.py bin/report "$device" "$mebibytes"
else
    echo "There is no Python, so larmor is timed alone, in seconds."
    step "$left" bin/report "$device" --mib "$mebibytes"
fi
exit $status
