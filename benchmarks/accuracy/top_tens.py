"""Two protocols for lists of ten: over a log's last windows, and for the end of each source's own sequence.

`fit` is as in `protocols`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy.protocols import EVENT, PAIR

K = 10
_DISCOUNTS = 1 / np.log2(np.arange(2, K + 2))
_FEW_FIRST_TIMES = 50  # A window with no more first-time pairs says nothing of them.
_DAY = 86_400


class Windows(NamedTuple):
    horizon: int
    count: int = 3
    every: int = 1

    def starts(self, last_time: float, validation: bool) -> range:
        """The window that holds the last event is incomplete, so it is never judged."""
        stride = self.horizon * self.every
        latest = (int(last_time // self.horizon) - 1) * self.horizon - validation * self.count * stride
        return range(latest - (self.count - 1) * stride, latest + 1, stride)


DATED_LOGS = {  # The folder and the judged windows of each
    "gifts": ("dated", Windows(14 * _DAY)),
    "retail": ("window", Windows(1)),
    "checkins": ("dated", Windows(14 * _DAY)),
    "beauty": ("dated", Windows(60 * _DAY)),
    "bikes": ("dated", Windows(3600, count=48, every=7)),
}
SEQUENCE_LOGS = ("movies", "beauty", "tafeng")


def over_windows(log: pd.DataFrame, fit, windows: Windows, validation=False, most_sources=3000) -> dict[str, float]:
    """One fit, before the first window. Order is judged on active sources, and levels on idle ones too."""
    log, starts = log[EVENT], windows.starts(log.time.max(), validation)
    model = fit(log[log.time < starts[0]], horizon=windows.horizon, until=starts[0], bipartite=False)
    model.update(log[log.time >= starts[0]])
    source_since, first_meetings = log.groupby("src").time.min(), log.drop_duplicates(PAIR)
    gains, first_time_gains, expected, real = [], [], [], []
    for start in starts:
        known = source_since.index[source_since < start]
        met, firsts = (_pairs_in(events, start, start + windows.horizon, known) for events in (log, first_meetings))
        anyone, active = _sample(known, most_sources), _sample(met.src, most_sources)
        top = model.predict(K, nodes=sorted({*anyone, *active}), at=start)
        gains.extend(ndcg(top, met[met.src.isin(active)]))
        of_anyone = top[top.src.isin(anyone)]
        expected.append(float(of_anyone.probability.sum()))
        real.append(len(_hits(of_anyone, met)))
        if len(firsts := firsts[firsts.src.isin(active)]) > _FEW_FIRST_TIMES:
            top = model.predict(K, nodes=firsts.src.unique().tolist(), at=start, new_only=True)
            first_time_gains.extend(ndcg(top, firsts))
    hits = max(sum(real), 1)
    return {
        "cases": len(gains),
        "ndcg": float(np.mean(gains)),
        **({"first_time_ndcg": float(np.mean(first_time_gains))} if first_time_gains else {}),
        "expected_over_real": sum(expected) / hits,
        "level_error": float(np.abs(np.subtract(expected, real)).sum()) / hits,
    }


@dataclass(frozen=True)
class LeftOut:
    """The last step of a log whose time is the place in each source's sequence, and whose sequences end together."""

    past: pd.DataFrame
    step: int
    met: pd.DataFrame
    new_only: bool  # Where no pair ever repeats, the papers pass over what a source has met.

    @classmethod
    def of(cls, log: pd.DataFrame, validation=False, most_sources=10_000) -> "LeftOut":
        step = int(log.time.max()) - validation
        met = _pairs_in(log, step, step + 1, _sample(log.src, most_sources))
        return cls(log.loc[log.time < step, EVENT], step, met, not log.duplicated(PAIR).any())

    @property
    def sources(self) -> list[str]:
        return self.met.src.unique().tolist()

    def figures(self, top: pd.DataFrame) -> dict[str, float]:
        recall = _share(_hits(top, self.met).groupby("src").size(), self.met.groupby("src").size())
        return {"cases": len(recall), "ndcg": float(ndcg(top, self.met).mean()), "recall": float(recall.mean())}


def last_step(left_out: LeftOut, fit, horizon: int | None) -> dict[str, float]:
    model = fit(left_out.past, horizon=horizon, until=left_out.step)
    return left_out.figures(model.predict(K, nodes=left_out.sources, new_only=left_out.new_only))


def ndcg(top: pd.DataFrame, met: pd.DataFrame) -> pd.Series:
    """For each source that met anyone."""
    hits, partners = _hits(top, met), met.groupby("src").size()
    gained = hits.assign(gain=_DISCOUNTS[hits["rank"].to_numpy(int) - 1]).groupby("src").gain.sum()
    return _share(gained, pd.Series(_DISCOUNTS.cumsum()[np.minimum(partners, K) - 1], partners.index))


def _share(parts: pd.Series, wholes: pd.Series) -> pd.Series:
    return parts.reindex(wholes.index, fill_value=0) / wholes


def _hits(top: pd.DataFrame, met: pd.DataFrame) -> pd.DataFrame:
    return top.merge(met, on=PAIR)


def _pairs_in(events: pd.DataFrame, start: int, end: int, sources) -> pd.DataFrame:
    pairs = events.loc[events.time.between(start, end, "left"), PAIR].drop_duplicates()
    return pairs[pairs.src.isin(sources)]


def _sample(sources, most: int) -> list[str]:
    """The same for every model and seed."""
    ordered = sorted(sources.unique())
    return [ordered[place] for place in np.random.default_rng(0).permutation(len(ordered))[:most]]
