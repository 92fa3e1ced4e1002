.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-rocketmq

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/rocketmq

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=rocketmq
