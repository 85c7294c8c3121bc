"""Reads numbers and amounts as people write them. Each function gives null for a text that it cannot read."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
_CURRENCY = r"^(\pL+\.|[^\d.,+-])*|\s*(/-|\pL[^\d]*|\p{Sc})$"
_MULTIPLE = r"(?i)\d ?(k|m|lakhs?|thousand|%)$"  # These are no currency, and 1.5k is not 1.5.
_UNIT = r"(?i) ?(kms?|mins?|minutes|s|secs?|seconds|°)$"
_PEOPLE = {"one": 1, "1": 1, "person": 1, "head": 1, "two": 2, "2": 2, "four": 4, "4": 4}
_PORTION = rf"(?i) ?\(?(?:for|per) (?P<n>{'|'.join(_PEOPLE)})\b\D*$"
_DECIMAL_COMMA = r",(\d\d?|\d{4,}|\d+[eE].*)$|^0,|\..*[.,]"
_DECIMAL_POINT = r"\.(\d\d?|\d{4,}|\d+[eE].*)$|^0\.|,.*[.,]"


def read_numbers(texts: pa.Array) -> pa.Array:
    """These never reach the thousands, so a comma is a decimal mark. Only a unit that we use may follow."""
    with suppress(pa.ArrowInvalid):
        texts[:100].cast(pa.float64())  # A cast that fails does so slowly.
        return texts.cast(pa.float64())
    texts = pc.replace_substring_regex(texts, _UNIT, "")
    return _floats(pc.replace_substring(pc.replace_substring(texts, ",", "."), "\u2212", "-"))


def read_large_numbers(texts: pa.Array, decimal_mark: str | None) -> pa.Array:
    """Seconds and features can reach the thousands, so only the setting can say what 1,200 is.

    That holds for 1.200 too, unless another of the texts shows a decimal point, as a log of milliseconds soon does.
    """
    bare = pc.replace_substring_regex(texts, _UNIT, "")
    if decimal_mark:
        return read_amounts(bare, decimal_commas=decimal_mark == ",")
    unclear = "," if pc.match_substring_regex(bare, _DECIMAL_POINT).true_count else "[,.]"
    return pc.if_else(pc.match_substring_regex(bare, rf"^[1-9]\d{{0,2}}{unclear}\d{{3}}$"), None, read_numbers(bare))


def read_counts(texts: pa.Array) -> pa.Array:
    """A count has no decimals, so 1,200 and 1.200 are both over a thousand. Listings write 1.2K and (500+ ratings)."""
    bare = pc.replace_substring_regex(texts, r"(?i)[()+]| ?(dining |delivery )?(rating|review|vote)s?", "")
    counts = read_amounts(pc.replace_substring_regex(bare, r"^([1-9]\d{0,2})\.(\d{3})$", r"\1\2"), decimal_commas=False)
    for letter, size in {"k": 1e3, "l": 1e5, "m": 1e6}.items():
        short = pc.struct_field(pc.extract_regex(bare, rf"(?i)^(?P<n>[\d.,]+) ?{letter}$"), "n")
        counts = pc.coalesce(pc.round(pc.multiply(read_numbers(short), size)), counts)
    return counts


def read_scores(texts: pa.Array) -> pa.Array:
    """A listing's rating, such as 4.1/5 or 4.1 stars."""
    return read_numbers(pc.replace_substring_regex(texts, r"(?i)^★ ?| ?((/|out of) ?(5|10)(\.0)?)? ?(stars?|★)?$", ""))


def people_served(texts: pa.Array) -> pa.Array:
    """How many a price says that it is for."""
    words = pc.struct_field(pc.extract_regex(pc.utf8_lower(texts), _PORTION), "n")
    return pa.array(_PEOPLE.values()).take(pc.index_in(words, pa.array(_PEOPLE.keys())))


def read_amounts(texts: pa.Array, *, decimal_commas: bool) -> pa.Array:
    """`decimal_commas` decides only what an amount's own form leaves open, such as 1.200."""
    bare = _bare(texts)
    has_comma = pc.match_substring_regex(bare, _DECIMAL_COMMA)
    if decimal_commas:
        has_comma = pc.or_(has_comma, pc.invert(pc.match_substring_regex(bare, _DECIMAL_POINT)))
    with_point = pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", ".")
    return _floats(pc.if_else(has_comma, with_point, pc.replace_substring(bare, ",", "")))


def mark_signs(texts: pa.Array) -> tuple[dict[str, pa.Array], pa.Array]:
    """Which amounts show the decimal mark, and the amounts that leave it open."""
    bare = _bare(texts)
    patterns = {",": _DECIMAL_COMMA, ".": _DECIMAL_POINT, "hundreds": r"^\d{3}$"}
    unclear = pc.if_else(pc.match_substring_regex(bare, r"^[1-9]\d{0,2}\.\d{3}$"), bare, None)
    return {sign: pc.match_substring_regex(bare, pattern) for sign, pattern in patterns.items()}, unclear


def _bare(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, _PORTION, "")
    texts = pc.if_else(pc.match_substring_regex(texts, _MULTIPLE), None, texts)
    amounts = pc.replace_substring_regex(pc.replace_substring(texts, "\u2212", "-"), _CURRENCY, "")
    return pc.replace_substring_regex(amounts, "[ '\u2019]", "")


def _floats(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64())
