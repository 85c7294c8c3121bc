"""A split is a file, or part of a large Parquet file: what one worker reads by itself."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow.parquet as pq

from firstbite.config import TableMapping
from firstbite.errors import NotReadyError, RejectedError
from firstbite.ingest.arrow_files import batch_cells, read_parquet, rebatched
from firstbite.ingest.cells import Cells, storable
from firstbite.ingest.fields import mapped
from firstbite.ingest.header import TITLE_ROWS, EmptyFileError, Header
from firstbite.ingest.json_files import json_keys, json_records, read_json
from firstbite.ingest.lake_tables import DataFile
from firstbite.ingest.sheets import read_sheets, sheet_rows
from firstbite.ingest.streams import opened
from firstbite.ingest.tables import Table
from firstbite.ingest.text_files import as_text, read_separated, top_rows
from firstbite.store.files import Files

PIECE_BYTES = 64_000_000
_NOT_PLAIN = "struct|map|binary|list<.*list<"
# A warehouse writes a part for each of its workers, even for one that had no rows.
_WAREHOUSE_PART = re.compile(r"(^|[_-])part[_-]?\d|^data_\d+_\d+_\d+|^\d{6}_\d(\.|$)|0{9}\d{3}")


@dataclass(frozen=True)
class FileSplit:
    source: Files
    table: Table
    mapping: TableMapping
    path: str
    data_file: DataFile
    number: int = 0
    out_of: int = 1

    @property
    def file(self) -> str:
        return storable(self.path)

    def header(self) -> Header:
        return Header(self.source.where(storable(self.path)), self.table, self.mapping, self.data_file.partition)

    def read(self, header: Header | None = None) -> Iterator[Cells]:
        """Ends in an error if the file is no longer the one that was listed, so nothing read from it is kept."""
        header = header or self.header()
        try:
            yield from (mapped(cells, header) for cells in self._cells(header) if len(cells.lines))
        except EmptyFileError:
            self._refuse_changed()
            if not _WAREHOUSE_PART.search(self.path.rpartition("/")[2]):
                raise
        except RejectedError:
            self._refuse_changed()
            raise
        self._refuse_changed()

    def _refuse_changed(self) -> None:
        if self.source.walk(self.path).get(self.path) != self.data_file.stamp:
            raise NotReadyError(
                f"{self.source.where(storable(self.path))} changed while it was read. Wait for the export to end."
            )

    def _cells(self, header: Header) -> Iterator[Cells]:
        with opened(self.source, self.path, self.data_file.stamp) as (stream, kind):
            if self.data_file.scan:
                line = 1
                for batch in rebatched(self.data_file.scan(header)):
                    yield batch_cells(batch, header, line)
                    line += len(batch)
            elif kind == "parquet":
                yield from read_parquet(stream, header, self.data_file, self.number, self.out_of)
            elif kind == "xlsx":
                yield from read_sheets(stream, header)
            else:
                yield from (read_json if kind == "json" else read_separated)(as_text(stream, header.where), header)


def file_splits_of(source: Files, table: Table, mapping: TableMapping, path: str, file: DataFile) -> list[FileSplit]:
    """Goes by the size alone, so that a file that has been read before is never opened."""
    count = file.stamp.size // PIECE_BYTES + 1 if path.lower().endswith(".parquet") and not file.scan else 1
    return [FileSplit(source, table, mapping, path, file, number, count) for number in range(count)]


def header_names(source: Files, path: str, file: DataFile) -> list[str]:
    """The likeliest column names in a file of which nothing is known."""
    where = source.where(storable(path))
    with opened(source, path, file.stamp) as (stream, kind):
        if kind == "parquet":
            plain = [field for field in pq.read_schema(stream) if not re.search(_NOT_PLAIN, str(field.type))]
            return [file.names.get(field.name, field.name) for field in plain]
        if kind == "xlsx":
            return _likeliest(row for rows in sheet_rows(stream, where).values() for row in rows[:TITLE_ROWS])
        text = as_text(stream, where)
        if kind == "json":
            return [key for records in islice(json_records(text, where), 1) for key in json_keys(records)[0]]
        return _likeliest(cells for cells, _, _ in top_rows(text.read(100_000)))


def _likeliest(rows: Iterable[Sequence[object]]) -> list[str]:
    """A header has more short words than a title above it, and no fewer than a row below."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    is_name = re.compile(r"[^\W\d][^,;|\t]{0,60}").fullmatch
    counts = [sum(bool(is_name(cell)) for cell in row) for row in texts]
    return next((row for row, count in zip(texts, counts, strict=True) if count >= 0.8 * max(counts)), [])
