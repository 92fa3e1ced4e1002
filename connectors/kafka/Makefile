.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-kafka

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/kafka

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=kafka
