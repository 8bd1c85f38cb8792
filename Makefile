# Each target first installs what it lacks, and says so.
VENV := target/venv
LARMOR := target/release/larmor
SHADERS := target/shaders
SHADER_REPORT := target/shader-report
SHADER_REPORT_CRATE := --manifest-path benches/shader_report/Cargo.toml --target-dir target/shader-report-build

# The commit of each release, whose examples and tests must go on compiling.
RELEASES := ab240a63072e130ce84f4173a6a69d8cc291dea3

.PHONY: demo test portability valgrind features lint compat interop fuzz bench bench-large shader-report bundle packages

demo: packages
	cargo build --locked --release --bins --example demo
	mkdir -p out
	cargo run --locked --release --example demo -- out/demo.png

test: packages
	rm -rf $(SHADERS) && mkdir -p $(SHADERS)
	LARMOR_TEST_SHADERS=$(SHADERS) cargo test --locked

# The library's tests again, at WebGPU's default limits and without wgpu's bounds checks in the built-in kernels. Then every
# shader of both runs, as Metal and Direct3D would get it.
portability: test
	LARMOR_TEST_SHADERS=$(SHADERS) LARMOR_TEST_WEBGPU=1 LARMOR_TEST_UNCHECKED=1 \
		cargo test --locked --test suite -- --skip cli:: --skip cli_
	cargo run --manifest-path tests/translate/Cargo.toml --target-dir target/translate -- $(SHADERS)

# The CPU kernels' tests under Valgrind's memcheck, which fails on any wrong access or lost block. Valgrind 3.19 has no AVX-512,
# so the kernels take their AVX2 paths. The operators' tests include those of convolutions and wavelets. It is too slow for CI.
VALGRIND := valgrind --quiet --error-exitcode=1 --fair-sched=yes --leak-check=full --show-leak-kinds=definite \
	--errors-for-leak-kinds=definite
VALGRIND_TESTS := constructors::an_index eigenpairs:: elementwise::real::a_result expressions:: fft:: fft_real:: filters:: \
	foreign_memory:: indexing:: linalg:: matmul:: nufft:: operators:: random:: rearranging:: reductions:: sampling:: scans:: \
	sorting:: tallies:: views::
# Parts of the names of those among them that are about a GPU. Any other that opens one fails, and names this list.
NEED_A_GPU := gpu dispatch upload transfer texture bindings smallest_workgroup_memory in_proportion_to_its_depth \
	than_a_launch_takes sampling::bad_arguments foreign_memory::neither_an_update foreign_memory::a_mapped_file
valgrind: packages
	@scripts/install.sh valgrind
	LARMOR_TEST_CPU_ONLY=1 cargo test --locked --test suite --config "target.'cfg(unix)'.runner = '$(VALGRIND)'" \
		-- $(VALGRIND_TESTS) --skip cli_scans:: $(addprefix --skip ,$(NEED_A_GPU))

# `lint` and `test` have none and both of the default features. Debian 12's CMake is too old for libhdf5. The tests of the static
# build are short, so optimising it would only make them wait.
UNOPTIMISED := --config profile.dev.package.larmor.opt-level=0 --config profile.dev.package.hdf5-metno-src.opt-level=0
features: packages $(VENV)/cmake
	cargo clippy --locked --all-targets --no-default-features --features cli -- -D warnings
	cargo clippy --locked --all-targets --no-default-features --features hdf5 -- -D warnings
	PATH="$(abspath $(VENV))/bin:$$PATH" cargo test --locked --features hdf5-static $(UNOPTIMISED) --test suite \
		-- hdf5 mat:: round_trips
	cargo package --locked --allow-dirty --no-verify

lint: packages $(VENV)/lint
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/lib.rs fuzz/fuzz_targets/*.rs tests/translate/translate.rs benches/shader_report/report.rs
	cargo clippy --manifest-path tests/translate/Cargo.toml --target-dir target/translate -- -D warnings
	cargo clippy $(SHADER_REPORT_CRATE) -- -D warnings
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check benches tests/peers
	$(VENV)/bin/mypy --cache-dir target/mypy

compat: packages
	scripts/compat.sh $(RELEASES)

# The program is the one that `test` builds, with its checks for overflow. A release would take ten more minutes to compile.
interop: packages $(VENV)/peers
	@scripts/install.sh peers
	cargo test --locked --no-run --test corpus
	$(VENV)/bin/python -B -m pytest -q -p no:cacheprovider --numprocesses 2 tests/peers

# FUZZ_SECONDS for each parser. They are safe Rust, so no sanitizer, and no nightly compiler, is needed.
FUZZ_SECONDS ?= 600
fuzz:
	cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
	for parser in $$(cargo fuzz list); do cargo fuzz run -s none -a $$parser -- -max_total_time=$(FUZZ_SECONDS) || exit; done

bench: packages $(VENV)/rivals
	@scripts/install.sh peers
	cargo build --locked --release --bins --example sense
	cargo bench --locked --no-run --bench report
	$(VENV)/bin/python -B benches/peers/cpu.py $(LARMOR) cargo bench --locked --quiet --bench report --

bench-large: packages $(VENV)/rivals
	@scripts/install.sh peers
	cargo build --locked --release
	$(VENV)/bin/python -B benches/peers/workloads.py $(LARMOR) 1 sizes
	$(VENV)/bin/python -B benches/peers/defaults.py $(LARMOR) 1 sizes
	$(VENV)/bin/python -B benches/peers/workloads.py $(LARMOR) 9 scaling
	$(VENV)/bin/python -B benches/peers/streaming.py $(LARMOR) 7
	PYTHONPATH=tests/peers $(VENV)/bin/python -B benches/peers/twix.py $(LARMOR) 3 cargo bench --locked --quiet --bench report --

# The main kernels' registers, spills and workgroups, from AMD's and NVIDIA's compilers. It needs no card.
shader-report: packages $(VENV)/nvrtc
	rm -rf $(SHADER_REPORT) && mkdir -p $(SHADER_REPORT)
	cargo bench --locked --profile dev --bench shaders -- $(SHADER_REPORT)
	cargo run $(SHADER_REPORT_CRATE) -- $(SHADER_REPORT) $(VENV)/nvrtc

bundle: packages
	@scripts/bundle.sh

packages:
	@scripts/install.sh

$(VENV)/pyvenv.cfg:
	@scripts/install.sh python
	python3 -m venv $(VENV)

$(VENV)/lint: $(VENV)/pyvenv.cfg Makefile
	$(VENV)/bin/pip install --quiet --disable-pip-version-check mypy==2.5.0 ruff==0.17.8 numpy pytest
	touch $@

$(VENV)/cmake: $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install --quiet --disable-pip-version-check cmake
	touch $@

# A folder, so that the libraries' path does not depend on Python's version.
$(VENV)/nvrtc: $(VENV)/pyvenv.cfg Makefile
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade --target $@ nvidia-cuda-nvrtc-cu12==12.9.86
	touch $@

$(VENV)/peers: $(VENV)/pyvenv.cfg Makefile
	$(VENV)/bin/pip install --quiet --disable-pip-version-check numpy scipy pytest h5py hdf5storage nibabel pillow scikit-image ismrmrd \
		pydicom pygrappa pypulseq pytest-xdist twixtools xmlschema
	touch $@

$(VENV)/rivals: $(VENV)/peers
	$(VENV)/bin/pip install --quiet --disable-pip-version-check finufft sigpy ducc0 'mkl_fft; platform_machine == "x86_64"'
	touch $@
