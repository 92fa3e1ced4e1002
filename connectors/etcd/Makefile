.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-etcd

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/etcd

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=etcd
