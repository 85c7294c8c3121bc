"""Imports Great Expectations without the libraries that it loads up front and the gates do not use.

Import it from here, and only in code that is about to validate: it still takes over a second.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

__all__ = ["gx"]

# It takes these for not installed. Only its pandas backend is used, and Spark's prints a warning.
# Spark Connect is for when Spark is imported already: under `python -c`, importing it ends the process with exit 0.
_HIDDEN = ("boto3", "botocore", "psycopg2", "pyspark", "pyspark.sql.connect", "sqlalchemy")
# Only a few kinds of expectation use these, so each is imported if and when one does.
_DEFERRED = ("altair", "jsonschema", "mistune", "scipy.stats")


class _DeferredModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # The import system asks for these.
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def _lean_imports() -> Iterator[None]:
    """Hides and defers the libraries above, and leaves `sys.modules` ready to import them in earnest."""
    stand_ins: dict[str, Any] = dict.fromkeys(_HIDDEN) | {name: _DeferredModule(name) for name in _DEFERRED}
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)
    gc.disable()  # The import makes hundreds of thousands of objects, and next to no garbage.
    try:
        yield
    finally:
        gc.enable()
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name) is stand_in:
                sys.modules.pop(name, None)


with _lean_imports():
    import great_expectations as gx
