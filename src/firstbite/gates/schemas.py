"""Compares a table's columns with those that its contract states, in type names that both engines share."""

from collections.abc import Mapping

import pyarrow as pa

_TYPE_NAMES = {
    "text": lambda kind: pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind),
    "integer": pa.types.is_integer,
    "float": pa.types.is_floating,
    "boolean": pa.types.is_boolean,
    "date": pa.types.is_date,
    "timestamp": pa.types.is_timestamp,
}


def schema_differences(expected: Mapping[str, str], types: Mapping[str, pa.DataType]) -> list[str]:
    """Describes each expected column that is missing or has another type. Further columns are allowed."""
    actual = {column: _type_name(kind) for column, kind in types.items()}
    return [
        f"{column} is {actual[column]}, not {name}" if column in actual else f"{column} is missing"
        for column, name in expected.items()
        if actual.get(column) != name
    ]


def _type_name(kind: pa.DataType) -> str:
    return next((name for name, matches in _TYPE_NAMES.items() if matches(kind)), str(kind))
