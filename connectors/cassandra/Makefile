.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-cassandra

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/cassandra

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=cassandra
