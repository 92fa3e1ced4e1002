"""Each module has `CAMPAIGNS`: by name, the `Origin` or the `Target` that is put to the test."""

import importlib
import pkgutil


def campaigns():
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {name: end for m in modules for name, end in getattr(m, "CAMPAIGNS", {}).items()}
