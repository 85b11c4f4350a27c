# Everything that these targets download goes into one folder. Deleting it undoes all.
export GPUOPS_CACHE ?= $(CURDIR)/.cache
PYTHON ?= python3
VENV := $(GPUOPS_CACHE)/venv
IMPORTER := $(GPUOPS_CACHE)/galaxy-importer
# ANSIBLE=2.22.1 runs the lab on that ansible-core, in a venv of its own.
LAB_VENV := $(if $(ANSIBLE),$(GPUOPS_CACHE)/ansible-core-$(ANSIBLE),$(VENV))
LAB := $(LAB_VENV)/bin/python -m tests.lab run
# The longest file starts first, so that the two labs end together.
LONGEST := tests/integration/test_upgrade_driver.py
FILES := $(LONGEST) $(filter-out $(LONGEST),$(wildcard tests/integration/test_*.py))

.PHONY: $(FILES) demo test lint archive unit integration molecule faults bench lab

demo: $(LAB_VENV)/.complete
	@$(LAB) python -m tests.lab.demo

# The tests mostly wait for pods, so two labs run side by side.
test: lint $(LAB_VENV)/.complete
	$(LAB) true
	$(MAKE) --jobs=2 --keep-going --output-sync molecule $(FILES) unit archive

$(FILES):
	$(LAB) pytest $@ -p no:cacheprovider

lint: $(VENV)/.complete
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check
	$(VENV)/bin/mypy
	PATH="$(VENV)/bin:$$PATH" PYTHONWARNINGS="ignore:DSA is deprecated" ANSIBLE_HOME="$(GPUOPS_CACHE)/ansible" ANSIBLE_COLLECTIONS_PATH=collections ansible-lint --offline </dev/null

archive: $(VENV)/.complete $(IMPORTER)/.complete
	$(VENV)/bin/python -m tests.archive $(IMPORTER)

unit integration: $(LAB_VENV)/.complete
	$(LAB) pytest tests/$@ $(ARGS)

molecule: $(LAB_VENV)/.complete
ifeq ($(shell id -u)$(LAB_NODES),0)
	$(LAB) molecule test $(if $(SCENARIO),--scenario-name $(SCENARIO),--all)
else
	@echo "Molecule is skipped: its scenarios need real nodes, and those need root."
endif

faults: $(LAB_VENV)/.complete
	LAB_FAULTS=all $(LAB) pytest $(wildcard tests/integration/test_faults_*.py) $(ARGS)

bench: $(LAB_VENV)/.complete
	@$(VENV)/bin/python -m benchmarks.fetch
	@$(LAB) python -m benchmarks $(ARGS)

lab: $(LAB_VENV)/.complete
	@$(LAB) bash --norc

$(VENV)/.complete: requirements.txt tests/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-cache-dir --requirement tests/requirements.txt
	@touch $@

# It needs an older ansible-lint than ours.
$(IMPORTER)/.complete: requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-cache-dir --requirement requirements.txt galaxy-importer~=0.4.44
	@touch $@

$(GPUOPS_CACHE)/ansible-core-%/.complete: $(VENV)/.complete
	$(VENV)/bin/python -c 'from tests.lab import fetch; fetch.fetch_new_python()'
	$(GPUOPS_CACHE)/python313/bin/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-cache-dir --requirement tests/requirements.txt ansible-core==$*
	@touch $@
