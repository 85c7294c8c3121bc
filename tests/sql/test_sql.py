"""The SQL stays in the subset that means the same on DuckDB and on Spark."""

import re
from pathlib import Path

import pytest
import sqlglot

FILES = sorted((Path(__file__).parents[2] / "sql").glob("*/*.sql"))
DIFFERS_ON_SPARK = r"\b(log|array_agg|list|arg_max|arg_min|approx_quantile|quantile_cont|timezone)\(|ASOF|AT TIME ZONE"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_file_is_one_portable_select_with_a_stated_grain(path):
    text = path.read_text()
    assert text.startswith("-- Grain:")
    (query,) = sqlglot.parse(text, read="duckdb")
    assert isinstance(query, sqlglot.exp.Query)
    assert not re.search(DIFFERS_ON_SPARK, re.sub(r"--.*", "", text), re.IGNORECASE)
    # Its values differ, so it may only narrow a search for repeats, or mark a change.
    assert "hash(" not in text or path.stem.startswith("repeated_") or path.parent.name in ("index", "plan")
    assert all(not call.args.get("decimals") for call in query.find_all(sqlglot.exp.Round))
