.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-mongo

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/mongo

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=mongo
