"""Cells that hold free text or several tags: telling them from plain categories, and cutting them up."""

import json
import re
import unicodedata
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Ints
from linkcast.data.nodes import stable_hashes
from linkcast.data.terms import LISTS, WORDS, Terms
from linkcast.io.columns import names_an_id, plain
from linkcast.io.tables import Column

MOST_CHARACTERS = 10_000  # Of a cell of words

_CELLS_JUDGED = 2000
_PLAIN_MARKS = "|;"
_DOUBTFUL_MARKS = ",\n/、\N{FULLWIDTH COMMA}"  # These also stand in "Portland, OR", in dates and in prose.
_MARKS = _PLAIN_MARKS + _DOUBTFUL_MARKS
_NAMES_TAGS = re.compile(r"(tags|taglist|keywords|genres|topics|labels|categories|interests|skills)$")
_NAMES_WORDS = re.compile(r"(description|text|words|summary|abstract)$")
_PRINTED_LIST = re.compile(r"\[[^\[].*\]|\[\]|\(\)|\{[^:]*\}|\{['\"][^'\"]*['\"](,.*)?\}|\(['\"].*,.*\)", re.DOTALL)
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'(?!\w)|([^,\s][^,]*)""")
_FRACTION = r"^-?\d*\.\d{3,}(e[-+]?\d+)?$"
# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff]+")
_INSIDE_A_WORD = re.compile("['\u2019\u00ad]|(?<=i)\u0307")  # Case folding leaves that dot on a Turkish capital I.
_BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]+"  # For Arrow: Python's \w lacks the vowel signs of Indic scripts.


def choose_split(column: Column) -> str | None:
    """How to cut a column's cells: WORDS, LISTS or a mark. None if each cell is one category."""
    column = column.without_placeholders()
    if not (column.is_text and len(column.values)):
        return None
    text, name = column.text(), plain(column.name)
    cells = text.take(np.argsort(stable_hashes(text))[:_CELLS_JUDGED]).to_pylist()
    if 2 * sum(_is_printed_list(cell.strip()) for cell in cells) > len(cells):
        return LISTS
    if names_an_id(column.name):
        return None
    if _NAMES_TAGS.search(name):
        return _commonest_mark(cells) or (WORDS if _reads_as_words(column, cells) else LISTS)
    if _NAMES_WORDS.search(name):
        return WORDS
    mark = next((mark for mark in _MARKS if _separates_tags(mark, cells)), None)
    return mark or (WORDS if _reads_as_words(column, cells) else None)


def read_terms(column: Column, split: str, nodes: Ints) -> Terms:
    """The terms of a column, whose rows are these nodes."""
    column = column.without_placeholders()
    cells = column.text().to_pylist()
    lists = _words(cells) if split == WORDS else _tags(cells, split)
    if split != WORDS:
        _refuse_vectors(column, lists)
    filled = np.flatnonzero(column.codes >= 0)
    # Rows take the places of their terms, so that a cell's text is not copied for each row that repeats it.
    text = lists.flatten()
    places = pa.LargeListArray.from_arrays(lists.offsets, np.arange(len(text))).take(column.codes[filled])
    owners, codes = nodes[filled][pc.list_parent_indices(places).to_numpy()], places.flatten().to_numpy()
    kept = pc.binary_length(text).to_numpy()[codes] > 0
    return Terms.of({column.name: split}, text, owners[kept], np.zeros(kept.sum(), int), codes[kept])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words(cells: list[str]) -> pa.LargeListArray:
    """Some may be empty. In a script without spaces, each two neighbouring characters stand for a word."""

    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][start : start + 2] for start in range(max(len(run[0]) - 1, 1)))} "

    spaced = [_UNSPACED.sub(pairs, _INSIDE_A_WORD.sub("", _folded(cell[:MOST_CHARACTERS]))) for cell in cells]
    words = pc.split_pattern_regex(pa.array(spaced, pa.large_string()), _BETWEEN_WORDS)
    return words.cast(pa.large_list(pa.large_string()))


