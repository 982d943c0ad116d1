import copy

import numpy as np
import pytest
import torch
from logs import friends
from workers import accuracy, fitted

import linkcast
from linkcast.models.asdgt import fitting as asdgt
from linkcast.models.hybrid import choosing, encoder_fitting, ranker_fitting
from linkcast.models.rag4dyg import backbone, stages
from linkcast.nn import training
from linkcast.parallel import ahead

TRAINERS = {"hybrid": ranker_fitting, "asdgt": asdgt, "rag4dyg": stages}


@pytest.mark.parametrize("name", TRAINERS)
def test_models_learn_in_bfloat16(name, monkeypatch):
    monkeypatch.setattr(TRAINERS[name], "precision", lambda *_, **__: torch.bfloat16)
    shorter = {"most_steps": 20} if name == "rag4dyg" else {}  # A processor without bfloat16 is slow at it.
    assert accuracy(fitted(name, **shorter)) > 0.6


@pytest.mark.parametrize("name", TRAINERS)
def test_losses_run_on_another_device_without_waiting_for_it(name, monkeypatch):
    """The meta device refuses tensors of the CPU, and has no values for a program to wait for."""

    meta, checked = torch.device("meta"), []

    def one_step(network, data, schedule, advance):
        if data.device == meta:
            weights = copy.deepcopy(network.state_dict())
            part = training.BatchPart(0, 0, next(data.batches), np.random.default_rng(0))
            network.to(meta).train()
            loss = data.loss(training.moved(training.staged(data.prepare(part), meta), meta))
            loss.backward()
            checked.append(loss.device)
            network.zero_grad()
            network.load_state_dict(weights, assign=True)
            network.eval()

    choosers = {"hybrid": [ranker_fitting, encoder_fitting], "asdgt": [asdgt], "rag4dyg": [backbone]}
    for module in choosers[name]:
        monkeypatch.setattr(module, "choose_device", lambda _: meta)
    for module in [choosing, encoder_fitting] if name == "hybrid" else [TRAINERS[name]]:
        monkeypatch.setattr(module, "train", one_step)
    monkeypatch.setattr(choosing.Choosing, "_gains", lambda *_: {})  # It must read values, once.
    settings = {"hybrid": {"encoder": "always"}, "asdgt": {}, "rag4dyg": {"exact_softmax": 0}}[name]
    linkcast.fit(
        friends().assign(state=lambda log: log.time % 2), model=name, horizon=10, label="state", settings=settings
    )
    assert checked == [meta] * {"hybrid": 5, "asdgt": 2, "rag4dyg": 3}[name]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", TRAINERS)
def test_models_learn_on_a_gpu(name):
    assert accuracy(linkcast.fit(friends(), model=name, horizon=10, device="cuda")) > 0.6


@pytest.mark.parametrize("threads", ["1", "3"])
def test_items_are_drawn_a_fixed_number_ahead(threads, monkeypatch):
    monkeypatch.setenv("LINKCAST_THREADS", threads)
    drawn = []
    results = ahead(lambda item: -item, (drawn.append(item) or item for item in range(5)), 2)
    assert [(result, len(drawn)) for result in results] == [(0, 3), (-1, 4), (-2, 5), (-3, 5), (-4, 5)]


def test_batches_have_one_size_and_show_every_example_in_turn():
    batches = training.shuffled_batches(10, 4, 0)
    rows = np.stack([next(batches) for _ in range(5)])
    assert [sorted(epoch) for epoch in rows.reshape(2, 10).tolist()] == [list(range(10))] * 2
