"""Finds the restaurants that a typed word is about, in any script and despite its spelling."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz, process

from firstbite.features.arrays import Array
from firstbite.store.formats import Restaurant

_ALIKE = 80  # Out of 100. "biriyani" and "biryani" score 93; "pasta" and "pizza" 40.
_MAX_WORDS = 8
_MENU_WEIGHT = 0.6  # A dish somewhere on a menu says less than a cuisine or a name.


def words(text: str) -> list[str]:
    # Splits on what is neither letter, digit nor mark. A regex's \w would cut Odia words at each vowel sign.
    text = unicodedata.normalize("NFKC", text).casefold()
    gaps = {ord(sign): " " for sign in set(text) if unicodedata.category(sign)[0] not in "LMN"}
    return text.translate(gaps).split()


class Search:
    def __init__(self, restaurants: Sequence[Restaurant]) -> None:
        self._size = len(restaurants)
        found: dict[str, dict[int, float]] = defaultdict(dict)
        for place, one in enumerate(restaurants):
            for text, weight in (one.menu_text, _MENU_WEIGHT), (" ".join([one.name or "", *one.cuisines]), 1.0):
                for word in words(text or ""):
                    found[word][place] = weight
        self._words = sorted(found)
        self._postings = [(np.array([*found[w]]), np.array([*found[w].values()], np.float32)) for w in self._words]
        self.matches = lru_cache(maxsize=512)(self._matches)

    def _matches(self, text: str) -> Array:
        """From 0 to 1 for each restaurant: how much of the text it answers. Rare words count for more."""
        total, possible = np.zeros(self._size, np.float32), 1e-9
        for word in words(text)[:_MAX_WORDS]:
            found = np.zeros(self._size, np.float32)
            # In a short word one letter is the difference between "dal" and "dahi".
            cutoff = _ALIKE if len(word) > 3 else 100
            for _, _, entry in process.extract(word, self._words, scorer=fuzz.ratio, score_cutoff=cutoff, limit=10):
                at, weights = self._postings[entry]
                found[at] = np.maximum(found[at], weights)
            rarity = float(np.log1p(self._size / max(1, int(np.count_nonzero(found)))))
            total += rarity * found
            possible += rarity
        return total / possible
