"""Opens an input file: unpacks it, and tells its format by its ending, or else by its first bytes."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any, Literal

import pyarrow as pa
from python_calamine import CalamineError

from firstbite.errors import RejectedError
from firstbite.ingest.cells import storable
from firstbite.store.files import Files, Stamp

Format = Literal["parquet", "xlsx", "json", "separated"]
MAX_GROWTH = 200  # Logs shrink to a tenth or so.
_ALWAYS_UNPACKED = 100_000_000
_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gz": gzip.open,
    "zst": zstd.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}
_PACKED = {"gz": b"\x1f\x8b", "zst": b"\x28\xb5\x2f\xfd"}
_ENDINGS: dict[str, Format] = {"parquet": "parquet", "xlsx": "xlsx", "xlsm": "xlsx"}
_ENDINGS |= {"json": "json", "jsonl": "json", "ndjson": "json", "csv": "separated", "tsv": "separated"}
_NOT_READ = {
    "xls",
    "xlsb",
    "ods",
    "numbers",
    "avro",
    "orc",
    "feather",
    "arrow",
    "xml",
    "zip",
    "tar",
    "tgz",
    "7z",
    "rar",
}
_DAMAGE = (
    OSError,
    OverflowError,
    EOFError,
    UnicodeError,
    zlib.error,
    zstd.ZstdError,
    lzma.LZMAError,
    csv.Error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


@contextmanager
def opened(source: Files, path: str, stamp: Stamp) -> Iterator[tuple[IO[bytes], Format]]:
    """The file's bytes, unpacked. What a parser then finds wrong with them becomes one clear refusal."""
    where, endings = source.where(storable(path)), ["", *path.lower().rpartition("/")[2].split(".")[1:]]
    with source.open(path) as stream:
        try:
            packing = endings.pop() if endings[-1] in _UNPACKERS else None
            if endings[-1] in _NOT_READ:
                raise RejectedError(f"{where} is in a format that is not read. Save it as CSV, Parquet or .xlsx.")
            if not packing and endings[-1] not in _ENDINGS:
                packing = next((name for name, start in _PACKED.items() if _top(stream).startswith(start)), None)
            data = io.BufferedReader(_Bounded(_UNPACKERS[packing](stream), where, stamp.size)) if packing else stream
            yield data, _ENDINGS.get(endings[-1]) or _format(_top(data))
        except UnicodeDecodeError:
            raise RejectedError(f"{where} is cut off, or not all of it is in one encoding. Save it as UTF-8.") from None
        except _DAMAGE as error:
            raise RejectedError(f"{where} is cut off, damaged or unreadable ({error}). Export it again.") from None


def _top(stream: IO[bytes]) -> bytes:
    top = stream.read(64)
    stream.seek(0)
    return top


def _format(top: bytes) -> Format:
    if top.startswith(b"PAR1"):
        return "parquet"
    return "json" if re.match(rb"(\xef\xbb\xbf)?[\s\[]*\{", top) else "separated"


class _Bounded(io.RawIOBase):
    """Stops a small file from unpacking without end."""

    def __init__(self, unpacked: io.BufferedIOBase, where: str, size: int) -> None:
        self._unpacked, self._where, self._most = unpacked, where, max(_ALWAYS_UNPACKED, MAX_GROWTH * size)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._unpacked.seek(offset, whence)

    def tell(self) -> int:
        return self._unpacked.tell()

    def readinto(self, buffer: Buffer) -> int:
        if self.tell() > self._most:
            raise RejectedError(
                f"{self._where} unpacks to over {MAX_GROWTH} times its size. If that is right, give it unpacked."
            )
        return self._unpacked.readinto(buffer)
