.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-http

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/http

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=http
