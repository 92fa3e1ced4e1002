.PHONY: build test test-integration

build:
	$(MAKE) -C ../.. build-keycloak

test:
	$(MAKE) -C ../.. .venv/.with-test
	cd ../.. && .venv/bin/pytest -q -m "not integration" tests/connectors/keycloak

test-integration:
	$(MAKE) -C ../.. test-integration ONLY=keycloak
