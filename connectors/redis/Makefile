.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-redis

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/redis

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=redis
