"""What changed between two releases of a city."""

from typing import Any

from firstbite.store.files import Files
from firstbite.store.formats import Manifest, ReadyLists, ReleaseRef
from firstbite.store.releases import read_document, read_manifest, read_restaurants

_TOP = 10


def diff_releases(files: Files, old: ReleaseRef, new: ReleaseRef) -> dict[str, Any]:
    before, after = read_manifest(files, old), read_manifest(files, new)
    was, now = read_restaurants(files, before), read_restaurants(files, after)
    old_tops, new_tops = _tops(files, before), _tops(files, after)
    lists = []
    for key in dict.fromkeys([*new_tops, *old_tops]):
        old_top, new_top = old_tops.get(key, []), new_tops.get(key, [])
        if old_top != new_top:
            entered, left = [r for r in new_top if r not in old_top], [r for r in old_top if r not in new_top]
            lists.append({"area": key[0], "meal": key[1], "diet": key[2], "entered": entered, "left": left})
    settings = {"model": (before.model.model_id, after.model.model_id)}
    for part in ("city", "totals"):
        earlier, other = (getattr(manifest, part).model_dump(mode="json") for manifest in (before, after))
        settings |= {name: (earlier[name], other[name]) for name in earlier}
    return {
        "from": old.release_id,
        "to": new.release_id,
        "changes": {name: {"from": pair[0], "to": pair[1]} for name, pair in settings.items() if pair[0] != pair[1]},
        "restaurants_added": sorted(now.keys() - was.keys()),
        "restaurants_removed": sorted(was.keys() - now.keys()),
        "restaurants_edited": sorted(key for key in was.keys() & now.keys() if was[key] != now[key]),
        "lists": len(new_tops),
        "lists_changed": sorted(lists, key=lambda change: -len(change["entered"]) - len(change["left"])),
    }


def _tops(files: Files, manifest: Manifest) -> dict[tuple[str | None, str, str], list[str]]:
    lists = read_document(files, manifest, "lists.json", ReadyLists).lists
    return {(ready.area, ready.meal, ready.diet): ready.restaurant_ids[:_TOP] for ready in lists}
