# Each target first does whatever set-up is missing, into the ignored directory .cache.

CARGO ?= cargo
PYTHON ?= python3
DATA ?= ../shared/data

# One profile and one set of features, so that all targets share their builds.
ALL := --release --locked --workspace --features torch
# An example turns on the features that tests need, so that `build` and `test` compile once.
BUILD := $(CARGO) build $(ALL) --example demo --bin
# The tests of the crates with SIMD kernels, which run again with each narrower instruction set.
KERNEL_TESTS := --lib --test core --test metrics --test nn --test dd --test data
PEERS := .cache/peers
LINTERS := .cache/linters

.PHONY: demo build test lint check-real scoreboard libtorch

demo: build
	@echo "Learning an operator from scattered data, into demo-output"
	target/release/examples/demo demo-output
	target/release/sciml simulate liquid --runs 11 --duration 4 --no-pictures --out demo-output/jets
	target/release/sciml bench examples/bench.toml --out demo-output/bench

build: libtorch
	@echo "Building target/release/sciml and the demo; the first time takes minutes"
	$(BUILD) sciml --bin sciml-torch

test: libtorch
	@echo "Building and running all tests, with the code of the manual; the first build takes minutes"
	$(CARGO) test $(ALL)
	SCIML_SIMD=avx2 $(CARGO) test $(ALL) $(KERNEL_TESTS)
	SCIML_SIMD=baseline $(CARGO) test $(ALL) $(KERNEL_TESTS)

.PHONY: dist check-install fuzz samples

dist:
	@scripts/dist.sh

check-install: libtorch
	scripts/check-install.sh

FUZZ_SECONDS ?= 300

fuzz: libtorch
	scripts/fuzz.sh $(FUZZ_SECONDS)

samples: libtorch
	$(CARGO) test $(ALL) --test formats -- --ignored

lint: libtorch $(LINTERS)/.installed
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(ALL) --all-targets -- -D warnings
	$(CARGO) clippy --release --locked --workspace --bin sciml --test command -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc $(ALL) --no-deps --lib
	$(LINTERS)/bin/ruff check .
	$(LINTERS)/bin/ruff format --check .
	$(LINTERS)/bin/mypy benches

check-real: libtorch
	SCIML_DATA=$(abspath $(DATA)) $(CARGO) test $(ALL) --test real -- --ignored

# The peers that each group of the scoreboard needs. ONLY=stencils,dmd runs those groups alone.
comma := ,
GROUPS := $(or $(subst $(comma), ,$(ONLY)),stencils search metrics torch dmd sph files peaks)
INSTALLS := $(if $(filter stencils,$(GROUPS)),$(PEERS)) \
	$(if $(filter search metrics,$(GROUPS)),.cache/metrics) \
	$(if $(filter torch dmd files peaks,$(GROUPS)),.cache/dynamics) \
	$(if $(filter sph,$(GROUPS)),.cache/pysph)

scoreboard: openblas $(addsuffix /.installed,$(INSTALLS))
	PYTHON=$(PYTHON) scripts/libtorch.sh
	$(BUILD) sciml --bin sciml-torch --bin race --bin race_dmd --bin race_layers --bin race_dynamics
	$(PYTHON) benches/peers/scoreboard.py --data "$(DATA)" --torch "$$(scripts/libtorch.sh --where)" $(ONLY)

.PHONY: check-openfoam

check-openfoam:
	@command -v simpleFoam >/dev/null || { echo "Installing the package openfoam"; \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	  $$sudo apt-get update && $$sudo apt-get install -y --no-install-recommends openfoam; }
	$(CARGO) test $(ALL) --test data -- --ignored openfoam

.cache/pysph/.installed: benches/peers/requirements-sph.txt
	@echo "Building PySPH for this processor into $(@D); it takes a few minutes"
	$(PYTHON) -m venv $(@D)
	CFLAGS="-O3 -march=native" CXXFLAGS="-O3 -march=native" $(@D)/bin/pip install --quiet -r $<
	touch $@

# GeomLoss takes torch from the directory that holds libtorch.
.cache/metrics/.installed: benches/peers/requirements-metrics.txt
	@echo "Installing POT, SciPy, pykdtree and GeomLoss into $(@D)"
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps -r $<
	touch $@

.PHONY: openblas

.cache/dynamics/.installed:
	@echo "Installing PyDMD, torchdiffeq and the file readers into $(@D)"
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet pydmd==2025.8.1 pandas pyarrow h5py netCDF4 meshio
	$(@D)/bin/pip install --quiet --no-deps torchdiffeq==0.2.5
	touch $@

.PHONY: race-cuda

race-cuda: build .cache/dynamics/.installed
	PYTHON=$(PYTHON) scripts/libtorch.sh
	$(BUILD) race_layers --bin race_dynamics --bin race_gpu
	.cache/dynamics/bin/pip install --quiet cupy-cuda13x pykeops
	PYTHONPATH=$$(scripts/libtorch.sh --where) .cache/dynamics/bin/python benches/peers/race_gpu.py target/release/race_gpu
	PYTHONPATH=$$(scripts/libtorch.sh --where) .cache/dynamics/bin/python benches/peers/race_layers.py target/release/race_layers --device cuda
	PYTHONPATH=$$(scripts/libtorch.sh --where) .cache/dynamics/bin/python benches/peers/race_networks.py target/release/race_dynamics --device cuda

openblas:
	@scripts/openblas.sh

libtorch: openblas
	@[ -n "$(LIBTORCH)$(LIBTORCH_USE_PYTORCH)" ] || PYTHON=$(PYTHON) scripts/libtorch.sh

$(LINTERS)/.installed:
	@echo "Installing ruff and mypy into $(LINTERS)"
	$(PYTHON) -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet ruff mypy numpy
	touch $@

$(PEERS)/.installed:
	@command -v cmake >/dev/null || { echo "pycompadre is built with cmake; install that first"; exit 1; }
	@echo "Building pycompadre for this processor into $(PEERS); it takes about four minutes"
	$(PYTHON) -m venv $(PEERS)
	CXXFLAGS="-O3 -march=native" $(PEERS)/bin/pip install --quiet --no-binary pycompadre pycompadre==1.7.6
	touch $@
