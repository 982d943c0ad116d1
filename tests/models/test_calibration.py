import numpy as np
import pandas as pd
import pytest
from logs import friends, history_of

import linkcast
from linkcast.data.lengths import Length
from linkcast.index.lists import Lists
from linkcast.index.splits import sources_in_windows
from linkcast.models.calibration import Calibration
from linkcast.models.contract import Task
from linkcast.storage.migrations import weights_from_version_1

QUICK = {
    "asdgt": {"preset": "small", "settings": {"most_examples": 2000}},
    "simpledyg": {"settings": {"most_steps": 2, "width": 8, "layers": 1, "history": 8}},
    "hybrid": {"settings": {"hidden": 16, "members": 1, "training_pairs": 20_000}},
}


def shop(open_times, per_window):
    """Each of 40 customers mostly buys one of three favourites."""
    rng, time = np.random.default_rng(0), np.repeat(open_times, per_window)
    user = rng.integers(40, size=len(time))
    item = np.where(
        rng.random(len(time)) < 0.8, user + rng.integers(3, size=len(time)), rng.integers(42, size=len(time))
    )
    return pd.DataFrame({"user": user, "item": item, "time": time})


HOURS = np.arange(24 * 24)
OPEN_BY_DAY, EVERY_FIFTH = shop(HOURS[(HOURS % 24 >= 8) & (HOURS % 24 < 20)], 15), shop(np.arange(0, 450, 5), 100)


@pytest.mark.parametrize(
    ("model", "events", "until"),
    [
        *(pytest.param(name, OPEN_BY_DAY, 24 * 20, id=f"{name}-nights") for name in ("recency", "frequency", "hybrid")),
        *(pytest.param(name, EVERY_FIFTH, 400, id=f"{name}-gaps") for name in ("recency", "asdgt", "simpledyg")),
    ],
)
def test_expected_hits_are_near_real_hits_where_many_windows_are_empty(model, events, until):
    fitted = linkcast.fit(events[events.time < until], model=model, horizon=1, until=until, **QUICK.get(model, {}))
    fitted.update(events[events.time >= until])
    top = pd.concat(fitted.predict(10, at=time).assign(time=time) for time in range(until, until + 48))
    real = len(top.merge(events.drop_duplicates().set_axis(["src", "dst", "time"], axis=1)))
    assert top.probability.sum() == pytest.approx(real, rel=0.25)


def test_a_steady_log_takes_its_level_from_its_last_windows():
    history = history_of([[(src, 6, time) for time in range(40) for src in range(5)] * 200])
    assert set(sources_in_windows(history, 40, Length(1), 3, 1000, np.random.default_rng(0)).time) == {37, 38, 39}


def test_every_late_window_is_sampled_with_the_sources_known_by_then():
    history = history_of([[(0, 5, 0), (1, 5, 3), (0, 6, 4), (2, 5, 10), (3, 6, 16)]])
    asked = sources_in_windows(history, 20, Length(2), 3, 1000, np.random.default_rng(0))
    since = {0: 0, 1: 3, 2: 10, 3: 16}
    expected = [(start, src) for start in range(4, 20, 2) for src in since if since[src] < start]
    assert list(zip(asked.time, asked.src, strict=True)) == expected


@pytest.mark.parametrize("model", ["frequency", "neighbours", "popularity"])
def test_probability_never_reverses_a_ranking(model):
    top = linkcast.fit(friends(), model=model, horizon=10).predict(30)
    assert (top.groupby("src").probability.diff().dropna() <= 0).all()


def test_a_rules_curves_of_version_1_keep_their_chances():
    curves = {"all": np.array([[0, 2, 90, 95], [1e-5, 0.01, 0.01, 0.7]]), "active": np.array([[1, 93], [0.002, 0.99]])}
    weights, score = weights_from_version_1("recency", 3, curves), np.linspace(-5, 100, 1000)
    known_and_unseen = Lists.from_matrix(np.array([0, 4]), np.array([9, 9]), np.ones((2, 500), int))
    found = Calibration.from_arrays(weights).apply(history_of([[(0, 1, 2)]]), known_and_unseen, Task(9, 3), score)
    np.testing.assert_allclose(found.probability, np.interp(score, *curves["all"]), rtol=1e-4)
    np.testing.assert_allclose(found.if_active, np.interp(score, *curves["active"]), rtol=1e-4)
