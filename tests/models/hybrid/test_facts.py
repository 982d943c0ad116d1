"""Every sentence of `explain` is parsed, and checked against the raw log."""

import functools
import re
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import frame, friends, updated

import linkcast
from linkcast.models.hybrid.choosing import Choosing

START, HOUR = pd.Timestamp("2024-01-01", tz="UTC"), pd.Timedelta(hours=1)
SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1, "time unit": 3600}
NAMES = [f"n{number}" for number in range(14)]
TEAMS = {name: number % 3 for number, name in enumerate(NAMES[:9])}
LENGTH = r"([\d,.]+ (?:day|hour|minute|second|time unit)s?)"


def written(rows, dated):
    log = frame(rows).astype({"time": int})
    return log.assign(price=(log.time % 7) ** 3 - log.index % 3, time=START + log.time * HOUR if dated else log.time)


@functools.cache
def fitted(horizon, undirected, dated):
    log = written(friends(300, nodes=12, span=1000).to_numpy().tolist(), dated)
    features = pd.DataFrame({"node": list(TEAMS), "team": [f"t{team}" for team in TEAMS.values()]})
    options = {"edge_features": "price", "node_features": features, "settings": {"effort": 0.1, "hidden": 8}}
    with patch.object(Choosing, "_gains", lambda self, parts, rows: dict.fromkeys(parts, 1.0)):  # Keeps every part
        return log, linkcast.fit(log, horizon=horizon and ("7h" if dated else 17), undirected=undirected, **options)


def hours(told):
    count, unit = told.replace(",", "").split(" ", 1)
    return float(count) * SECONDS[unit.removesuffix("s")] / 3600


def is_about(told, length):
    return abs(hours(told) - length) <= length / 5.9


