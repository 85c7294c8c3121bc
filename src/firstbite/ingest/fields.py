"""Applies a mapping to a reader's cells: keeps the rows that match, unnests a list, and names the columns as we do."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells, Values, select
from firstbite.ingest.header import Header
from firstbite.words import plain

# GA4 keeps an event's parameters as a list of keys and values.
_FIELD = """try(json_extract_string(
    CASE
        WHEN starts_with(cell, '[') AND try_cast($name AS INT) IS NULL
            THEN list_filter(cell::JSON[], lambda item: (item ->> 'key') = $name)[1] -> 'value'
        ELSE json_extract(cell, $first)
    END,
    $rest
))"""
_OBJECT = r'^\{\s*("([^"\\]|\\.)*"\s*:|\}$)|^\[(.*,)?\s*[\[{].*\]$'


def mapped(cells: Cells, header: Header) -> Cells:
    for field, wanted in header.mapping.where.items():
        texts = _field(cells, header, field)
        texts = pa.nulls(len(cells.lines), pa.string()) if texts is None else texts.cast(pa.string())
        is_kept = pc.is_in(texts.fill_null(""), pa.array(wanted)).to_numpy(zero_copy_only=False)
        is_kept[list(cells.problems)] = True  # Nobody can tell which event a damaged row was.
        cells = cells.take(np.flatnonzero(is_kept))
    if header.mapping.unnest:
        cells = _unnested(cells, header, header.mapping.unnest)
    columns, problems = {}, dict(cells.problems)
    for name, fields in header.fields.items():
        given = [values for field in fields if (values := _field(cells, header, field)) is not None]
        if any(pa.types.is_nested(getattr(values.type, "value_type", values.type)) for values in given):
            raise RejectedError(f"{header.where}: {name} holds objects, not values. Name a field in it, as in a.b.")
        if len(given) > 1:
            texts = [values.cast(pa.string()) for values in given]
            given = [pc.coalesce(*(pc.if_else(pc.equal(values, ""), None, values) for values in texts))]
        is_json = given and given[0].type == pa.string() and (cells.is_json or header.nested)
        if is_json and len(objects := _objects(given[0])):  # An address or a customer given whole may hold anything.
            problems |= dict.fromkeys(objects.tolist(), f"{name} holds an object, not a value")
            given = [pc.if_else(np.isin(np.arange(len(cells.lines)), objects), None, given[0])]
        if given:
            columns[name] = given[0]
        elif name in header.mapping.constants:
            columns[name] = pa.repeat(header.mapping.constants[name], len(cells.lines))
        elif name == "position" and cells.items is not None:
            columns[name] = pa.array(cells.items)
    constants = [name for name in columns if cells.columns.keys().isdisjoint(header.fields[name])]
    return replace(cells, columns=columns, problems=problems, constants=constants)


def _objects(texts: pa.Array) -> NDArray[np.int64]:
    if not Values(texts).may_hold(b"[{"):
        return np.empty(0, np.int64)
    return np.flatnonzero(pc.match_substring_regex(texts, _OBJECT).fill_null(False))


def _field(cells: Cells, header: Header, field: str) -> pa.Array | None:
    if cells.items is not None and f"{field}.".startswith(f"{header.mapping.unnest}."):
        return _inside(
            cells.columns[str(header.mapping.unnest)], field.split(".")[str(header.mapping.unnest).count(".") + 1 :]
        )
    if field in cells.columns:
        return _inside(cells.columns[field], field.split(".")[1:] if field in header.nested else [])
    value = header.partition.get(plain(field))
    return None if value is None else pa.repeat(value, len(cells.lines))


def _inside(values: pa.Array, path: list[str]) -> pa.Array:
    """Structs, maps, lists and JSON text are all looked into as JSON."""
    if not path:
        return values
    first, *rest = (f"/{step.replace('~', '~0').replace('/', '~1')}" for step in path)
    return select(_FIELD, _as_json(values), name=path[0], first=first, rest="".join(rest) or "$")[0]


def _as_json(values: pa.Array) -> pa.Array:
    return select("to_json(cell)::TEXT", values)[0] if pa.types.is_nested(values.type) else values.cast(pa.string())


def _unnested(cells: Cells, header: Header, field: str) -> Cells:
    lists = _field(cells, header, field)
    lists = _as_json(pa.nulls(len(cells.lines)) if lists is None else lists)
    # An event with no list keeps one row, so that it is reported. One with an empty list has none.
    items = "CASE WHEN starts_with(cell, '[') THEN try(json_extract_string(cell, '$[*]')) END"
    (lists,) = select(f"coalesce({items}, [NULL])", lists)
    parents = pc.list_parent_indices(lists).to_numpy()
    rows = cells.take(parents)
    numbers = np.arange(len(parents)) - np.searchsorted(parents, parents) + 1
    return replace(rows, columns={**rows.columns, field: lists.flatten()}, items=numbers, is_json=True)
