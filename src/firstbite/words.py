"""Matching words and names in the spellings that people use."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from firstbite.errors import UsageError


def plain(text: object) -> str:
    """Lower-case letters and digits only, so that "Non-Veg" and "non_veg" are one word."""
    return _plain(str(text))


@lru_cache(maxsize=10_000)
def _plain(text: str) -> str:
    # Marks stay: in Odia or Hindi they are the vowels.
    return "".join(
        sign for sign in unicodedata.normalize("NFC", text.lower()) if unicodedata.category(sign)[0] in "LMN"
    )


def same_names(written: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Returns the known name that each written one is, apart from letter case, punctuation and letter width."""

    def bare(name: str) -> str:
        return plain(unicodedata.normalize("NFKC", name))

    sharing = Counter(map(bare, known))
    by_case = {name.lower(): name for name in known}
    by_letters = {bare(name): name for name in known if bare(name) and sharing[bare(name)] == 1}
    return {name: match for name in written if (match := by_case.get(name.lower()) or by_letters.get(bare(name)))}


def stable_hash(text: str) -> int:
    """32 bits that are the same in every process, unlike Python's own hash."""
    return zlib.crc32(text.encode())


def _vocabulary(**spellings: str) -> dict[str, str | None]:
    return {plain(spelling): word for word, others in spellings.items() for spelling in [word, *others.split()]}


_UNKNOWN = dict.fromkeys(["unknown", "none", "notspecified"])
_VEG = "vegetarian pure-veg pure-vegetarian veg-only vegan jain"

RESTAURANT_DIETS = _UNKNOWN | _vocabulary(veg=_VEG, non_veg="non-vegetarian", mixed="both veg/non-veg veg-and-non-veg")
USER_DIETS = _UNKNOWN | _vocabulary(veg=_VEG, non_veg="non-vegetarian mixed both any")
STATUSES = _vocabulary(delivered="", cancelled="canceled")
ACTION_KINDS = _vocabulary(open="", search="", skip="")
_YES, _NO = "y true t 1 1.0", "n false f 0 0.0"
ACTIVE = _vocabulary(yes=f"{_YES} active enabled live open", no=f"{_NO} inactive disabled paused suspended closed")
DELETED = _vocabulary(yes=f"{_YES} deleted", no=_NO)


def nearest(written: str, known: Iterable[str]) -> str | None:
    """The known name that a misspelt one most likely stands for."""
    from rapidfuzz import fuzz, process

    match = process.extractOne(written, list(known), scorer=fuzz.WRatio, processor=str.lower, score_cutoff=70)
    return match[0] if match else None


def did_you_mean(written: str, known: Iterable[str]) -> str:
    guess = nearest(written, known)
    return f" Did you mean {guess}?" if guess else ""


def choose(written: str, known: Collection[str], owner: str) -> str:
    """The known name that someone typed, whatever its letter case."""
    for name in known:
        if name.lower() == written.strip().lower():
            return name
    choices = f" It has {', '.join(known)}." if 0 < len(known) <= 20 else ""
    raise UsageError(f"{owner} has no {written!r}.{did_you_mean(written, known)}{choices}")
