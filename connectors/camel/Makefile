.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-camel

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/camel

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=camel
