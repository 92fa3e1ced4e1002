.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-postgres

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/postgres

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=postgres