class Checker:
    """Each method's docstring is a pattern, and the method says whether a sentence that fits it is true."""

    def __init__(self, log, undirected, src, dst, now, shown):
        self.undirected, self.src, self.dst, self.now, self.shown = undirected, src, dst, now, shown
        self.all = log.assign(time=self.in_hours(log.time))
        self.log = self.all[self.all.time < now]

    @staticmethod
    def in_hours(times):
        return times if np.ravel(times).dtype.kind in "if" else (pd.to_datetime(times) - START) / HOUR

    def events(self, src=None, dst=None, log=None):
        log = self.log if log is None else log

        def directed(a, b):
            return ((log.src == a) | (a is None)) & ((log.dst == b) | (b is None))

        return log[directed(src, dst) | (directed(dst, src) & self.undirected)]

    def partners(self, node):
        return set(self.log.dst[self.log.src == node]) | set(self.log.src[self.log.dst == node])

    def of(self, who, verb):
        assert verb == ("had" if self.undirected else "sent" if who == "the source" else "received")
        return self.events(src=self.src) if who == "the source" else self.events(dst=self.dst)

    def check(self, sentence):
        for name, method in vars(Checker).items():
            if name.startswith("says_") and (found := re.fullmatch(method.__doc__.replace("LENGTH", LENGTH), sentence)):
                assert method(self, *found.groups()), sentence
                return name
        raise AssertionError(f"No check for: {sentence}")

    def says_no_event(self, who, verb):
        r"(the source|it) has (\w+) no event yet"
        return self.of(who, verb).empty

    def says_silence(self, who, verb, ago, total):
        r"(the source|it) has (\w+) nothing for LENGTH, and (\d+) events? before that"
        events = self.of(who, verb)
        return len(events) == int(total) and is_about(ago, self.now - events.time.max())

    def says_activity(self, who, verb, recent, period, total, ago):
        r"(the source|it) (\w+) (\d+) events? in the last LENGTH and (\d+) in all, last LENGTH ago"
        times = self.of(who, verb).time
        counts = (times >= self.now - hours(period)).sum(), len(times)
        return counts == (int(recent), int(total)) and is_about(ago, self.now - times.max())

    def says_never_met(self):
        "never met"
        return self.events(self.src, self.dst).empty and self.events(self.dst, self.src).empty

    def says_meetings(self, forward, reverse):
        r"(met [^;]*)(?:; the other way round, (.*))?"
        back = self.events(self.dst, self.src)
        is_told = self.are_meetings(reverse, back) if reverse else back.empty or self.undirected or self.src == self.dst
        return is_told and self.are_meetings(forward, self.events(self.src, self.dst))

    def says_only_reverse(self, reverse):
        "only the other way round: (.*)"
        return self.events(self.src, self.dst).empty and self.are_meetings(reverse, self.events(self.dst, self.src))

    def are_meetings(self, told, events):
        if once := re.fullmatch(f"met once, {LENGTH} ago", told):
            return len(events) == 1 and is_about(once[1], self.now - events.time.max())
        rhythm = rf"(?:, (?:the last (\d+) occasions )?about every {LENGTH})?"
        count, all_occasions, latest, gap, ago = re.fullmatch(
            rf"met (\d+) times(?: on (\d+) occasions?)?{rhythm}, last {LENGTH} ago", told
        ).groups()
        occasions = np.unique(events.time)
        assert all_occasions is None or int(all_occasions) == len(occasions)
        if gap:
            gaps = np.diff(occasions[-int(latest or all_occasions or count) :])
            assert len(gaps) + 1 == int(latest or all_occasions or count) > 3
            assert is_about(gap, gaps.mean()) and gaps.max() <= 2.25 * gaps.min()
            assert self.now - occasions[-1] <= 2 * gaps.mean()
        return len(events) == int(count) and is_about(ago, self.now - occasions[-1])

    def are_features(self, events, price, count):
        last = events[events.time == events.time.max()]
        return len(last) == int(count or 1) and float(price) == pytest.approx(last.price.mean(), 1e-5)

    def says_features(self, turned, price, count):
        r"their last meeting(, the other way round,)? had price (\S+)(?: \(the mean of (\d+) events at that time\))?"
        assert bool(turned) == self.events(self.src, self.dst).empty
        return self.are_features(self.events(*(self.src, self.dst)[:: -1 if turned else 1]), price, count)

    def says_others_features(self, other, price, count):
        r"never met; the last event that it \w+, with (\w+), had price (\S+)(?: \(the mean of (\d+) events .*)?"
        events = self.events(other, self.dst)
        is_last = events.time.max() == self.events(dst=self.dst).time.max()
        return self.says_never_met() and is_last and self.are_features(events, price, count)

    def went_on(self):
        spans = [(one["node"], *self.in_hours(pd.Series([one["time"], one["until"]]))) for one in self.shown]
        assert all(end <= self.now for _, _, end in spans)
        return sum(self.events(node, self.dst).time.between(*span, "left").any() for node, *span in spans)

    def says_no_history(self):
        "no similar history was found"
        return not self.shown

    def says_histories(self, hits, count, own):
        r"(\d+) of the (\d+) most similar histories went on to it; the source's own are (\w+) of the \2"
        own = {"all": count, "none": 0}.get(own, own)
        found = self.went_on(), len(self.shown), sum(one["node"] == self.src for one in self.shown)
        return found == (int(hits), int(count), int(own))

    def says_newcomers(self, hits, count):
        r"(\d+) of the last (\d+) newcomers? began with it"
        senders = {*self.log.src, *(self.log.dst if self.undirected else ())}
        firsts = sorted(self.events(src=node).time.min() for node in senders)
        are_last = sorted(self.in_hours(pd.Series([one["time"] for one in self.shown]))) == firsts[-int(count) :]
        return are_last and self.went_on() == int(hits)

    def in_common(self):
        return self.partners(self.src) & self.partners(self.dst) - {self.src, self.dst}

    def says_in_common(self, count, example):
        r"(\d+) recent partners? in common, such as (\w+)"
        return len(self.in_common()) == int(count) and example in self.in_common()

    def says_no_partner(self, which):
        "it has no (partner yet|recent partner apart from the source)"
        return self.partners(self.dst) == (set() if which == "partner yet" else {self.src})

    def says_peers(self, alike, count):
        r"(\d+) of its latest (\d+) partners? share another recent partner with the source"
        peers, mine = self.partners(self.dst) - {self.src}, self.partners(self.src) - {self.dst}
        return (sum(bool(self.partners(peer) & mine) for peer in peers), len(peers)) == (int(alike), int(count))

    def is_cosine(self, told, one, other):
        return float(told) == 1 if TEAMS[one] == TEAMS[other] else abs(float(told)) < 0.5

    def says_no_features(self):
        "it has no features that the model can compare"
        return self.dst not in TEAMS

    def says_nothing_to_compare(self):
        "neither the source nor its other recent partners have features to compare"
        return not ({self.src} | self.partners(self.src) - {self.dst}) & TEAMS.keys()

    def says_cosine(self, cosine):
        r"its features have a cosine of (\S+) with the source's"
        return self.is_cosine(cosine, self.src, self.dst)

    def says_closest(self, partner, cosine):
        r"of the source's recent partners, (\w+) has the closest features \(cosine (\S+)\)"
        others = self.partners(self.src) - {self.dst}
        is_closest = TEAMS[partner] == TEAMS[self.dst] or TEAMS[self.dst] not in map(TEAMS.get, others)
        return partner in others and is_closest and self.is_cosine(cosine, partner, self.dst)

    def says_other_end(self, theirs, node, ours):
        r"the score is (\S+) from the side of (\w+), and (\S+) from the source's"
        return node == self.dst and abs((float(theirs) + float(ours)) / 2 - self.score) < 0.011

    def says_related(self, partner, ago):
        r"often (?:goes with|follows) (\w+), which the source met LENGTH ago"
        met = pd.concat([self.events(self.src, partner), self.events(partner, self.src)])
        return partner != self.dst and is_about(ago, self.now - met.time.max())

    def says_unrelated(self):
        "(?:is not known to (?:go with|follow) the source's other recent partners|counts for less in the table.*)"
        return True  # Of the weights, which test_tables.py checks

    def says_no_calendar(self):
        "it has no past to compare with the calendar"
        return self.events(dst=self.dst).empty

    def are_like_now(self, whose, count, told):
        """Which of the last occasions were at such a time, as the question must be."""
        times = np.append(
            np.unique(self.events(self.src if whose == "their" else None, self.dst).time)[-count:], self.now
        )
        if hours_told := re.fullmatch(r"between (\d+):00 and (\d+):00", told):
            first, last = map(int, hours_told.groups())
            is_like = (times - first) % 24 < (last - first) % 24
        else:
            is_like = "on " + (START + pd.to_timedelta(times, "h")).day_name() + "s" == told
        assert is_like[-1] and len(times) == count + 1
        return is_like[:-1]

    def says_usually(self, when, hits, whose, count):
        r"usually (.*): (\d+) of (their|its) last (\d+) occasions"
        return self.are_like_now(whose, int(count), when).sum() == int(hits) >= max(3, 0.6 * int(count))

    def says_calendar(self, hits, whose, count, when):
        r"(\d+|none) of (their|its) last (\d+) occasions (?:was|were) (.*)"
        return self.are_like_now(whose, int(count), when).sum() == int(hits.replace("none", "0"))

    def says_only_occasion(self, is_not, when):
        "its only occasion was (not )?(.*)"
        return self.events(dst=self.dst).time.nunique() == 1 and self.are_like_now("its", 1, when)[0] != bool(is_not)

    def says_level(self, lately, short, earlier, long, weekly):
        r"the log had (\d+) events? in the last LENGTH and (\d+) in the last LENGTH; this window .* had (\d+) in .*"
        ago = self.now - self.log.time
        counts = (ago <= hours(short)).sum(), (ago <= hours(long)).sum(), ((-ago % 168 < 7) & (ago <= 4 * 168)).sum()
        return counts == (int(lately), int(earlier), int(weekly))

    def says_baseline(self):
        "a typical source, with a typical candidate of this one"
        return True


