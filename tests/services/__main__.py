"""`make serve S=kafka`: runs a throwaway server until Ctrl-C."""

import contextlib
import importlib
import pkgutil
import signal
import sys

from tests import services

for module in pkgutil.iter_modules(services.__path__):
    if module.name != "__main__":
        importlib.import_module(f"{services.__name__}.{module.name}")
SERVICES = {service.name: service for service in services.Service.__subclasses__()}

if len(sys.argv) != 2 or sys.argv[1] not in SERVICES:
    sys.exit(f"Usage: make serve S={'|'.join(SERVICES)}")

signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt), SERVICES[sys.argv[1]]() as service:
    print(
        f"{service.name} is at {service.address}. Ctrl-C stops it and deletes its data.", flush=True
    )
    print(f"To run the tests against it: export {service.variable()}={service.address}", flush=True)
    signal.pause()
