# Each target first installs what it lacks, and says so.
VENV := target/venv
LARMOR := target/release/larmor

.PHONY: demo test lint bench bundle packages

demo: packages
	cargo build --locked --release
	mkdir -p out
	$(LARMOR) phantom out/kspace.cfl --size 320,288 --coils 8 --noise 0.005 --maps out/maps.cfl
	$(LARMOR) recon out/kspace.cfl out/demo.png --maps out/maps.cfl
	@echo "The picture is out/demo.png"

test: packages
	cargo test --locked

lint: packages $(VENV)/lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check benches
	$(VENV)/bin/mypy --cache-dir target/mypy

bench: packages $(VENV)/peers
	@scripts/install.sh peers
	cargo bench --locked --no-run --bench report
	$(VENV)/bin/python -B benches/peers/cpu.py $(LARMOR) cargo bench --locked --quiet --bench report --

bundle: packages
	@scripts/bundle.sh

packages:
	@scripts/install.sh

$(VENV)/pyvenv.cfg:
	@scripts/install.sh python
	python3 -m venv $(VENV)

$(VENV)/lint: $(VENV)/pyvenv.cfg Makefile
	$(VENV)/bin/pip install --quiet --disable-pip-version-check mypy==2.5.0 ruff==0.17.8 numpy
	touch $@

$(VENV)/peers: $(VENV)/pyvenv.cfg Makefile
	$(VENV)/bin/pip install --quiet --disable-pip-version-check numpy scipy
	touch $@
