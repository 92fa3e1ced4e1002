.PHONY: build test

build:
	$(MAKE) -C ../.. build-generator

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/generator
