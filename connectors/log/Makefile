.PHONY: build test

build:
	$(MAKE) -C ../.. build-log

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/log
