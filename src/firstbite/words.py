"""The fixed vocabularies, in the spellings that exports and requests use."""

import re


def plain(text: object) -> str:
    """Lower-case letters and digits only, so that "Non-Veg" and "non_veg" are one word."""
    return re.sub(r"[\W_]+", "", str(text).lower())


def _vocabulary(**spellings: str) -> dict[str, str | None]:
    return {plain(spelling): word for word, others in spellings.items() for spelling in [word, *others.split()]}


_UNKNOWN = dict.fromkeys(["unknown", "none", "notspecified"])
_VEG = "vegetarian pure-veg pure-vegetarian veg-only vegan jain"

RESTAURANT_DIETS = _UNKNOWN | _vocabulary(veg=_VEG, non_veg="non-vegetarian", mixed="both veg/non-veg veg-and-non-veg")
USER_DIETS = _UNKNOWN | _vocabulary(veg=_VEG, non_veg="non-vegetarian mixed both any")
STATUSES = _vocabulary(delivered="", cancelled="canceled")
ACTION_KINDS = _vocabulary(open="", search="", skip="")
