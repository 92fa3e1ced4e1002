.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-mail

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/mail

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=mail
