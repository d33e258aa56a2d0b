PYTHON ?= python3
NOTEBOOKS ?= notebooks
TABLE ?= marks-$(SET).csv
BIN := .venv/bin
# A target installs only what it needs: $(WITH)NAME stands for requirements/NAME.txt.
READY := .venv/installed
WITH := .venv/with-
BUILT := _build/html/.built$(subst /,-,$(GITHUB_REPOSITORY))
# Without its slash, the folder would be taken for the target of that name.
SOURCES = $(READY) $(wildcard *.md *.yml LICENSE _build/runs/*) \
	$(shell find book/ companion docs publish \( -name __pycache__ -o -name '.*' \) -prune -o ! -name '* *' -print)

# Jupyter starts its kernel as plain `python`, which must be the environment's.
export PATH := $(CURDIR)/$(BIN):$(PATH)
# A run starts a hundred processes, and each would otherwise parse the whole package.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: book test lint lab marks outputs test-browser bench clean
.NOTPARALLEL:

book: $(READY)
	$(BIN)/python -m publish.runs
	@$(MAKE) --no-print-directory --assume-old=$(READY) $(BUILT)
	@echo "Open $(CURDIR)/_build/html/index.html"

# Pages depend on one another, through their links and titles, so after any change all are written.
$(BUILT): $(SOURCES)
	rm -f _build/html/.built*
	touch _build/begun
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going
	mv _build/begun $@

test: lint $(WITH)peers $(WITH)speech
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal
	$(BIN)/python -m publish.outputs --check

lint: $(WITH)lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	$(BIN)/python -m publish.lab "$(NOTEBOOKS)"
	cd "$(NOTEBOOKS)" && jupyter lab 01-function.ipynb

marks: $(READY)
	$(BIN)/python -m coursework.mark "$(SET)" "$(FOLDER)" --table "$(TABLE)"

outputs: $(READY)
	$(BIN)/python -m publish.outputs $(CHAPTERS)

test-browser: book $(WITH)browser
	$(BIN)/pytest -n 2 --dist worksteal -m browser tests/browser

bench: $(WITH)peers
	$(BIN)/python -m benchmarks

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt -e ".[book]"
	touch $@

$(WITH)%: requirements/%.txt $(READY)
	$(BIN)/python -m pip install -r $<
	touch $@
