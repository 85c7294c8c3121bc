"""From what a user typed to the files that it names."""

import os

from firstbite.errors import UsageError, needs_extra
from firstbite.store.files import Files
from firstbite.store.folder import Folder


def open_files(location: str | os.PathLike[str]) -> Files:
    scheme, is_url, rest = str(location).partition("://")
    if not is_url:
        return Folder(location)
    if scheme.lower() not in ("s3", "s3a") or not rest.strip("/"):
        raise UsageError(f"{location} is neither a folder nor a URL like s3://bucket/prefix.")
    with needs_extra("s3"):
        from firstbite.store.bucket import Bucket
    bucket, _, prefix = rest.strip("/").partition("/")
    return Bucket(bucket, prefix)
