"""The learned tables and their reading, against dense arithmetic."""

import functools

import numpy as np
from logs import history_of

from linkcast.features.blocks import PAIR_BLOCKS, SOURCE_BLOCKS, Layout
from linkcast.features.describing import Describer
from linkcast.index.lists import Lists
from linkcast.models.hybrid.sequences import Sequences
from linkcast.models.hybrid.table_fitting import fit_tables
from linkcast.retrieval.allowed import Allowed
from linkcast.retrieval.evidence import OPTIONAL
from linkcast.retrieval.plan import RetrievalPlan, Wanted
from linkcast.retrieval.protocol import SearchLimits
from linkcast.retrieval.tables import FOLLOWS, RECENT_REGRESSION, REGRESSION, TABLES
from linkcast.retrieval.vectors import Vectors

USERS, ITEMS, HALF_LIFE = 40, range(40, 55), 200.0
RNG = np.random.default_rng(0)
ROWS = [(user, int(RNG.choice(ITEMS)), int(time)) for user in range(USERS) for time in RNG.permutation(100)[:8]]


@functools.cache
def learned():
    history = history_of([ROWS[::2], ROWS[1::2], [(0, 41, 100), (1, 42, 100)]], nodes=55)
    return history, fit_tables(Sequences.of(history, 100), HALF_LIFE, OPTIONAL)


def dense(tables, table):
    return np.array([[tables.weight(table, one, other) for other in ITEMS] for one in ITEMS])


def freshness(time):
    return 0.5 ** ((max(row[2] for row in ROWS) - time) / HALF_LIFE)


def test_each_regression_is_a_ridge_regression_on_the_other_destinations():
    met = np.zeros((USERS, len(ITEMS)))
    for user, item, time in ROWS:
        met[user, item - USERS] = max(met[user, item - USERS], freshness(time))
    ridge = 15 * (met**2).sum(axis=0).mean()
    for table, targets in ((REGRESSION, met), (RECENT_REGRESSION, met**8)):
        for item, found in enumerate(dense(learned()[1], table).T):
            others = met * (np.arange(len(ITEMS)) != item)
            expected = np.linalg.solve(others.T @ others + ridge * np.eye(len(ITEMS)), others.T @ targets[:, item])
            np.testing.assert_allclose(found, expected, atol=1e-5)


def test_what_follows_is_counted_by_distance_over_the_roots_of_both_totals():
    counts, totals = np.zeros((len(ITEMS), len(ITEMS))), np.full(len(ITEMS), 3.0)
    for user in range(USERS):
        own = sorted((time, item - USERS) for one, item, time in ROWS if one == user)
        for place, (time, item) in enumerate(own):
            totals[item] += freshness(time)
            for distance, (_, later) in enumerate(own[place + 1 :], 1):
                counts[item, later] += freshness(time) * distance**-0.75 * (later != item)
    np.testing.assert_allclose(dense(learned()[1], FOLLOWS), counts / np.sqrt(np.outer(totals, totals)), rtol=1e-4)


def test_a_source_reads_its_partners_rows_and_is_offered_the_best_that_it_has_not_met():
    history, tables = learned()
    vectors, plan = Vectors.none(55)._replace(tables=tables.arrays), RetrievalPlan(SearchLimits.usual(5), ("follows",))
    asked = Lists.from_matrix(np.arange(USERS), np.full(USERS, 100), np.tile(ITEMS, (USERS, 1)))
    describer, follows = Describer(plan, Layout.of(SOURCE_BLOCKS), Layout.of(PAIR_BLOCKS)), dense(tables, FOLLOWS)
    column = describer.describe(history, vectors, asked).pairs[:, describer.pair.names.index("tables.follows_latest")]
    offered = plan.retrieve(history, vectors, asked, Wanted(np.empty((0, 0), int), Allowed.of(history), 3))
    for user, found in enumerate(np.expm1(column).reshape(USERS, -1) / 400):
        latest_first = sorted((row for row in ROWS if row[0] == user), key=lambda row: -row[2])
        partners = [item - USERS for item in dict.fromkeys(row[1] for row in latest_first)]
        expected = sum(follows[item] / place for place, item in enumerate(partners, 1))
        np.testing.assert_allclose(found, expected, rtol=1e-4)
        best = [item + USERS for item in np.argsort(-expected) if item not in partners]
        assert offered.take(np.array([user])).dst.tolist() == best[:3]


def test_a_forgotten_node_leaves_no_row_and_no_entry():
    tables = learned()[1]
    cleared, is_kept = tables.without(np.arange(55) == 43), np.array(ITEMS) != 43
    assert 43 not in cleared.nodes
    assert (cleared.nodes[cleared.entries] >= 0).all()
    assert not np.diff(cleared.starts)[:, cleared.nodes < 0].any()
    for table in TABLES:
        np.testing.assert_array_equal(dense(cleared, table), dense(tables, table) * np.outer(is_kept, is_kept))
