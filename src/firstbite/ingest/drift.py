"""Notices a column that only some of a table's files have."""

from collections.abc import Iterator, Mapping

from rapidfuzz import fuzz

from firstbite.errors import RejectedError
from firstbite.ingest.survey import Survey
from firstbite.ingest.tables import Table
from firstbite.store.runs import Finding
from firstbite.words import plain

# Read as empty, these put cancelled orders in the lists, or a wrong restaurant in a feed.
_VITAL = {"status", "diet", "closed_at", "active", "deleted", "opening_hours", "updated_at"}
_ALIKE = 80


def renamed_columns(table: Table, surveys: Mapping[str, Survey]) -> dict[str, RejectedError]:
    """By file: it lacks a column, and has another in its place that the files with that column lack."""
    faults = {}
    for name, having, lacking in _uneven(table, surveys):
        usual = {plain(other) for file in having for other in surveys[file].other_columns}
        widths = {_width(surveys[file]) for file in having}
        for file in lacking:
            new = [other for other in surveys[file].other_columns if plain(other) not in usual]
            alike = [other for other in new if fuzz.partial_ratio(plain(name), plain(other)) >= _ALIKE]
            # Files from two systems may simply differ, so one sign alone is not enough.
            signs = bool(alike) + (name in _VITAL) + (_width(surveys[file]) in widths)
            if signs >= 2 and (suspects := alike or new):
                faults[file] = RejectedError(
                    f"{file} lacks the column {name}, which {having[0]} has, and has {', '.join(suspects[:5])} "
                    f'instead. If it was renamed, set {name} = ["{name}", "{suspects[0]}"] under '
                    f'[tables.{table.name}.columns] in firstbite.toml. If not, set {name} = "" under '
                    f"[tables.{table.name}.constants]."
                )
    return faults


def lacking_columns(table: Table, surveys: Mapping[str, Survey]) -> list[Finding]:
    return [
        Finding(reason=f"the file lacks {name}, which {having[0]} has", rows=1, file=lacking[-1], line=1)
        for name, having, lacking in _uneven(table, surveys)
    ]


def _width(survey: Survey) -> int:
    return len(survey.columns) + len(survey.other_columns)


def _uneven(table: Table, surveys: Mapping[str, Survey]) -> Iterator[tuple[str, list[str], list[str]]]:
    for column in table.columns:
        having = [file for file, one in surveys.items() if column.name in one.columns]
        lacking = [file for file, one in surveys.items() if column.name not in one.columns]
        if having and lacking:
            yield column.name, having, lacking
