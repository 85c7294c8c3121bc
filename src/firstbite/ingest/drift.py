"""Warns of what differs between a table's files. It never changes how one of them is read."""

from collections import defaultdict
from collections.abc import Mapping

from rapidfuzz import fuzz

from firstbite.ingest.tables import Table
from firstbite.ingest.typed import Findings
from firstbite.store.runs import Finding
from firstbite.words import plain


def drift_warnings(table: Table, files: Mapping[str, Findings]) -> list[Finding]:
    # Columns that the same files lack share a warning, unless one seems to have been renamed.
    lacked: dict[tuple[tuple[str, ...], str, str], list[str]] = defaultdict(list)
    for name in (column.name for column in table.columns if not column.is_from_feeds):
        having = [file for file in files if name in files[file].columns]
        if having and (lacking := tuple(file for file in files if name not in files[file].columns)):
            usual, hint = {plain(other) for file in having for other in files[file].other_columns}, ""
            if new := [other for other in files[lacking[-1]].other_columns if plain(other) not in usual]:
                likeliest = max((fuzz.partial_ratio(plain(name), plain(other)), other) for other in new)[1]
                hint = (
                    f'; if it was renamed, set {name} = ["{name}", "{likeliest}"] under [tables.{table.name}.columns]'
                )
            lacked[lacking, having[0], hint].append(name)
    warnings = [
        Finding(
            reason=f"the file lacks {', '.join(names)}, which {other} has{hint}",
            rows=len(lacking),
            file=lacking[-1],
            line=1,
        )
        for (lacking, other, hint), names in lacked.items()
    ]
    if len(portions := {findings.portion: file for file, findings in files.items() if findings.portion}) > 1:
        reason = f"its prices are for fewer people than another file's; set price_for = 2 under [tables.{table.name}]"
        warnings.append(Finding(reason=reason, rows=1, file=portions[min(portions)], line=1))
    return warnings
