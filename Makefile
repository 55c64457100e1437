# Each target does its own set-up in .venv, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := "$(BIN)/python" -m uv pip install --quiet --compile-bytecode --python .venv

.PHONY: test demo lint bench install

# The tests make files with accents in their names, whatever the locale.
test: .venv/.developing
	PYTHONUTF8=1 "$(BIN)/python" -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder $(ARGS)

demo: .venv/.installed
	cd examples/refund_desk && "$(BIN)/tbc" build && "$(BIN)/python" demo.py $(ARGS)

lint: .venv/.developing
	"$(BIN)/ruff" check .
	"$(BIN)/black" --check --quiet --diff .
	"$(BIN)/mypy" --strict

# Each prints its table of docs/performance.md.
bench: .venv/.developing
	for name in peers/run wide policy functions compiler never editor server postgres console evaluation; do \
		echo; "$(BIN)/python" benchmarks/$$name.py || exit; \
	done

install: .venv/.developing

.venv/.created:
	@$(PYTHON) -c 'import sys; sys.exit("tbc needs Python 3.11 or later: set PYTHON" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check uv
	touch $@

.venv/.installed: pyproject.toml .venv/.created
	$(INSTALL) --editable .
	touch $@

.venv/.developing: pyproject.toml .venv/.created
	$(INSTALL) --editable ".[dev]"
	touch $@
