from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from linkcast import arrays


@given(st.lists(st.tuples(st.integers(-3, 6), st.integers(0, 4)), max_size=40), st.booleans())
def test_orders_equal_numpys(rows, is_sorted):
    values, keys = np.array(sorted(rows, key=lambda row: row[0]) if is_sorted else rows, np.int64).reshape(-1, 2).T
    with patch.object(arrays, "_ROWS_AT_ONCE", 4):
        order = arrays.sorted_with_ties(values, lambda tied: (tied, keys[tied]))
    assert order.tolist() == np.lexsort((keys, values)).tolist()
    assert arrays.by_falling_count(keys).tolist() == np.argsort(-keys, kind="stable").tolist()


def test_a_sample_by_hash_takes_whole_nodes_and_others_for_another_salt():
    rng = np.random.default_rng(0)
    hashes, nodes = rng.integers(-(2**63), 2**63, 5000), np.tile(np.arange(5000), 3)
    one, other = (nodes[arrays.sampled_by_hash(hashes, nodes, 0.2, salt)] for salt in (10**9, 2 * 10**9))
    assert set(np.bincount(one)) == {0, 3}
    assert 900 < len(set(one)) < 1100
    assert len(set(one) & set(other)) < 500
    assert len(arrays.sampled_by_hash(hashes, nodes, 1e-12)) == 3
