"""Files on S3, or on any server that has its conditional writes. AWS's usual settings give the endpoint and keys."""

import io
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from boto3.s3.transfer import TransferConfig  # type: ignore[import-untyped, unused-ignore]
from botocore.exceptions import ClientError

from firstbite.errors import StoreError, UnreachableError
from firstbite.store.files import Files, Stamp
from firstbite.store.s3_requests import Requests, failed_keys_error, status

_CONFLICT_TRIES = 8
_DELETE_BATCH = 1_000  # The most that one request may name.
_READ_AHEAD = 4 << 20
_PART_BYTES = 32 << 20  # Anything larger goes up in parts. One request may carry at most 5 GB.


class Bucket(Files):
    poll_seconds = 1.0  # So that a block holds within two.

    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        self.root = f"s3://{bucket}/{prefix}".rstrip("/")
        self._requests = Requests()
        self._is_conditional = False

    def __reduce__(self) -> tuple[type[Bucket], tuple[str, str]]:
        return Bucket, (self._bucket, self._prefix)

    def exists(self, path: str) -> bool:
        # Unlike a HEAD request, a listing tells a missing file from a missing bucket or permission.
        def first_key(s3: Any) -> str | None:
            # A page may be empty with more to come, as it is after many deletes.
            pages = self._pages(s3, self._key(path), MaxKeys=1)
            return next((listed["Key"] for page in pages for listed in page.get("Contents", [])), None)

        return self._send("list", path, first_key) == self._key(path)

    def read(self, path: str) -> bytes:
        return self._get(path)

    def open(self, path: str) -> IO[bytes]:
        head = self._send("read", path, lambda s3: s3.head_object(**self._at(path)))
        return io.BufferedReader(_Object(self, path, head["ContentLength"], head["ETag"]), _READ_AHEAD)

    def names(self, folder: str) -> list[str]:
        prefix, keys = self._inside(folder), []
        for page in self._send("list", folder, lambda s3: list(self._pages(s3, prefix, Delimiter="/"))):
            keys += [listed["Key"] for listed in page.get("Contents", [])]
            keys += [listed["Prefix"] for listed in page.get("CommonPrefixes", [])]
        names = {key.removeprefix(prefix).rstrip("/") for key in keys}
        return sorted(name for name in names if name and not name.startswith("."))

    def walk(self, path: str) -> dict[str, Stamp]:
        key, inside = self._key(path), self._inside(path)
        return {
            listed["Key"].removeprefix(self._inside("")): Stamp(
                listed["Size"], listed["ETag"], listed["LastModified"].timestamp()
            )
            for page in self._send("list", path, lambda s3: list(self._pages(s3, key if path else inside)))
            for listed in page.get("Contents", [])
            # A console marks a folder with an empty object whose key ends in a slash.
            if (listed["Key"] == key or listed["Key"].startswith(inside)) and not listed["Key"].endswith("/")
        }

    def write(self, path: str, data: bytes) -> None:
        if len(data) <= _PART_BYTES:
            self._send("write", path, lambda s3: s3.put_object(**self._at(path), Body=data))
        else:
            parts = TransferConfig(multipart_threshold=_PART_BYTES, multipart_chunksize=_PART_BYTES, max_concurrency=4)
            self._send("write", path, lambda s3: s3.upload_fileobj(io.BytesIO(data), **self._at(path), Config=parts))

    def create(self, path: str, data: bytes) -> bool:
        self._require_conditional_writes(path)
        try:
            # A refusal may answer our own retry, after the reply to a first attempt that did arrive was lost.
            return self._put_if_absent(path, data) or self.read(path) == data
        except UnreachableError as error:
            if self.exists(path):
                return self.read(path) == data
            raise UnreachableError(f"{error} The write may yet arrive; `firstbite status` shows if it did.") from error

    def delete(self, path: str) -> None:
        keys = [{"Key": self._key(held)} for held in self.walk(path)]
        for start in range(0, len(keys), _DELETE_BATCH):
            self._send("delete", path, partial(self._delete_keys, keys[start : start + _DELETE_BATCH]))

    def _delete_keys(self, keys: list[dict[str, str]], s3: Any) -> None:
        reply = s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True})
        # The request as a whole succeeds even so.
        if failed := [error for error in reply.get("Errors", []) if error["Code"] != "NoSuchKey"]:
            keys[:] = [{"Key": error["Key"]} for error in failed]  # For the next try.
            raise failed_keys_error(failed)

    def _key(self, path: str) -> str:
        return f"{self._prefix}/{path}".strip("/")

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._key(path)}

    def _inside(self, folder: str) -> str:
        return f"{self._key(folder)}/".lstrip("/")

    def _send[Reply](self, verb: str, path: str, request: Callable[[Any], Reply]) -> Reply:
        return self._requests.send(request, f"Cannot {verb} {self.where(path)}")

    def _get(self, path: str, **options: str) -> bytes:
        return self._send("read", path, lambda s3: bytes(s3.get_object(**self._at(path), **options)["Body"].read()))

    def _pages(self, s3: Any, prefix: str, **options: object) -> Iterator[dict[str, Any]]:
        yield from s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix, **options)

    def _put_if_absent(self, path: str, data: bytes) -> bool:
        def put(s3: Any) -> int:
            try:
                s3.put_object(**self._at(path), Body=data, IfNoneMatch="*")
            except ClientError as error:
                if status(error) not in (409, 412):
                    raise
                return status(error)
            return 200

        for attempt in range(_CONFLICT_TRIES):
            # 409 says that another write to the key is under way, and that one may still fail.
            if (answer := self._send("write", path, put)) != 409:
                return answer == 200
            time.sleep(random.uniform(0, 0.05 * 2**attempt))
        raise UnreachableError(f"Cannot write {self.where(path)}: other writes keep getting in the way. Try again.")

    def _require_conditional_writes(self, beside: str) -> None:
        """Some servers ignore the condition, and then one racing run would silently undo another."""
        probe = f"{beside.rpartition('/')[0]}/.conditional"
        if not self._is_conditional and self._put_if_absent(probe, b"") and self._put_if_absent(probe, b""):
            raise StoreError(f"The server of {self.root} ignores If-None-Match, so it cannot hold a store. Upgrade it.")
        self._is_conditional = True


class _Object(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, bucket: Bucket, path: str, size: int, etag: str) -> None:
        self._bucket, self._path, self._size, self._etag, self._at = bucket, path, size, etag, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, count: int) -> bytes:
        start, self._at = self._at, max(self._at, min(self._at + count, self._size))
        if self._at == start:
            return b""
        return self._bucket._get(self._path, Range=f"bytes={start}-{self._at - 1}", IfMatch=self._etag)
