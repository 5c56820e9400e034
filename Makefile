# A thin layer over `tbmlib run`, which is also the way in where there is no make.

DATA ?= auto
# The first supported Python that starts. pyenv also puts those that do not on the path.
PYTHON ?= $(shell for v in 3.11 3.12 3.13; do python$$v -c "" 2>/dev/null && echo python$$v && exit; done; echo python3)

ifeq ($(ENV),active)
PY := python
SETUP :=
else
PY := .venv/bin/python
SETUP := .venv/installed
endif

RUN = $(PY) -m tbmlib run $(NB) --data $(DATA) $(if $(WORKERS),--workers $(WORKERS)) $(if $(DASK),--dask $(DASK))

.PHONY: all quick results other-seeds test test-slow lab book bench lock help

all: $(SETUP) ## Regenerate every notebook, table, test and figure at the papers' budgets
	@$(RUN)

quick: $(SETUP) ## The same at a small budget, under build/ only
	@$(RUN) --budget quick

results: $(SETUP) ## Score the leaderboard's slow entrants again (field data; installs and downloads Chronos-2)
	$(PY) -m pip install --quiet --constraint requirements.lock --editable ".[chronos]"
	$(PY) -m tbmlib.leaderboard

other-seeds: $(SETUP) ## Rerun with other seeds, and fail if a verdict turns into its opposite (field data)
	$(PY) benchmarks/other_seeds.py

test: $(SETUP) ## Lint, types and tests, with every notebook at a tiny budget
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(PY) -m pytest

test-slow: $(SETUP) ## The slower tests
	$(PY) -m pytest -m slow

lab: $(SETUP) ## Open the notebooks in JupyterLab
	$(PY) -m jupyterlab

book: $(SETUP) ## Build the HTML book from the committed notebooks and docs, running nothing
	$(PY) -m sphinx --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/book
	@echo "Open build/book/index.html"

bench: $(SETUP) ## Time the library against an expert's script, and as its inputs grow (field data)
	$(PY) benchmarks/compare.py
	$(PY) benchmarks/scaling.py

# CUDA's libraries stay out: a CUDA build of torch pins them itself, and a CPU build needs none.
lock: ## Rewrite requirements.lock from pyproject.toml
	@mkdir -p build && cp requirements.lock build/whole.lock
	$(PY) -m uv pip compile pyproject.toml --extra book --extra cluster --extra dev --universal \
		--python-version 3.11 --quiet --no-header --no-annotate --output-file build/whole.lock
	grep -Ev '^(nvidia-|cuda-|triton=)' build/whole.lock > requirements.lock

help: ## This list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile
	@echo
	@echo "DATA=field|simulated   insist on that data; the default is field data if it can be had"
	@echo "NB='15 24'             run only these notebooks"
	@echo "WORKERS=4              processes to fit with; the default is one for each core"
	@echo "DASK=tcp://host:8786   fit on a Dask cluster"
	@echo "ENV=active             use the active environment, such as conda's, and not .venv"

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(PY) -m pip install --quiet --requirement requirements.lock --editable .
	@touch $@
