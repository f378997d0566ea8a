# PYTHON only installs uv, so its version does not matter. The project runs on the version in .python-version.
PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
UV := .bootstrap/bin/uv
BIN := .venv/bin
ENVIRONMENT := .venv/.python-$(PYTHON_VERSION)
PACKAGES := .venv/.packages
READY := .venv/.ready
PIN := $(UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-annotate --no-header

.PHONY: demo airflow cluster test lint install packages docs pins benchmark-tools

demo: $(READY)
	$(BIN)/aln demo demo

airflow: demo
	$(BIN)/python -m aln_dags.standalone demo

cluster: $(READY)
	$(BIN)/python -m benchmarks.reliability.cluster

test: $(READY)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: $(PACKAGES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

packages: $(PACKAGES)

docs: $(PACKAGES)
	$(BIN)/python -m aln_schemas.docs.tables > docs/tables.md
	$(BIN)/python -m aln_schemas.docs.settings > docs/settings.md

benchmark-tools: $(READY)
	$(UV) pip install --quiet --python $(BIN)/python --no-deps -r benchmarks/requirements.txt

$(READY): $(PACKAGES)
	$(BIN)/aln setup
	touch $@

$(PACKAGES): requirements.txt pyproject.toml $(ENVIRONMENT) | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --no-deps -r requirements.txt -e .
	touch $@

$(ENVIRONMENT): | $(UV)
	interpreter=$$($(UV) python find --quiet --system --no-project $(PYTHON_VERSION) 2> /dev/null \
	    || $(UV) run --quiet --no-project --python .bootstrap/bin/python --with py-rattler \
	        scripts/fetch_python.py $(PYTHON_VERSION) .bootstrap/python) \
	&& $(UV) venv --quiet --clear --python "$$interpreter" .venv
	touch $@

# Outside this directory, because a pyenv shim here would fail if the version in .python-version is not installed.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.bootstrap"
	.bootstrap/bin/pip install --quiet uv==0.14.1

# pyspark-client is a subset of pyspark and shares its files, so it is left out.
pins: $(ENVIRONMENT)
	$(PIN) --upgrade pyproject.toml --all-extras --no-emit-package pyspark-client -o requirements.txt
	$(PIN) docker/requirements.in -c requirements.txt | grep -vxFf requirements.txt > docker/requirements.txt