def _tags(cells: list[str], split: str) -> pa.LargeListArray:
    """A column that came as lists may go on with marks, and the other way round."""
    is_list = [_is_printed_list(cell.strip()) for cell in cells]
    others = [cell for cell, listed in zip(cells, is_list, strict=True) if not listed]
    mark = _commonest_mark(others, "|;,") if split == LISTS else split
    pieces = (
        _items(cell.strip()) if listed else cell.split(mark) if mark else [cell]
        for cell, listed in zip(cells, is_list, strict=True)
    )
    return pa.array([[_tag(piece) for piece in some] for some in pieces], pa.large_list(pa.large_string()))


def _tag(piece: str) -> str:
    return " ".join(_folded(piece).split()).strip("\"' ").removeprefix("#")


def _is_printed_list(cell: str) -> bool:
    """As JSON, Python, NumPy and PostgreSQL print one. "[New] Red mug [2 pack]" is none."""
    return bool(_PRINTED_LIST.fullmatch(cell)) and (cell[1] in "\"'" or "]" not in cell[:-1])


def _items(printed: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        return [str(item) for item in json.loads(printed, parse_int=str, parse_float=str) if item is not None]
    inside = printed[1:-1]
    if re.fullmatch(r"[-+.\de\s]*", inside):  # NumPy prints no commas.
        return inside.split()
    return ["".join(groups) for groups in _ITEM.findall(inside)]


def _refuse_vectors(column: Column, lists: pa.LargeListArray) -> None:
    is_fraction = pc.match_substring_regex(lists.flatten(), _FRACTION)
    if 2 * pc.sum(is_fraction, min_count=0).as_py() > len(is_fraction):
        cell = pc.list_parent_indices(lists).filter(is_fraction)[0].as_py()
        raise column.error(cell, "is a list of numbers, which make no tags. Give each number a column of its own.")


def _commonest_mark(cells: list[str], marks: str = _MARKS) -> str | None:
    """A plain mark goes first, since "Arts, Crafts|Toys" has two tags."""
    counts = {mark: sum(mark in cell for cell in cells) for mark in marks}
    return next((mark for mark in marks if counts[mark] and 4 * counts[mark] >= max(counts.values())), None)


def _separates_tags(mark: str, cells: list[str]) -> bool:
    lists = [[tag for piece in cell.split(mark) if (tag := _tag(piece))] for cell in cells]
    several = [tags for tags in lists if len(tags) > 1]
    if 10 * len(several) < len(lists):
        return False
    counts = Counter(tag for tags in lists for tag in set(tags))
    pieces = [tag for tags in several for tag in tags]
    if sum(len(tag.split()) for tag in pieces) > 4 * len(pieces):
        return False
    mostly_recur = 2 * sum(counts[tag] > 1 for tag in pieces) > len(pieces)
    if mark in _PLAIN_MARKS:
        return mostly_recur or sum(len(tag.split()) for tag in pieces) <= 2 * len(pieces)
    are_measures = mark == "/" and 2 * sum(tag[0].isdigit() for tag in pieces) > len(pieces)  # Or dates
    if are_measures or not mostly_recur:
        return False
    # The parts of a name or an address keep their places. Tags move about, or are more than two.
    places = Counter(tag for tag, _ in {(tag, place) for tags in lists for place, tag in enumerate(tags)})
    return 2 * sum(len(tags) > 2 or any(places[tag] > 1 for tag in tags) for tags in several) > len(several)


def _reads_as_words(column: Column, cells: list[str]) -> bool:
    """Values of one or two words that recur, as "New York" does, are categories. So are codes, which have digits."""
    words = _words(cells).flatten()
    length = pc.sum(pc.match_substring_regex(words, r"^\p{L}[\p{L}\p{M}]*$"), min_count=0).as_py() / len(cells)
    is_mostly_unique = 2 * len(column.values) > (column.codes >= 0).sum()
    return bool(length >= 1.5 if is_mostly_unique else length >= 3 and len(cells) >= 20)