def checked(case, rows, src, dst, now):
    """The kinds of sentence that were given, all of which are true."""
    (log, model), dated = fitted(*case), case[2]
    more = written(rows, dated)
    table = updated(model, more, allow_gap=True).explain(
        src, dst, at=START + now * HOUR if dated else now, in_sample=True
    )
    checker = Checker(pd.concat([log, more]), case[1], src, dst, now, table.attrs["demonstrations"])
    checker.score = table.score[0]
    assert table.effect.sum() == pytest.approx(checker.score, abs=1e-4)
    return {checker.check(sentence): sentence for sentence in table.reason}


CASES = [(True, False, True), (None, True, False)]
names = st.sampled_from(NAMES)
runs = st.tuples(names, names, st.integers(900, 1100), st.integers(0, 30), st.integers(1, 12), st.integers(1, 2))


@settings(max_examples=30)
@given(st.sampled_from(CASES), st.lists(runs, min_size=1, max_size=3), names, st.integers(1, 300), st.booleans())
def test_every_sentence_is_true_of_the_log(case, some_runs, other, later, is_early):
    rows = [
        (a, b, at + gap * n) for a, b, at, gap, count, copies in some_runs for n in range(count) for _ in range(copies)
    ]
    src, dst, last = rows[-1]
    for pair in ((src, dst), (dst, src), (src, other)):
        checked(case, rows, *pair, later if is_early else last + later)


