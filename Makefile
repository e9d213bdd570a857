# The benchmark's episodes and Gavel's table of speeds are not in the repository.
# `make benchmark` puts them in benchmark/. Without that folder, ../shared stands
# in for it, and ROOST_SHARED overrides both. internal/shareddata does likewise.
DATA = $(or $(ROOST_SHARED),$(if $(wildcard benchmark/bench),,$(wildcard ../shared)),benchmark)
BENCHMARK_URL ?= https://raw.githubusercontent.com
BENCH ?= $(DATA)/bench
SPEEDS ?= $(DATA)/data/gavel/simulation_throughputs.json.gz
CLUSTER = v100=2x8,p100=2x8,k80=2x8
PYTHON = .tools/python/bin/python
TAGS = kube,workers,browser,slurm
export PATH := $(CURDIR)/bin:$(CURDIR)/.tools/bin:$(PATH)
export CGO_CFLAGS ?= -O2 -Wno-deprecated-declarations

.PHONY: build roost demo test test-arm test-kube test-slurm test-workers test-browser test-shadow test-python test-examples test-tools audit promises lint lint-python benchmark bench policy table

build: roost ## bin/roost, and bin/roost-node (which needs a C compiler to reach a GPU)
	go build -o bin/roost-node ./cmd/roost-node

roost:
	go build -o bin/roost ./cmd/roost

demo: roost ## train briefly and compare policies
	bin/roost demo

test: ## the tests that need only Go
	go test ./...

test-arm: ## the NEON kernels, on an emulated Arm processor
	.ci/install-qemu
	GOARCH=arm64 go vet ./models/internal/kernel
	GOARCH=arm64 go test -v -count=1 -exec qemu-aarch64 ./models/internal/kernel

test-kube: ## against a real etcd, kube-apiserver and kube-scheduler
	.ci/install-kube
	PATH="$(CURDIR)/.tools/kube/bin:$$PATH" go test -v -count=1 -timeout 30m -tags kube ./serve/kube/...

test-slurm: roost ## against a real slurmctld, slurmd and slurmdbd, with real batch jobs
	.ci/install-slurm
	PATH="$$PATH:/usr/sbin" go test -v -count=1 -parallel 12 -tags slurm ./serve/slurm/...

test-workers: roost ## training over a real NATS server, with real worker processes
	.ci/install-nats
	go test -v -count=1 -tags workers ./trainer/internal/fleet

test-browser: ## the dashboard and the reports, in headless Chromium
	.ci/install-browser
	go test -v -count=1 -p 1 -tags browser -run Browser ./serve/... ./trainer/...

test-shadow: ## shadow mode, from a real control plane to the dashboard in Chromium
	.ci/install-kube
	.ci/install-browser
	PATH="$(CURDIR)/.tools/kube/bin:$$PATH" go test -v -count=1 -tags kube,browser -run Browser ./serve/kube

test-python: roost ## the gym through Gymnasium, Stable-Baselines3 and PyTorch
	.ci/install-python
	$(PYTHON) -m pytest -v python

test-examples: roost ## a heuristic in a Go module of its own, and an attention policy from training to serving
	.ci/install-python
	$(PYTHON) -m pytest -v examples

test-tools: roost ## the download, the audit, the tables and the check of the promises
	.ci/install-python
	.ci/install-apidiff
	$(PYTHON) -m pytest -v tools

audit: roost ## an independent checker must accept every policy's schedules, and agree on their cost
	tools/audit_policies.py --bench $(BENCH) --speeds $(SPEEDS)

promises: ## the release's exported names and stored files must keep working
	.ci/install-apidiff
	tools/promises.py tools/release

lint: ## golangci-lint and go vet, on tests too
	.ci/install-lint
	PATH="$(CURDIR)/.tools/lint/bin:$$PATH" golangci-lint run --build-tags $(TAGS) ./...
	go vet -tags $(TAGS) ./...

lint-python: ## ruff on all Python, mypy on its source
	.ci/install-python
	$(PYTHON) -m ruff check python tools examples
	$(PYTHON) -m ruff format --check python tools examples
	$(PYTHON) -m mypy --config-file python/pyproject.toml
	$(PYTHON) -m mypy --config-file tools/pyproject.toml
	$(PYTHON) -m mypy --config-file examples/pyproject.toml

benchmark: ## download the public files, check their sums and cut the benchmark
	tools/benchmark.py --base-url $(BENCHMARK_URL) benchmark

bench: roost ## speeds, as ratios within one run
	go test -run '^$$' -bench . -p 1 -timeout 30m ./...
	.ci/install-python
	$(PYTHON) python/benchmarks/raw_state.py
	$(PYTHON) python/benchmarks/a3c_against_ppo.py --trace $(BENCH)/train --valid $(BENCH)/valid --cluster $(CLUSTER) --profile $(SPEEDS)

policy: ## train the shipped policy anew
	go run ./checkpoints/internal/ship -bench $(BENCH) -speeds $(SPEEDS) -out checkpoints/default.safetensors

table: roost ## measure the tables of results, or those named in TABLES, and write them into the docs
	tools/results.py --bench $(BENCH) --speeds $(SPEEDS) $(addprefix --only ,$(TABLES)) README.md $(wildcard docs/*.md docs/*/*.md)
