"""A small hash table of scores, and a heap over one of its columns. Rows keep the order in which keys arrived."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.kernels import helper, inlined, scatter

_ROOMY = 4096  # Up to this many slots a board stays nearly empty, so that the first probe mostly settles a search.


class Board(NamedTuple):
    """Row 0 is all zeros and stands for every absent key."""

    slots: Ints
    keys: Ints
    row_slots: Ints
    values: Floats
    bits: Ints  # `values` seen as integers, which order as positive floats do.
    size: Ints

    @classmethod
    def allocate(cls, rows: int, columns: int) -> "Board":
        values = np.zeros((rows + 1, columns), np.float32)
        slots, row_slots = np.zeros(max(2 * rows + 2, min(16 * rows, _ROOMY)), np.int32), np.empty(rows + 1, np.int32)
        return cls(slots, np.empty(rows + 1, np.int64), row_slots, values, values.view(np.int32), np.ones(1, np.int64))


@inlined
def _slot(board: Board, key: int) -> int:
    slot = scatter(key, len(board.slots))
    while board.slots[slot] and board.keys[board.slots[slot]] != key:
        slot = slot + 1 if slot + 1 < len(board.slots) else 0
    return slot


@inlined
def find(board: Board, key: int) -> int:
    row: int = board.slots[_slot(board, key)] + 0
    return row


@inlined
def enter(board: Board, key: int) -> int:
    """The key's row, which is added if it is absent."""
    slot = _slot(board, key)
    row: int = board.slots[slot] + 0
    if row == 0:
        row = board.size[0]
        board.size[0] += 1
        board.slots[slot], board.keys[row], board.row_slots[row] = row, key, slot
        for column in range(board.values.shape[1]):
            board.values[row, column] = 0
    return row


@helper
def clear(board: Board) -> None:
    for row in range(1, board.size[0]):
        board.slots[board.row_slots[row]] = 0
    board.size[0] = 1


@inlined
def _sink(heap: Ints, size: int, place: int) -> None:
    item = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[child] <= item:
            break
        heap[place], place = heap[child], child
    heap[place] = item


@helper
def heapify(board: Board, column: int, heap: Ints) -> int:
    """Heap the rows with a positive value, and return how many. Of equal values the earlier row comes out first."""
    size = 0
    for row in range(1, board.size[0]):
        heap[size] = ((board.bits[row, column] + 0) << 32) | (0xFFFFFFFF - row)
        size += board.bits[row, column] > 0
    for place in range(size // 2 - 1, -1, -1):
        _sink(heap, size, place)
    return size


@helper
def pop(heap: Ints, size: int) -> int:
    """Take the best row off a heap of `size` rows."""
    row: int = 0xFFFFFFFF - (heap[0] & 0xFFFFFFFF)
    heap[0] = heap[size - 1]
    _sink(heap, size - 1, 0)
    return row
