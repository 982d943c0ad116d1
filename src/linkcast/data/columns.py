"""Which column is which, and what the names say about sides."""

import re
from collections.abc import Sequence

from linkcast.data.tables import Table
from linkcast.errors import InputError

ColumnChoice = str | int | None

_ONE_SPACE = {
    "src": "src source sender from caller payer citing follower origin u node1 fromnode sourcenode",
    "dst": "dst dest destination target recipient receiver to callee payee cited followee v node2 tonode targetnode",
}
_TWO_SPACES = {
    "src": "user customer household member client buyer shopper visitor viewer listener reader student",
    "dst": "item product movie article song track book page sku video course merchant",
}
_USUAL = {
    **{role: f"{_ONE_SPACE[role]} {_TWO_SPACES[role]}".split() for role in ("src", "dst")},
    "time": ["time", "timestamp", "ts", "t", "date", "datetime", "createdat", "sentat", "when"],
}
_ROLE_WORDS = {"src": "source", "dst": "destination", "time": "time"}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _stem(name: str) -> str:
    return _plain(name).removesuffix("id")


def names_an_id(name: str) -> bool:
    """Whether the name says that the column's numbers are codes, as `brand_id` and `storeId` do."""
    return bool(re.search(r"(^|[\W_])(id|ID|Id)$|[a-z](Id|ID)$", name))


def find_named(table: Table, name: str) -> int | None:
    """The column of this name; failing that, of this name in another case or spacing."""
    for spelling in (str, _plain):
        found = [place for place, other in enumerate(table.names) if spelling(other) == spelling(name)]
        if len(found) > 1:
            raise InputError(f"{table.name} has {len(found)} columns named {name!r}. Rename one, or give its position.")
        if found:
            return found[0]
    return None


def find_chosen(table: Table, choice: str | int, option: str) -> int:
    """The column given by name, or by position from 1."""
    if isinstance(choice, str) and table.has_header and (place := find_named(table, choice)) is not None:
        return place
    if str(choice).isdecimal() and 1 <= int(choice) <= len(table.names):
        return int(choice) - 1
    raise InputError(f"{table.name} has no column {choice!r} (from {option}). {listing(table)}")


def find_usual(table: Table, role: str, remembered: str | None = None) -> int | None:
    """The column that the model's own log had in this role, or else the one with a usual name for it."""
    if not table.has_header:
        return None
    if remembered and (place := find_named(table, remembered)) is not None:
        return place
    found = [place for place, name in enumerate(table.names) if _stem(name) in _USUAL[role]]
    exact = [place for place in found if _plain(table.names[place]) == role]
    if len(found) > 1 and (role == "time" or len(exact) != 1):
        names = " and ".join(repr(table.names[place]) for place in found)
        raise InputError(f"{table.name}: {names} could each be the {_ROLE_WORDS[role]}. Choose with --{role}.")
    return next(iter(exact or found), None)


def find_event_columns(
    table: Table,
    chosen: Sequence[ColumnChoice],
    remembered: Sequence[str | None] = (None, None, None),
    default_positions: Sequence[int] | None = None,
    needs_time: bool = True,
) -> list[int]:
    """The positions of the source, the destination and, where it is needed or present, the time."""
    places = []
    for number, role in enumerate(("src", "dst", "time")):
        choice = chosen[number]
        if choice is not None:
            place: int | None = find_chosen(table, choice, f"--{role}")
        elif table.has_header:
            place = find_usual(table, role, remembered[number])
        elif table.konect_kind:  # Its third column is a weight.
            place = (0, 1, 3)[number] if (0, 1, 3)[number] < len(table.names) else None
        elif default_positions and max(default_positions) < len(table.names):
            place = default_positions[number]
        else:
            place = number if number < len(table.names) <= 3 else None
        if place is not None:
            places.append(place)
        elif role != "time" or needs_time or _may_hold_a_time(table, places):
            raise _unclear(table, role)
    if len(set(places)) < len(places):
        raise InputError(f"{table.name}: --src, --dst and --time must be different columns. {listing(table)}")
    return places


def find_time(table: Table, choice: ColumnChoice, remembered: str, taken: list[int]) -> int | None:
    """The time column of a table that need not have one."""
    if choice is not None:
        return find_chosen(table, choice, "--time")
    place = find_usual(table, "time", remembered)
    if place is None and _may_hold_a_time(table, taken):
        raise _unclear(table, "time")
    return place


def _unclear(table: Table, role: str) -> InputError:
    return InputError(
        f"{table.name}: cannot tell which column is the {_ROLE_WORDS[role]}. "
        f"Give --{role} with its name or position. {listing(table)}"
    )


def _may_hold_a_time(table: Table, taken: list[int]) -> bool:
    """Whether leaving the time out might ignore one that the user gave."""
    for place, name in enumerate(table.names):
        if place not in taken and name:
            if not table.has_header or re.search(r"time|date|day|week|month|year|stamp|_at$", name, re.IGNORECASE):
                return True
            first = table.column(place).values[:1]
            if len(first) and re.match(r"\d+[-/.]\d+[-/.]\d", str(first[0])):
                return True
    return False


def two_spaces_by_name(table: Table, src: int, dst: int) -> bool | None:
    """Whether the two columns number different things; None if the names do not say."""
    if table.konect_kind:
        return table.konect_kind == "bip"
    if not table.has_header:
        return False if len(table.names) == 3 else None
    for answer, names in ((False, _ONE_SPACE), (True, _TWO_SPACES)):
        roles = [names["src"].split(), names["dst"].split()]
        stems = [_stem(table.names[src]), _stem(table.names[dst])]
        if any(a in roles[0] and b in roles[1] for a, b in (stems, stems[::-1])):
            return answer
    return None


def listing(table: Table) -> str:
    if not table.names:
        return "It is empty."
    if not table.has_header:
        return f"It has no header and {len(table.names)} columns."
    shown = ", ".join(repr(name[:40]) for name in table.names[:20])
    return f"Its columns are {shown}{' and more' if len(table.names) > 20 else ''}."
