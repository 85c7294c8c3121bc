"""Writes and reads the immutable files of releases and models."""

import hashlib
import json
from collections.abc import Mapping
from datetime import date

from firstbite.store.files import Files, folder_name
from firstbite.store.formats import (
    SCHEMAS,
    City,
    Document,
    FileRef,
    Manifest,
    ModelRef,
    ReleaseRef,
    Restaurant,
    Restaurants,
    Totals,
    UserBuckets,
    parse,
)
from firstbite.store.user_buckets import INDEX, read_buckets


def write_file(files: Files, path: str, data: bytes) -> FileRef:
    files.write(path, data)
    return FileRef.of(path, data)


def _fingerprint(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]


def write_model(files: Files, contents: Mapping[str, bytes], trained_through: date | None) -> ModelRef:
    model_id = f"{trained_through or 'untrained'}-{_fingerprint(*contents.values())}"
    written = {name: write_file(files, f"public/models/{model_id}/{name}", data) for name, data in contents.items()}
    return ModelRef(model_id=model_id, trained_through=trained_through, files=written)


def stage_release(
    files: Files,
    *,
    city: City,
    day: date,
    totals: Totals,
    model: ModelRef,
    public: Mapping[str, bytes],
    buckets: UserBuckets,
) -> ReleaseRef:
    """Writes a release that nothing points at yet.

    Its id comes from its contents. So a retry or a racing run writes the same bytes to the same place, and running a
    date again repairs a damaged file.
    """
    described, personal = (document.to_bytes() for document in (city, totals, model)), {INDEX: buckets.to_bytes()}
    release_id = f"{day}-{_fingerprint(*described, *public.values(), *personal.values())}"
    folder = f"releases/{folder_name(city.name)}/{release_id}"
    written = {
        name: write_file(files, f"{prefix}/{folder}/{name}", data)
        for prefix, contents in (("public", public), ("personal", personal))
        for name, data in contents.items()
    }
    manifest = Manifest(release_id=release_id, date=day, city=city, totals=totals, model=model, files=written)
    stored = write_file(files, f"public/{folder}/manifest.json", manifest.to_bytes())
    return ReleaseRef(release_id=release_id, date=day, manifest=stored)


def read_manifest(files: Files, release: ReleaseRef) -> Manifest:
    return parse(Manifest, release.manifest.read(files), release.manifest.path)


def read_document[D: Document](files: Files, manifest: Manifest, name: str, kind: type[D]) -> D:
    file = manifest.files[name]
    return parse(kind, file.read(files), file.path)


def read_restaurants(files: Files, manifest: Manifest) -> dict[str, Restaurant]:
    return {
        restaurant.restaurant_id: restaurant
        for restaurant in read_document(files, manifest, "restaurants.json", Restaurants).restaurants
    }


def all_files(files: Files, manifest: Manifest) -> list[FileRef]:
    buckets = (file for table in read_buckets(files, manifest).tables.values() for file in table if file)
    return list(dict.fromkeys([*manifest.files.values(), *manifest.model.files.values(), *buckets]))


def verify(files: Files, release: ReleaseRef) -> None:
    for file in all_files(files, read_manifest(files, release)):
        file.read(files)


def write_schemas(files: Files) -> None:
    for name, document in SCHEMAS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **document.model_json_schema()}
        files.write(f"public/schemas/1/{name}.schema.json", json.dumps(schema, indent=2).encode())
