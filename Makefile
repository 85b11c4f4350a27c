# Everything that these targets download goes into one folder. Deleting it undoes all.
export GPUOPS_CACHE ?= $(CURDIR)/.cache
PYTHON ?= python3
VENV := $(GPUOPS_CACHE)/venv
LAB := $(VENV)/bin/python -m tests.lab run
FILES := $(wildcard tests/integration/test_*.py)

.PHONY: $(FILES) demo test lint unit integration molecule bench lab root

demo: root $(VENV)/.complete
	@$(LAB) python -m tests.lab.demo

# The tests mostly wait for pods, so two labs run side by side.
test: root lint
	$(LAB) true
	$(MAKE) --jobs=2 --keep-going --output-sync molecule $(FILES) unit

$(FILES): root
	$(LAB) pytest $@ -p no:cacheprovider

lint: $(VENV)/.complete
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check
	$(VENV)/bin/mypy
	PATH="$(VENV)/bin:$$PATH" PYTHONWARNINGS="ignore:DSA is deprecated" ANSIBLE_HOME="$(GPUOPS_CACHE)/ansible" ANSIBLE_COLLECTIONS_PATH=collections ansible-lint --offline </dev/null

unit integration: root $(VENV)/.complete
	$(LAB) pytest tests/$@ $(ARGS)

molecule: root $(VENV)/.complete
	$(LAB) molecule test $(if $(SCENARIO),--scenario-name $(SCENARIO),--all)

bench: root $(VENV)/.complete
	@$(LAB) python -m benchmarks.site

lab: root $(VENV)/.complete
	@$(LAB) bash --norc

root:
	@test "$$(id -u)" = 0 || { echo "The lab needs root, for its namespaces and cgroups. Run: sudo make $(MAKECMDGOALS)"; exit 1; }

$(VENV)/.complete: requirements.txt tests/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-cache-dir --requirement tests/requirements.txt
	@touch $@
