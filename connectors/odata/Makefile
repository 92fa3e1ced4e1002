.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-odata

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/odata

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=odata
