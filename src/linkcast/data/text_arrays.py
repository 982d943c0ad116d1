"""Arrow's strings as the two NumPy arrays that a model folder stores."""

import numpy as np
import pyarrow as pa

from linkcast.arrays import Ints


def text_to_arrays(strings: pa.Array) -> tuple[Ints, Ints]:
    """Their bytes, and where each starts. A slice is copied, so that it brings none of its neighbours' bytes."""
    _, offsets, text = pa.concat_arrays([strings]).buffers()
    ends = np.frombuffer(offsets, np.int64, len(strings) + 1)
    return np.frombuffer(text, np.uint8, ends[-1]), ends


def text_from_arrays(text: Ints, offsets: Ints) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
