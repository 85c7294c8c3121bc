"""Finds the restaurants that a typed word is about, in any script and despite its spelling."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from firstbite.features.arrays import Array
from firstbite.store.formats import Restaurant

_ALIKE = 80  # Out of 100. "biriyani" and "biryani" score 93; "pasta" and "pizza" 40.
_VERY_ALIKE = 88  # For a word that is found as typed: "rolls" still fits "roll", but "stake" not "steak".
_MAX_WORDS = 8
_MENU_WEIGHT = 0.6  # A dish somewhere on a menu says less than a cuisine or a name.
_NEARLY_AS_WELL = 0.8


def words(text: str) -> list[str]:
    # Splits on what is neither letter, digit nor mark. A regex's \w would cut Odia words at each vowel sign.
    text = unicodedata.normalize("NFKC", text).casefold()
    gaps = {ord(sign): " " for sign in set(text) if unicodedata.category(sign)[0] not in "LMN"}
    return text.translate(gaps).split()


class Search:
    def __init__(self, restaurants: Sequence[Restaurant]) -> None:
        self._size = len(restaurants)
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        self._foods: set[str] = set()
        for place, restaurant in enumerate(restaurants):
            dishes, cuisines = words(restaurant.menu_text or ""), words(" ".join(restaurant.cuisines))
            self._foods.update(dishes, cuisines)
            for terms, weight in (
                (dishes, _MENU_WEIGHT),
                (cuisines + words(f"{restaurant.name or ''} {restaurant.chain or ''}"), 1.0),
            ):
                for word in terms:
                    postings[word][place] = weight
        self._postings, self._words = dict(postings), sorted(postings)
        self._look_up = lru_cache(maxsize=512)(self._look_up_afresh)

    def matches(self, text: str) -> Array:
        """From 0 to 1 for each restaurant: how much of the text it answers. Rare words count for more."""
        return self._look_up(text)[0]

    def answers(self, text: str) -> Array:
        """Whether each restaurant is among those that answer the text best. Words that nobody has are passed over."""
        return self._look_up(text)[1]

    def is_food(self, text: str) -> bool:
        return all(self._foods.intersection(self._spellings(word)) for word in words(text)[:_MAX_WORDS])

    def _look_up_afresh(self, text: str) -> tuple[Array, Array]:
        (total, covered), possible = np.zeros((2, self._size), np.float32), 1e-9
        for word in words(text)[:_MAX_WORDS]:
            fit = np.zeros(self._size, np.float32)
            for postings in map(self._postings.__getitem__, self._spellings(word)):
                at = np.fromiter(postings, int, len(postings))
                fit[at] = np.maximum(fit[at], np.fromiter(postings.values(), np.float32, len(postings)))
            rarity = float(np.log1p(self._size / max(1, int(np.count_nonzero(fit)))))
            total += rarity * fit
            covered += rarity * (fit > 0)
            possible += rarity
        return total / possible, covered > _NEARLY_AS_WELL * covered.max()

    def _spellings(self, word: str) -> list[str]:
        """The known words that a typed one may stand for."""
        is_known = word in self._postings
        if len(word) <= 3:  # In a short word one letter is the difference between "dal" and "dahi".
            return [word] * is_known
        cutoff = _VERY_ALIKE if is_known else _ALIKE
        alike = [
            known for known, *_ in process.extract(word, self._words, scorer=fuzz.ratio, score_cutoff=cutoff, limit=10)
        ]
        if alike:
            return alike
        # Two letters swapped, or a word that was not typed to its end.
        slips = process.extract(word, self._words, scorer=OSA.distance, score_cutoff=1)
        start = bisect_left(self._words, word)
        begun = [known for known in self._words[start : start + 10] if known.startswith(word)]
        return [known for known, *_ in slips if sorted(known) == sorted(word)] + begun
