# Each target installs what it needs under .env. Set QGIS_PYTHON to choose a QGIS.
SHELL := bash
PYTHON := scripts/qgis-python
TOOL := scripts/tool
NEED := . scripts/setup.sh && need
NAME := lc_temperature_plugin
STAC := LCTEMP_STAC_SERVERS=$$(. scripts/setup.sh && stac_servers)
VERSION := $(shell sed -n 's/^version=//p' metadata.txt)
DIST ?= dist
# A process for each core, each with whole files of tests, so that a file's fixtures are made once.
PYTEST := -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test test-old test-qt6 package bench lint lock generated screenshots

# The main job on the simulated sample: a QGIS project, a map and the reports, in demo/.
demo:
	@$(PYTHON) scripts/demo.py demo

# ARGS go to pytest. Without Xvfb, the test that drives the QGIS desktop is skipped; without conda, those of fetching.
test:
	@$(NEED) zip zip
	-@$(NEED) xvfb-run xvfb xauth
	-@$(NEED) pdftotext poppler-utils fonts-wqy-microhei
	@$(STAC) $(ONE_THREAD) $(PYTHON) --with test $(PYTEST) $(ARGS)

# The core's tests, without QGIS, on the oldest libraries that the plugin supports.
test-old:
	@$(STAC) $(ONE_THREAD) scripts/old-python $(PYTEST) $(or $(ARGS),tests/core tests/test_api.py)

# QGIS's checker for Qt 6, and the parts that need only Qt on PyQt6.
test-qt6:
	@$(NEED) pdftotext poppler-utils fonts-wqy-microhei
	@scripts/qt6-python -m pytest tests/qt6/on_pyqt6.py $(ARGS)

# The zip that users install. pb_tool is given a scratch folder, or it would redeploy the installed plugin.
package:
	@$(NEED) zip zip
	@mkdir -p "$(DIST)"
	@scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && \
		{ $(TOOL) pb_tool zip --quick --no-docs -p "$$scratch" > "$$scratch/log" || ! cat "$$scratch/log"; }
	@mv $(NAME).zip "$(DIST)/$(NAME)-$(VERSION).zip"
	@echo "$(DIST)/$(NAME)-$(VERSION).zip"

# Each step beside its peers. ARGS go to benchmarks/run.py.
bench:
	-@$(NEED) cdo cdo
	-@$(NEED) xvfb-run xvfb xauth
	@$(STAC) $(PYTHON) --with bench benchmarks/run.py $(ARGS)

lint:
	$(TOOL) ruff check .
	$(TOOL) ruff format --check .
	$(TOOL) mypy
	$(TOOL) lint-imports --no-cache --no-logo
	$(TOOL) bandit -q -r __init__.py $(NAME)

# Pins what scripts/requirements/*.in name, and all that it needs. ARGS=--upgrade takes the newest versions.
LOCK = $(TOOL) uv pip compile -q --no-header --no-annotate $(ARGS) scripts/requirements/$(1).in -o scripts/requirements/$(1).txt
lock:
	$(call LOCK,test) --universal --python-version 3.9 --no-emit-package numpy
	$(call LOCK,bench) --universal --python-version 3.9 --no-emit-package numpy
	$(call LOCK,tools) --universal --python-version 3.11
	$(call LOCK,stac) --universal --python-version 3.12
	$(call LOCK,qt6) --universal --python-version 3.12
	$(call LOCK,old) --python-version 3.9

# What is made from the source: the algorithm reference, the QGIS models and the translations.
generated:
	@QT_HASH_SEED=0 $(PYTHON) scripts/generate.py
	@$(TOOL) pybabel -q extract -k tr --no-location --sort-output --project=lctemp --version=$(VERSION) \
		--header-comment="# Land Cover Temperature" -o resources/translations/lctemp.pot $(NAME)
	@! compgen -G 'resources/translations/*/LC_MESSAGES/*.po' >/dev/null || \
		$(TOOL) pybabel -q compile -D lctemp -d resources/translations

# The tutorial's pictures, taken by the test that drives the QGIS desktop.
screenshots:
	@LCTEMP_SCREENSHOTS="$(CURDIR)/docs/images" $(MAKE) -s test ARGS=tests/install/test_desktop.py
