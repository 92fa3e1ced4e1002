.PHONY: build test

build:
	$(MAKE) -C ../.. build-file

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/file
