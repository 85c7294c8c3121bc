"""Files on S3, or on any server that has its conditional writes. AWS's usual settings give the endpoint and keys."""

import io
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import boto3
from botocore import exceptions as aws
from botocore.config import Config

from firstbite.errors import StoreError, UnreachableError, UsageError
from firstbite.store.files import Files, Stamp

_CONFLICT_TRIES = 8
_DELETE_BATCH = 1_000  # The most that one request may name.
_READ_AHEAD = 4 << 20


class Bucket(Files):
    poll_seconds = 2.0

    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        self.root = f"s3://{bucket}/{prefix}".rstrip("/")
        self._is_conditional = False

    def __reduce__(self) -> tuple[type[Bucket], tuple[str, str]]:
        return Bucket, (self._bucket, self._prefix)

    @cached_property
    def _s3(self) -> Any:
        # The standard mode retries timeouts, throttling and 5xx replies. AWS_MAX_ATTEMPTS sets how often.
        return boto3.Session().client("s3", config=Config(retries={"mode": "standard"}, connect_timeout=5))

    def exists(self, path: str) -> bool:
        # Unlike a HEAD request, a listing tells a missing file from a missing bucket or permission.
        # A page may be empty with more to come, as it is after many deletes.
        keys = (one["Key"] for page in self._pages(self._key(path), MaxKeys=1) for one in page.get("Contents", []))
        return next(keys, None) == self._key(path)

    def read(self, path: str) -> bytes:
        return self._get(path)

    def open(self, path: str) -> IO[bytes]:
        with self._explained("read", path):
            head = self._s3.head_object(Bucket=self._bucket, Key=self._key(path))
        return io.BufferedReader(_Object(self, path, head["ContentLength"], head["ETag"]), _READ_AHEAD)

    def names(self, folder: str) -> list[str]:
        prefix, keys = self._inside(folder), []
        for page in self._pages(prefix, Delimiter="/"):
            keys += [one["Key"] for one in page.get("Contents", [])]
            keys += [one["Prefix"] for one in page.get("CommonPrefixes", [])]
        names = {key.removeprefix(prefix).rstrip("/") for key in keys}
        return sorted(name for name in names if name and not name.startswith("."))

    def walk(self, path: str) -> dict[str, Stamp]:
        key, inside = self._key(path), self._inside(path)
        return {
            one["Key"].removeprefix(self._inside("")): Stamp(one["Size"], one["ETag"], one["LastModified"].timestamp())
            for page in self._pages(key if path else inside)
            for one in page.get("Contents", [])
            # A console marks a folder with an empty object whose key ends in a slash.
            if (one["Key"] == key or one["Key"].startswith(inside)) and not one["Key"].endswith("/")
        }

    def write(self, path: str, data: bytes) -> None:
        with self._explained("write", path):
            self._s3.put_object(Bucket=self._bucket, Key=self._key(path), Body=data)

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
        keys = [{"Key": self._key(found)} for found in self.walk(path)]
        for start in range(0, len(keys), _DELETE_BATCH):
            with self._explained("delete", path):
                batch = {"Objects": keys[start : start + _DELETE_BATCH], "Quiet": True}
                reply = self._s3.delete_objects(Bucket=self._bucket, Delete=batch)
            if failed := reply.get("Errors"):  # The request as a whole succeeds even so.
                raise StoreError(f"Cannot delete {failed[0]['Key']}: {failed[0]['Code']}. Check the permissions.")

    def _key(self, path: str) -> str:
        return f"{self._prefix}/{path}".strip("/")

    def _inside(self, folder: str) -> str:
        return f"{self._key(folder)}/".lstrip("/")

    def _get(self, path: str, **options: str) -> bytes:
        with self._explained("read", path):
            return bytes(self._s3.get_object(Bucket=self._bucket, Key=self._key(path), **options)["Body"].read())

    def _pages(self, prefix: str, **options: object) -> Iterator[dict[str, Any]]:
        with self._explained("list", prefix.removeprefix(self._prefix).strip("/")):
            yield from self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix, **options)

    def _put_if_absent(self, path: str, data: bytes) -> bool:
        for attempt in range(_CONFLICT_TRIES):
            with self._explained("write", path):
                try:
                    self._s3.put_object(Bucket=self._bucket, Key=self._key(path), Body=data, IfNoneMatch="*")
                    return True
                except aws.ClientError as error:
                    if _status(error) == 412:
                        return False
                    if _status(error) != 409:  # Another write to the key is under way, and may still fail.
                        raise
            time.sleep(random.uniform(0, 0.05 * 2**attempt))
        raise UnreachableError(f"Cannot write {self.where(path)}: other writes keep getting in the way. Try again.")

    def _require_conditional_writes(self, beside: str) -> None:
        """Some servers ignore the condition, and then one racing run would silently undo another."""
        probe = f"{beside.rpartition('/')[0]}/.conditional"
        if not self._is_conditional and self._put_if_absent(probe, b"") and self._put_if_absent(probe, b""):
            raise StoreError(f"The server of {self.root} ignores If-None-Match, so it cannot hold a store. Upgrade it.")
        self._is_conditional = True

    @contextmanager
    def _explained(self, verb: str, path: str) -> Iterator[None]:
        cannot = f"Cannot {verb} {self.where(path)}"
        try:
            yield
        except aws.ClientError as error:
            code = error.response["Error"]["Code"]
            if code == "NoSuchBucket":
                raise UsageError(f"{cannot}: there is no such bucket. Check its name, or create it.") from error
            if _status(error) == 412:
                raise UnreachableError(f"{cannot}: it was replaced while being read. Try again.") from error
            if _status(error) >= 500 or _status(error) == 429 or code == "RequestTimeout":
                raise UnreachableError(f"{cannot}: the server answers {code}. Try again later.") from error
            raise StoreError(f"{cannot}: {code}. Check its path and permissions.") from error
        except (aws.ConnectionError, aws.HTTPClientError, aws.IncompleteReadError) as error:
            raise UnreachableError(f"{cannot}: {error}. Check AWS_ENDPOINT_URL, or try again later.") from error
        except aws.BotoCoreError as error:
            raise UsageError(f"{cannot}: {error}. Check the URL, and AWS's keys or profile.") from error


def _status(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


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
