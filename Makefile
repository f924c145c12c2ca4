PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint pins image image-buildah docs benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit("standmap needs Python 3.11 or newer" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/standmap run sample_rasters/standmap.yaml

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Record the versions in .venv. Run it on Python 3.11, whose pins also install on newer ones.
pins:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

image:
	docker build --tag standmap:0.1.0 .

image-buildah:
	deploy/buildah.sh

docs: setup
	$(BIN)/python docs/make_config.py

benchmark: setup
	$(BIN)/python benchmarks/all.py