def test_every_kind_of_sentence_has_been_checked():
    rows, seen = [("n12", "n13", 1001), ("n0", "n1", 1002), ("n13", "n2", 1002)], Counter()
    for case in CASES:
        for now in (0, 2, 40, 1003, 3000):
            for pair in (("n0", "n1"), ("n1", "n0"), ("n12", "n13"), ("n12", "n2"), ("n13", "n2"), ("n0", "n10")):
                seen.update(checked(case, rows, *pair, now).keys())
    # Without any history to compare with, that evidence has no effect and is not shown.
    # These logs have no habit to call usual; test_parts.py has.
    assert {*seen, "says_no_history", "says_usually"} == {name for name in vars(Checker) if name.startswith("says_")}


@pytest.mark.parametrize(
    ("hours_met", "now", "expected"),
    [
        (range(1000, 1400, 72), 1400, "met 6 times, about every 3 days, last 40 hours ago"),
        ([1000, 1072, 1144, 1216] * 30, 1240, "met 120 times on 4 occasions, about every 3 days, last 1 day ago"),
        ([1000, 1001, 1002, 1003, 1300], 1301, "met 5 times, last 1 hour ago"),
        (range(1000, 1400, 72), 2000, "met 6 times, last 27 days ago"),
        (range(1000, 1100, 5), 1100, "met 20 times, the last 9 occasions about every 5 hours, last 5 hours ago"),
    ],
    ids=["even", "several rows an occasion", "a burst", "over", "long"],
)
def test_a_rhythm_is_told_only_where_there_is_one(hours_met, now, expected):
    assert checked(CASES[0], [("n12", "n13", at) for at in hours_met], "n12", "n13", now)["says_meetings"] == expected


def test_a_sources_long_silence_is_the_first_reason():
    model = linkcast.fit(written([("gone", "n1", 5)] * 3 + friends(span=1000).to_numpy().tolist(), True), horizon="2d")
    [reason, *_] = model.explain("gone", "n1", at=START + 271 * 24 * HOUR).itertuples()
    assert reason.reason == "the source has sent nothing for 271 days, and 3 events before that"
    assert reason.effect < -1
