"""The facts behind each kind of evidence, as sentences that are true of the log."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkcast.arrays import Ints
from linkcast.features.rhythm import RHYTHM_GAPS
from linkcast.index.history import History, Spans
from linkcast.index.lookups import ALWAYS, BOTH, RECEIVING
from linkcast.models.explanations import Demonstrations, Wording
from linkcast.progress import counted, some_of
from linkcast.retrieval import evidence
from linkcast.retrieval.vectors import Vectors

_RECENT_EVENTS = 256  # A node's recent partners are those of its last so many events.
_PEERS = 32
_FEWEST_GAPS, _UNEVENNESS = 3, 1.5  # A rhythm has this many gaps, each within this factor of their mean.


def latest_occasions(history: History, src: int, dst: int, before: int, most: int) -> list[int]:
    """The instants at which a pair met, latest first."""
    times, ends = [before], (np.array([src]), np.array([dst]))
    while len(times) <= most and (last := int(history.met(*ends, times[-1]).last[0])) > ALWAYS:
        times.append(last)
    return times[1:]


@dataclass(frozen=True)
class Facts:
    """Read from the history that the inputs were, at the same time."""

    history: History
    vectors: Vectors
    demonstrations: Demonstrations
    period: int
    src: int
    dst: int
    time: int

    def sentences(self) -> dict[str, Callable[[Wording], str]]:
        return {
            evidence.SOURCE_ACTIVITY: self._source,
            evidence.PAST_MEETINGS: self._both_directions,
            evidence.DESTINATION: self._destination,
            evidence.SHARED_PARTNERS: self._shared_partners,
            evidence.SIMILAR_HISTORIES: self._similar_histories,
            evidence.NODE_FEATURES: self._node_features,
            evidence.EVENT_FEATURES: self._event_features,
        }

    def _source(self, words: Wording) -> str:
        return self._activity(
            words, "the source", "sent", lambda before: self.history.sent(np.array([self.src]), before)
        )

    def _destination(self, words: Wording) -> str:
        return self._activity(
            words, "it", "received", lambda before: self.history.received(np.array([self.dst]), before)
        )

    def _activity(self, words: Wording, who: str, verb: str, spans: Callable[[int], Spans]) -> str:
        verb, period = "had" if self.history.undirected else verb, words.rounded(self.period)
        [total], _, [last] = spans(self.time)
        if not total:
            return f"{who} has {verb} no event yet"
        recent, ago = (
            int(total - spans(max(self.time - period, ALWAYS)).events[0]),
            words.duration(self.time - int(last)),
        )
        if not recent:
            return f"{who} has {verb} nothing for {ago}, and {counted(total, 'event')} before that"
        lately = f"{counted(recent, 'event')} in the last {words.duration(period)}"
        return f"{who} {verb} {lately} and {total:,} in all, last {ago} ago"

    def _met(self, src: int, dst: int, before: int) -> list[int]:
        """The count, and the first and last time."""
        return [int(column[0]) for column in self.history.met(np.array([src]), np.array([dst]), before)]

    def _both_directions(self, words: Wording) -> str:
        forward = self._meetings(words, self.src, self.dst)
        is_one_way = self.history.undirected or self.src == self.dst
        if is_one_way or not (reverse := self._meetings(words, self.dst, self.src)):
            return forward or "never met"
        return f"{forward}; the other way round, {reverse}" if forward else f"only the other way round: {reverse}"

    def _meetings(self, words: Wording, src: int, dst: int) -> str | None:
        count, first, last = self._met(src, dst, self.time)
        if count <= 1:
            return f"met once, {words.duration(self.time - last)} ago" if count else None
        occasions = latest_occasions(self.history, src, dst, self.time, RHYTHM_GAPS + 1)
        are_all, gap = occasions[-1] == first, self._usual_gap(occasions)
        told = f"met {count:,} times" + f" on {counted(len(occasions), 'occasion')}" * (
            are_all and len(occasions) < count
        )
        if gap:
            told += f", {'' if are_all else f'the last {len(occasions)} occasions '}about every {words.duration(gap)}"
        return f"{told}, last {words.duration(self.time - last)} ago"

    def _usual_gap(self, occasions: list[int]) -> int | None:
        """Only of a rhythm that is even, and not over."""
        gaps = [later - earlier for later, earlier in pairwise(occasions)]
        if len(gaps) < _FEWEST_GAPS:
            return None
        mean = sum(gaps) / len(gaps)
        is_even = mean / _UNEVENNESS <= min(gaps) and max(gaps) <= mean * _UNEVENNESS
        return round(mean) if is_even and self.time - occasions[0] <= 2 * mean else None

    def _event_features(self, words: Wording) -> str:
        for src, dst in ((self.src, self.dst), (self.dst, self.src)):
            if (met := self._met(src, dst, self.time))[0]:
                way = "" if src == self.src else ", the other way round,"
                return f"their last meeting{way} had {self._features(words, src, dst, met[2])}"
        roles, verb = (BOTH, "had") if self.history.undirected else (RECEIVING, "received")
        [[other]], [[time]], _ = self.history.walk(np.array([self.dst]), roles, self.time, 1)
        if other < 0:
            return f"it has {verb} no event yet"
        features = self._features(words, other, self.dst, time)
        return f"never met; the last event that it {verb}, with {words.node(other)}, had {features}"

    def _features(self, words: Wording, src: int, dst: int, time: int) -> str:
        events = self.history.events(time, time + 1)
        is_turned = self.history.undirected & (events.src == dst) & (events.dst == src)
        rows = events.features[((events.src == src) & (events.dst == dst)) | is_turned]
        means = np.ma.masked_invalid(rows.astype(float)).mean(axis=0).filled(np.nan)
        return words.edge_features(means) + f" (the mean of {len(rows):,} events at that time)" * (len(rows) > 1)

    def _similar_histories(self, words: Wording) -> str:
        after, ends = self.demonstrations.after, self.demonstrations.ends
        if not len(after):
            return "no similar history was found"
        went_on = self.history.meets(after.src, np.full(len(after), self.dst), after.time, end=ends)
        if not self.demonstrations.similarity.any():
            return f"{went_on.sum()} of the last {counted(len(after), 'newcomer')} began with it"
        own = int((after.src == self.src).sum())
        hits = f"{went_on.sum()} of the {len(after)} most similar histories went on to it"
        return f"{hits}; the source's own are {'all' if own == len(after) else own or 'none'} of the {len(after)}"

    def _shared_partners(self, words: Wording) -> str:
        mine, theirs = (self._partners(node) for node in (self.src, self.dst))
        if len(shared := mine[np.isin(mine, theirs) & (mine != self.src) & (mine != self.dst)]):
            return f"{counted(len(shared), 'recent partner')} in common, such as {words.node(shared[0])}"
        if not len(peers := theirs[theirs != self.src][:_PEERS]):
            return "it has no recent partner apart from the source" if len(theirs) else "it has no partner yet"
        peers_partners = self.history.walk(peers, BOTH, self.time, _RECENT_EVENTS).others
        alike = np.isin(peers_partners, mine[mine != self.dst]).any(axis=1).sum()
        return f"{alike} of its latest {counted(len(peers), 'partner')} share another recent partner with the source"

    def _node_features(self, words: Wording) -> str:
        values, partners = self.vectors.values, self._partners(self.src)
        if not values[self.dst].any():
            return "it has no features that the model can compare"
        partners = partners[(partners != self.dst) & values[partners].any(axis=1)]
        likeness, own = values[partners] @ values[self.dst], float(values[self.src] @ values[self.dst])
        if len(partners) and (likeness.max() > own or not values[self.src].any()):
            closest = partners[likeness.argmax()]
            told = f"{words.node(closest)} has the closest features (cosine {likeness.max():.2f})"
            return f"of the source's recent partners, {told}{self._shared_terms(closest)}"
        if not values[self.src].any():
            return "neither the source nor its other recent partners have features to compare"
        return f"its features have a cosine of {own:.2f} with the source's{self._shared_terms(self.src)}"

    def _shared_terms(self, other: int) -> str:
        shared = [f'"{term}"' for term in self.history.features.terms.shared(self.dst, other)]
        return f"; both have {some_of(shared)}" if shared else ""

    def _partners(self, node: int) -> Ints:
        """The recent ones, latest first."""
        others = self.history.walk(np.array([node]), BOTH, self.time, _RECENT_EVENTS).others
        return np.array(list(dict.fromkeys(others[others >= 0].tolist())), np.int64)
