.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-debezium

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/debezium

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=debezium
