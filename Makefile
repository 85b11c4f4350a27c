# Everything that these targets download goes into one folder. Deleting it undoes all.
export GPUOPS_CACHE ?= $(CURDIR)/.cache
PYTHON ?= python3
VENV := $(GPUOPS_CACHE)/venv
LAB := $(VENV)/bin/python -m tests.lab run
FILES := $(wildcard tests/integration/test_*.py)

.PHONY: $(FILES) demo test lint unit integration molecule faults bench lab

demo: $(VENV)/.complete
	@$(LAB) python -m tests.lab.demo

# The tests mostly wait for pods, so two labs run side by side.
test: lint
	$(LAB) true
	$(MAKE) --jobs=2 --keep-going --output-sync molecule $(FILES) unit

$(FILES):
	$(LAB) pytest $@ -p no:cacheprovider

lint: $(VENV)/.complete
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check
	$(VENV)/bin/mypy
	PATH="$(VENV)/bin:$$PATH" PYTHONWARNINGS="ignore:DSA is deprecated" ANSIBLE_HOME="$(GPUOPS_CACHE)/ansible" ANSIBLE_COLLECTIONS_PATH=collections ansible-lint --offline </dev/null

unit integration: $(VENV)/.complete
	$(LAB) pytest tests/$@ $(ARGS)

molecule: $(VENV)/.complete
ifeq ($(shell id -u)$(LAB_NODES),0)
	$(LAB) molecule test $(if $(SCENARIO),--scenario-name $(SCENARIO),--all)
else
	@echo "Molecule is skipped: its scenarios need real nodes, and those need root."
endif

faults: $(VENV)/.complete
	LAB_FAULTS=all $(LAB) pytest $(wildcard tests/integration/test_faults_*.py) $(ARGS)

bench: $(VENV)/.complete
	@$(VENV)/bin/python -m benchmarks.fetch
	@$(LAB) python -m benchmarks $(ARGS)

lab: $(VENV)/.complete
	@$(LAB) bash --norc

$(VENV)/.complete: requirements.txt tests/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-cache-dir --requirement tests/requirements.txt
	@touch $@
