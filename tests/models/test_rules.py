import pytest
from logs import frame

import linkcast

EVENTS = frame(
    [
        ("a", "b", 1),
        ("a", "b", 2),
        ("a", "c", 3),
        ("d", "a", 4),
        ("b", "e", 4),
        ("c", "e", 5),
        ("d", "e", 5),
        ("b", "f", 5),
    ]
)


@pytest.mark.parametrize(("model", "expected"), [("recency", ["d", "c", "b", "e", "f"]), ("popularity", ["e"])])
def test_order(model, expected):
    assert linkcast.fit(EVENTS, model=model).predict(len(expected), nodes=["a"]).dst.tolist() == expected


def test_edgebank_remembers_directed_pairs():
    scores = linkcast.fit(EVENTS, model="edgebank").score(frame([("a", "b", 9), ("b", "a", 9), ("a", "e", 9)]))
    assert scores.score.tolist() == [1, 0, 0]


def test_probability_is_how_often_such_pairs_met():
    rows = [(f"s{n}", f"d{n}", time) for n in range(200) for time in range(12) if time < 4 or (n + time) % 4 == 0]
    top = linkcast.fit(frame(rows), model="edgebank", horizon=1).predict(2).groupby("rank").probability.mean()
    assert top.tolist() == pytest.approx([0.25, 0], abs=0.01)
