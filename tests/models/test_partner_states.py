"""States that depend on whom a node meets."""

import functools

import numpy as np
import pandas as pd
import pytest
from logs import frame, updated
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.lifecycle.problem import Problem
from linkcast.models.partner_states.evidence import evidence
from linkcast.models.partner_states.known_labels import KnownLabels
from linkcast.models.partner_states.learning import learn_partner_states
from linkcast.models.partner_states.stored import PartnerStates
from linkcast.models.states import Labelled

EVENTS, CUT = 3000, 2400
QUICK = {"hybrid": {"effort": 0.05}, "asdgt": {"epochs": 0.01, "state_epochs": 0.01, "width": 8, "coarsening": "none"}}


def labelled_log(src, dst, kind):
    return pd.DataFrame({"src": src, "dst": dst, "time": np.arange(len(src)), "kind": kind})


def shoppers(classes=3, items=10, drift=0):
    """Each class of users has its own items. Users keep arriving, and with `drift` so do items."""
    rng = np.random.default_rng(0)
    user = np.arange(EVENTS) // 20 + rng.integers(40, size=EVENTS)
    item = np.arange(EVENTS) * drift // EVENTS + rng.integers(items, size=EVENTS)
    return labelled_log(user, 1000 + item * classes + user % classes, user % classes)


def circles(step):
    """One side, on which a node mostly writes to the class `step` after its own."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(200, size=(2, EVENTS))
    return labelled_log(src, np.where(rng.random(EVENTS) < 0.85, dst // 4 * 4 + (src + step) % 4, dst), src % 4)


def moods():
    """The state is set by the previous item."""
    user, item = np.random.default_rng(0).integers(60, size=(2, EVENTS))
    return labelled_log(user, 1000 + item, pd.Series(item % 3).groupby(user).shift(fill_value=0))


def unrelated():
    log = shoppers()
    return log.assign(kind=np.random.default_rng(1).integers(3, size=1000)[log.src])


def learnt(log, own_accuracy=None):
    """Beside a stand-in for a network, which is as often right as is said, or knows nothing."""
    problem = Problem.read(log, None, label="kind")
    classes, training = problem.task.classes, problem.before(problem.events.time[CUT]).history
    labelled = Labelled.of(training, classes, 10_000, np.random.default_rng(0))

    def trial(taught, judged):
        assert not set(taught) & set(judged)
        right = own_accuracy or 1 / classes
        return np.where(np.eye(classes)[labelled.labels[judged]], right, (1 - right) / (classes - 1))

    return problem, PartnerStates.from_arrays(learn_partner_states(training, labelled, trial, 0))


@pytest.mark.parametrize(
    "log",
    [shoppers(12, 5), shoppers(3, 8, drift=40), circles(0), circles(1), moods()],
    ids=["many classes", "new items", "alike", "unlike", "changing"],
)
def test_later_states_follow_from_partners(log):
    problem, states = learnt(log)
    later, classes = problem.events[CUT:], problem.task.classes
    later = later[problem.history.known(later.src, later.time)]
    chances = states.chances(problem.history, later.src, later.time, np.full((len(later), classes), 1 / classes))
    assert (chances.argmax(axis=1) == later.labels[:, 0]).mean() > 0.93


def test_nothing_is_kept_if_partners_say_nothing_or_nothing_new():
    assert learnt(unrelated())[1] is None
    assert learnt(shoppers(), own_accuracy=0.9999)[1] is None
    assert learnt(shoppers(), own_accuracy=None)[1] is not None


def test_evidence_owes_nothing_to_own_labels_later_rows_or_node_numbers():
    def of_node_7(log):
        problem = Problem.read(log, None, label="kind")
        node, time = np.array([problem.nodes.ids.to_pylist().index("7")]), problem.events.time[[1500]]
        return evidence(problem.history, KnownLabels.of(problem.events), np.full(4, 0.25), node, time, time)

    rng = np.random.default_rng(1)
    log = circles(0).assign(time=lambda log: log.time // 10, kind=rng.integers(4, size=EVENTS))
    log.loc[1400, ["src", "dst"]] = 7
    is_later, expected = log.time >= 150, of_node_7(log)
    other = log.assign(kind=log.kind.mask(is_later | (log.src == 7), 0), dst=log.dst.mask(is_later, 7))
    np.testing.assert_array_equal(of_node_7(other[::-1]), expected)
    assert not np.array_equal(of_node_7(log.assign(kind=log.kind.mask(~is_later, 0))), expected)


@functools.cache
def fitted(name):
    return linkcast.fit(shoppers()[:CUT], model=name, label="kind", settings=QUICK[name])


@pytest.mark.parametrize("name", QUICK)
def test_a_model_classifies_new_nodes_by_partners_whatever_labels_come_later(name, tmp_path):
    later = shoppers()[CUT:]
    model = updated(fitted(name), later.drop(columns="kind"))
    new = later[~later.src.isin(shoppers().src[:CUT]) & later.src.duplicated()]
    result = model.classify(asked := new[["src", "time"]])
    assert len(new) > 50 and (result.label == new.kind.to_numpy()).mean() > 0.97
    assert_frame_equal(model.classify(asked[:1]), result[:1], check_exact=True)
    updated(fitted(name), later.assign(kind=0)).save(tmp_path)
    assert_frame_equal(linkcast.load(tmp_path).classify(asked), result, check_exact=True)


@pytest.mark.parametrize("name", QUICK)
def test_a_forgotten_node_leaves_no_label_and_comes_back_as_a_stranger(name, tmp_path):
    def labels_and_verdict():
        """Of a newcomer whose only item was met by user 60 alone."""
        model = updated(linkcast.load(tmp_path), frame([(60, 5000, CUT), (900, 5000, CUT + 1)]))
        return len(model._fitted.trained.weights.arrays["partner_states.labels"]), model.classify([900]).p_0.item()

    fitted(name).save(tmp_path)
    labels, chance = labels_and_verdict()
    linkcast.forget(tmp_path, [60])
    labels_left, chance_after = labels_and_verdict()
    assert labels_left == labels - 2  # The two ends of its one run
    assert chance > 0.7 and chance_after < 0.5
