"""Carries a query from DuckDB's SQL to Spark's. sqlglot does the syntax; this mends where the meaning would differ."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp


def to_spark(query: str, parameters: Mapping[str, object]) -> str:
    tree = sqlglot.parse_one(query, read="duckdb")
    for placeholder in list(tree.find_all(exp.Placeholder)):
        placeholder.replace(exp.convert(parameters[placeholder.name]))
    for node in reversed(list(tree.walk())):  # Children first.
        _mend(node)
    return tree.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)


def _mend(node: object) -> None:
    match node:
        case exp.Literal() if node.is_number and not node.is_int:
            # Spark would take 0.5 for a DECIMAL, and round what is worked out from it.
            node.replace(exp.cast(node.copy(), "DOUBLE"))
        case exp.Div():
            # On DuckDB every division is one of doubles, and a zero is no error.
            node.replace(exp.func("try_divide", exp.cast(node.left, "DOUBLE"), node.right))
        case exp.Anonymous() if node.name.lower() == "hash":
            # Spark's has only 32 bits. The values still differ between the engines, so no result may rest on them.
            node.set("this", "xxhash64")
        case exp.DataType(this=exp.DataType.Type.TIMESTAMPNTZ):
            # Spark's zone functions give its zoned type, which in a UTC session behaves as DuckDB's plain one.
            node.set("this", exp.DataType.Type.TIMESTAMP)
