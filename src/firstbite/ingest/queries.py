"""Runs a table's query on a database, through its ADBC driver. No password leaves this module."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from firstbite.config import TableMapping
from firstbite.errors import FirstbiteError, UnreachableError, UsageError
from firstbite.ingest.arrow_files import BATCH_ROWS, rebatched

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"^([\w+]+://[^:/@]*:)(.*)(?=@[^@]*$)")
_SECRET_PARAMETER = re.compile(r"(?i)(?:password|pwd|secret|token|key)\w*=([^&;\s]+)")
_REFUSED = re.compile(r"(?i)authenticat|password|does not exist|denied|pg_hba|invalid|malformed|\bURI\b|not permitted")
_LOST = re.compile(
    r"(?i)server closed|connection (?:\w+ )?(?:lost|reset|refused)|terminating connection|no connection|timeout"
    r"|timed out|could not (?:receive|send) data|SSL SYSCALL|conflict with recovery|database is locked"
)
_BACKTICKS = ("mysql", "bigquery", "databricks")


class Database:
    def __init__(self, table: str, mapping: TableMapping) -> None:
        self._table, self._query = table, (mapping.query or "").strip().rstrip(";")
        template = mapping.url.get_secret_value() if mapping.url else ""
        url = self._filled(template)
        self._options = {name: self._filled(value.get_secret_value()) for name, value in mapping.options.items()}
        scheme = re.split("[:+]", url)[0].lower()
        self._driver = mapping.driver or {"postgres": "postgresql"}.get(scheme, scheme)
        if "://" not in url and not mapping.driver:
            raise UsageError(f"[tables.{table}] url must start like postgresql://, or else `driver` must be set.")
        password = match[2] if (match := _PASSWORD.match(url)) else ""
        self._url = re.sub(r"^(\w+)\+\w+:", r"\1:", _PASSWORD.sub(lambda m: m[1] + quote(unquote(m[2]), safe=""), url))
        secrets = [password, os.environ.get("PGPASSWORD", ""), *_SECRET_PARAMETER.findall(url), *self._options.values()]
        spellings = {form for text in secrets if text for form in (text, unquote(text), quote(unquote(text), safe=""))}
        self._secrets = sorted(spellings | ({url} if "://" not in url else set()), key=len, reverse=True)
        self.address = _SECRET_PARAMETER.sub("", _PASSWORD.sub(r"\1", url))  # The same after a change of password.

    def _filled(self, template: str) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise UsageError(f"[tables.{self._table}] uses the environment variable {match[1]}, which is not set.")
            is_part = "://" in template and ("@" in template[match.end() :] or template[: match.start()].endswith("="))
            return quote(os.environ[match[1]], safe="") if is_part else os.environ[match[1]]

        return _VARIABLE.sub(value, template)

    def batches(self, bounds: Mapping[str, str | None]) -> Iterator[pa.RecordBatch]:
        """Yields the rows in which any of these columns has reached its bound, or all rows if there are no bounds.

        The first batch is empty, and gives the columns. Nothing is committed.
        """
        mark = "`" if self._driver in _BACKTICKS else '"'
        tests = [
            f"source.{mark}{name.replace(mark, mark * 2)}{mark} {f'>= {bound}' if bound else 'IS NOT NULL'}"
            for name, bound in bounds.items()
        ]
        query = f"SELECT * FROM (\n{self._query}\n) source" + (f" WHERE {' OR '.join(tests)}" if tests else "")
        with self._explained(is_connecting=True):
            connection = self._connect()
        with self._explained(is_connecting=False), connection, connection.cursor() as cursor:
            if self._driver == "sqlite":  # It takes each column's type from the first batch.
                cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            cursor.execute(query)
            reader = cursor.fetch_record_batch()
            yield pa.RecordBatch.from_pylist([], reader.schema)
            yield from rebatched(reader)

    def _connect(self) -> Any:
        """Takes the driver from its Python package, or else from where ADBC's own installer puts it."""
        url, package = self._url, f"adbc_driver_{self._driver}"
        if self._driver == "sqlite" and url.startswith("sqlite://"):
            url = f"file:{quote(re.sub('^/+', '/', url.removeprefix('sqlite://')))}?mode=ro"
        if self._driver == "postgresql" and "connect_timeout" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
            url += f"{'&' if '?' in url else '?'}connect_timeout=20"
        if find_spec(package):
            connect = import_module(f"{package}.dbapi").connect
        else:
            connect = partial(import_module("adbc_driver_manager.dbapi").connect, self._driver)
        return connect(url, **({"db_kwargs": self._options} if self._options else {}))

    @contextmanager
    def _explained(self, *, is_connecting: bool) -> Iterator[None]:
        from adbc_driver_manager import Error

        try:
            yield
        except (Error, OSError, pa.ArrowException) as error:
            cause = " ".join(str(error).split())
            is_down = not _REFUSED.search(cause) if is_connecting else bool(_LOST.search(cause))
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            raise self._fault(cause[:500], is_connecting=is_connecting, is_down=is_down) from None

    def _fault(self, cause: str, *, is_connecting: bool, is_down: bool) -> FirstbiteError:
        section = f"[tables.{self._table}]"
        if "[Driver Manager]" in cause and is_connecting:
            return UsageError(f"{section} needs an ADBC driver called {self._driver}. Install it, or correct the url.")
        if is_down:
            return UnreachableError(
                f"The database of {section} does not answer ({cause}). Check that it is up, and try again."
            )
        if is_connecting:
            return UsageError(
                f"The database of {section} refused the connection ({cause}). Check the url and the password."
            )
        return UsageError(f"The query of {section} failed ({cause}). Correct it in firstbite.toml.")
