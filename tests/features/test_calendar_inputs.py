"""The calendar's inputs, against sums over the raw events."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import all_pairs, history_of

from linkcast.data.calendar import Calendar
from linkcast.features.calendar import Timing
from linkcast.features.cycles import WHOLE_LOG, Cycle, cycle_rates
from linkcast.features.timelines import OF_DESTINATION_RECEIVED, OF_PAIR
from linkcast.index.lists import Lists

DAY, HOUR = 86_400, 3600
MARCH = 19_783 * DAY  # 2024-03-01. Berlin's clocks change on the 31st.
half_hours = st.integers(0, 48 * 45).map(lambda count: MARCH + count * HOUR // 2)
batches = st.lists(
    st.lists(st.tuples(st.integers(0, 1), st.integers(2, 3), half_hours), min_size=1, max_size=80),
    min_size=1,
    max_size=3,
)


def slow_rates(times, now, calendar, cycle, days):
    if not len(times := np.array([time for time in times if time < now])):
        return np.zeros(7)
    noons = times // DAY * DAY + DAY // 2
    local, start = times + calendar.local(noons) - noons, calendar.local(np.array([now]))[0] - cycle.lead
    weekday, sums, totals = calendar.weekday(np.array([now]))[0], np.zeros(7), np.ones(3)
    for back in range(1, days * DAY // cycle.step + 1):
        days_back, since = back * cycle.step // DAY, local - (start - back * cycle.step)
        then = (weekday - days_back) % 7
        weights = 0.5 ** (days_back / 56) * np.array([1, (then >= 5) == (weekday >= 5), then == weekday])
        stretches = (0, cycle.length), (-cycle.margin, cycle.length + cycle.margin)
        inside, near, whole = (
            ((low <= since) & (since < high)).sum()
            for low, high in (*stretches, (-cycle.margin, cycle.step - cycle.margin))
        )
        sums += [*(inside * weights), *(near * weights), whole * weights[0]]
        totals += weights * (back <= (now - times.min()) // cycle.step + 1)
    return sums / totals[[0, 1, 2, 0, 1, 2, 0]]


@given(
    batches,
    half_hours,
    st.sampled_from([None, HOUR, 23 * HOUR, DAY, 3 * DAY]),
    st.sampled_from(["UTC", "Europe/Berlin"]),
)
def test_cycle_rates_are_weighted_counts_of_the_same_stretch_of_earlier_cycles(batches, now, horizon, zone):
    history, rows, calendar = history_of(batches), [row for batch in batches for row in batch], Calendar(DAY, zone)
    cycle, asked = Cycle.of(calendar, horizon), Lists.from_matrix(np.array([0]), np.array([now]), np.array([[2]]))
    for timeline, times in (
        (OF_PAIR, [at for a, b, at in rows if (a, b) == (0, 2)]),
        (OF_DESTINATION_RECEIVED, [at for _, b, at in rows if b == 2]),
        (WHOLE_LOG, [at for *_, at in rows]),
    ):
        [found] = cycle_rates(history, calendar, cycle, 28, timeline, asked)
        np.testing.assert_allclose(found, slow_rates(times, now, calendar, cycle, 28), atol=1e-9)


@given(batches, half_hours, st.sampled_from([None, HOUR, 30 * DAY]))
def test_no_input_or_nominee_depends_on_later_events_or_on_other_rows(batches, now, horizon):
    a_year_ago = [(0, 2, MARCH - days * DAY) for days in range(300, 420, 5)]
    past = [row for batch in batches for row in batch if row[2] < now]
    timing, asked = Timing(Calendar(DAY, "Europe/Berlin"), horizon), all_pairs(now)
    blind, sighted = history_of([a_year_ago + past]), history_of([a_year_ago, *batches])
    for block in (block for block in timing.source_blocks() + timing.pair_blocks() if block.inputs):
        alone = block.compute(blind, asked)
        among_others = block.compute(sighted, Lists.joined([asked, all_pairs(now + 900 * DAY), all_pairs(0)]))
        np.testing.assert_allclose(among_others[: len(alone)], alone, atol=1e-9)
    np.testing.assert_array_equal(timing.nominees(blind, asked), timing.nominees(sighted, asked))


def test_the_season_is_the_same_weeks_a_year_ago():
    now = MARCH + 365 * DAY
    history = history_of([[(1, 3, MARCH - 200 * DAY), *((0, 2, MARCH + day * DAY) for day in (-30, -7, 0, 13, 14))]])
    timing, asked = (
        Timing(Calendar(DAY, "UTC"), 7 * DAY),
        Lists.from_matrix(np.array([0]), np.array([now]), np.array([[2]])),
    )
    assert np.expm1(timing.pair_blocks()[0].compute(history, asked)[0]) / 50 == pytest.approx([3 / 3, 1 / 8])
    assert set(timing.nominees(history, asked)[0]) == {2, -1}
