"""Tables with a row for each node: lists of nodes, and their features."""

import numpy as np
import pyarrow.compute as pc

from linkcast.arrays import Floats, Ints
from linkcast.data.node_features import NodeFeatures
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes, stable_hashes
from linkcast.data.schema import Schema
from linkcast.data.terms import Terms
from linkcast.errors import InputError
from linkcast.io import columns
from linkcast.io.reading import number_ids
from linkcast.io.tables import Table
from linkcast.io.term_cells import choose_split, read_terms
from linkcast.progress import logger

MOST_FEATURE_COLUMNS = 4096

_SIDE_WORDS = {"src": SOURCE, "source": SOURCE, "dst": DESTINATION, "destination": DESTINATION}


def read_node_rows(
    table: Table, schema: Schema, nodes: Nodes, side: int | None, key: int | None = None
) -> tuple[Nodes, Ints, int]:
    """The node of each row, and the column of ids. With two spaces they must all be on `side`, if given."""
    if side is None and len({_find_key(table, schema, one)[0] for one in (SOURCE, DESTINATION)}) > 1:
        raise InputError(f"{table.name} has a column of sources and one of destinations. List them in one, named node.")
    key, key_side = _find_key(table, schema, side or SOURCE) if key is None else (key, side or SOURCE)
    known = len(nodes)
    nodes, numbers, _ = _number_rows(table, nodes, key, key_side)
    note_other_side(nodes, known)
    if nodes.two_spaces and side is not None and (wrong := nodes.sides[numbers] != side).any():
        wanted = ("sources", "destinations")[side]
        raise InputError(f"{table.place(int(wrong.argmax()), table.names[key])}: this list takes only {wanted}.")
    return nodes, numbers, key


def note_other_side(nodes: Nodes, known: int) -> None:
    """Of the nodes from number `known` on, which a request has just added."""
    for side in (SOURCE, DESTINATION) if nodes.two_spaces and known < len(nodes) else ():
        ids = nodes.ids[known:].filter(nodes.sides[known:] == side)
        if (twins := np.flatnonzero(nodes.find(ids, 1 - side) >= 0)).size:
            asked, other = ("source", "destination")[:: 1 - 2 * side]
            logger.warning(
                f"{ids[twins[0]].as_py()!r} is not a {asked} that the model knows, but there is a {other} of that id."
            )


def read_node_features(
    table: Table, schema: Schema, nodes: Nodes, held: NodeFeatures, may_add_columns: bool
) -> tuple[Nodes, NodeFeatures]:
    """Add a table to the features `held`. A column that they have is read as it was before."""
    if len(table.names) > MOST_FEATURE_COLUMNS:
        raise InputError(f"{table.name} has {len(table.names):,} columns; the limit is {MOST_FEATURE_COLUMNS:,}.")
    key, side = _find_key(table, schema, SOURCE)
    nodes, rows, side_place = _number_rows(table, nodes, key, side)
    numbers: dict[str, Floats] = {}
    categories: dict[str, Ints] = {}
    terms, cell_codes = [Terms()], []
    for place, name in enumerate(table.names):
        if place in (key, side_place) or not name:  # A column with no name is a saved index.
            continue
        if name not in held.names and columns.plain(name) in ("time", columns.plain(schema.names[2])):
            raise InputError(
                f"{table.name} has a column of times, {name!r}, but node features hold at every time, so later values "
                "would leak into earlier answers. Give only features known in advance, and remove or rename the column."
            )
        if name not in held.names and not may_add_columns:
            raise InputError(f"{table.name}: the model was fitted without the node feature {name!r}. Fit it again.")
        column = table.with_lists_printed().column(place)
        # One or two words among many numbers mark missing values or slips, and reading them as numbers says so.
        words = len(column.values) - pc.sum(column.is_number_or_blank(), min_count=0).as_py()
        is_numeric = words <= min(2, len(column.values) // 10) and not columns.names_an_id(name)
        if name in held.number_names or (is_numeric and name not in held.names):
            numbers[name] = column.numbers()
        elif split := held.terms.splits.get(name) if name in held.names else choose_split(column):
            terms.append(read_terms(column, split, rows))
            cell_codes.append(column.codes)
        else:
            categories[name] = np.append(stable_hashes(column.text()), 0)[column.codes]
    if not (numbers or categories or cell_codes):
        raise InputError(f"{table.name} has no feature columns beside its key. {columns.listing(table)}")

    added = NodeFeatures(
        list(numbers),
        list(categories),
        rows,
        np.array(list(numbers.values()), np.float32).reshape(len(numbers), len(rows)).T,
        np.array(list(categories.values()), np.int64).reshape(len(categories), len(rows)).T,
        nodes.sides[rows] == DESTINATION if nodes.two_spaces else np.full(len(rows), side == DESTINATION),
        Terms.joined(terms),
    )
    _refuse_conflicts(table, key, added, cell_codes)
    return nodes, held.overlaid(added)


def _find_key(table: Table, schema: Schema, side: int) -> tuple[int, int]:
    """The column of ids, and the side that its name gives."""
    if (place := columns.find_named(table, "node")) is not None:
        return place, side
    for named_side in (side, 1 - side):
        for name in (schema.names[named_side], ("src", "dst")[named_side]):
            if (place := columns.find_named(table, name)) is not None:
                return place, named_side
    raise InputError(
        f"{table.name} needs a column of ids named 'node', {schema.names[0]!r} or {schema.names[1]!r}. "
        f"{columns.listing(table)}"
    )


def _number_rows(table: Table, nodes: Nodes, key: int, side: int) -> tuple[Nodes, Ints, int | None]:
    ids = table.column(key).complete()
    side_place = columns.find_named(table, "side") if nodes.two_spaces else None
    if side_place is None:
        return *number_ids(nodes, ids, side), None
    column = table.column(side_place).complete()
    sides = [_SIDE_WORDS.get(word.casefold(), -1) for word in column.text().to_pylist()]
    if -1 in sides:
        raise column.error(sides.index(-1), "is not a side. Write src or dst.")
    numbers = np.empty(len(table), np.int32)
    for side in (SOURCE, DESTINATION):
        on_side = np.array(sides)[column.codes] == side
        values, codes = np.unique(ids.codes[on_side], return_inverse=True)
        nodes, found = nodes.including(ids.ids().take(values), side)
        numbers[on_side] = found[codes]
    return nodes, numbers, side_place


def _refuse_conflicts(table: Table, key: int, added: NodeFeatures, cell_codes: list[Ints]) -> None:
    order = np.argsort(added.rows, kind="stable")
    again = added.rows[order[1:]] == added.rows[order[:-1]]
    first, second = order[:-1][again], order[1:][again]
    differs = ~np.isclose(added.numbers[first], added.numbers[second], 0, 0, equal_nan=True).all(axis=1)
    differs |= (added.categories[first] != added.categories[second]).any(axis=1)
    for codes in cell_codes:
        differs |= codes[first] != codes[second]
    if differs.any():
        place = table.place(int(second[differs].min()), table.names[key])
        raise InputError(f"{place}: this node is listed earlier with other features. Keep one row for each node.")
