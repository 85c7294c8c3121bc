"""Describes each restaurant by its listing alone, in columns that mean the same in every city."""

import hashlib
from collections import Counter
from functools import cache, cached_property
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array, filled
from firstbite.features.catalogue import Catalogue
from firstbite.features.search import words
from firstbite.words import plain, stable_hash

CUISINE_COLUMNS = 1024
_MENU_COLUMNS = 1024
_BRAND_COLUMNS = 1024
_MENU_WORDS = 1_000
COMPACT_COLUMNS = 48


def _pieces(word: str) -> list[int]:
    """Runs of three letters. They need no dictionary or script, and "biryani" and "biriyani" share most of them."""
    padded = f" {word} "
    return [] if word.isdecimal() else [stable_hash(padded[at : at + 3]) % _MENU_COLUMNS for at in range(len(word))]


def menu_columns(texts: list[str]) -> scipy.sparse.csr_array:
    """The square root of each piece's share of a menu. Menus share most words, so each word is cut up once."""
    numbers: dict[str, int] = {}
    menus = [[numbers.setdefault(word, len(numbers)) for word in words(text)[:_MENU_WORDS]] for text in texts]
    counts = _counts(menus, len(numbers)) @ _counts(list(map(_pieces, numbers)), _MENU_COLUMNS)
    counts.data = np.sqrt(counts.data / counts.sum(1).repeat(np.diff(counts.indptr)))
    return counts.astype(np.float32)


def _counts(rows: list[list[int]], width: int) -> scipy.sparse.csr_array:
    """How often each row names each column."""
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    starts = np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows), width))


class Listings:
    def __init__(self, catalogue: Catalogue) -> None:
        column_of = [stable_hash(cuisine) % CUISINE_COLUMNS for cuisine in catalogue.cuisines] or [0]
        rows, cuisines = np.nonzero(catalogue.taste)
        tags = scipy.sparse.csr_array(
            (catalogue.taste[rows, cuisines], (rows, np.array(column_of)[cuisines])), (len(catalogue), CUISINE_COLUMNS)
        )
        menus = menu_columns([restaurant.menu_text or "" for restaurant in catalogue.restaurants])
        # Branches of a chain share a name or an exact list of cuisines, and tend to sell alike.
        names = (
            restaurant.chain or restaurant.name or sorted(restaurant.cuisines) for restaurant in catalogue.restaurants
        )
        brands = [stable_hash(plain(name)) % _BRAND_COLUMNS for name in names]
        is_chain = 0.7 * (np.bincount(brands)[brands] > 1)
        chains = scipy.sparse.csr_array((is_chain, (range(len(catalogue)), brands)), (len(catalogue), _BRAND_COLUMNS))
        chains.eliminate_zeros()
        self.columns = scipy.sparse.hstack(
            [tags, menus, chains, scipy.sparse.csr_array(_numbers(catalogue))], "csr", np.float32
        )

    @cached_property
    def compact(self) -> Array:
        return np.asarray(self.columns @ _projection(self.columns.shape[1]))


_described: WeakKeyDictionary[Catalogue, Listings] = WeakKeyDictionary()


def listings(catalogue: Catalogue) -> Listings:
    """Worked out once for each catalogue, and only if a scorer asks."""
    return _described.get(catalogue) or _described.setdefault(catalogue, Listings(catalogue))


@cache
def _projection(width: int) -> Array:
    """Random signs keep the distances between listings, in few enough columns for a net. A hash makes them for good."""
    noise = hashlib.shake_128(b"listings").digest(width * COMPACT_COLUMNS)
    return (np.frombuffer(noise, np.uint8).reshape(width, -1) % 2).astype(np.float32) - 0.5


def _numbers(catalogue: Catalogue) -> Array:
    # An area's name means nothing in another city, but how central and how busy it is does.
    located = catalogue.point[~np.isnan(catalogue.point[:, 0])]
    remoteness = np.zeros(len(catalogue))
    if len(located):
        centre = np.median(located, axis=0, keepdims=True)
        km = np.linalg.norm(catalogue.point - centre, axis=1)
        remoteness = filled(np.log((km + 1) / (np.nanmedian(km) + 1)).clip(-2, 2), 0)
    sizes = Counter(restaurant.area for restaurant in catalogue.restaurants)
    area_size = np.log([sizes[restaurant.area] * len(sizes) / len(catalogue) for restaurant in catalogue.restaurants])
    has_hours = np.array([restaurant.open_minutes is not None for restaurant in catalogue.restaurants])
    open_by_block = catalogue.open_share(np.arange(24) // 4) - 0.5
    tag_count = np.log1p(catalogue.serves.sum(1))
    columns = [
        catalogue.price,
        np.abs(catalogue.price),
        catalogue.delivery_time,
        catalogue.is_veg,
        catalogue.is_non_veg,
        remoteness,
        area_size / 2,
        (catalogue.neighbours - catalogue.neighbours.mean()) / 2,
        tag_count - tag_count.mean(),
        *(open_by_block.T * has_hours),
    ]
    return np.stack(columns, axis=1).astype(np.float32) / 2
