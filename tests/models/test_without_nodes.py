"""`forget` takes a node's rows out of the weights of every model."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends

import linkcast
from linkcast.api.live import LiveModel
from linkcast.models.hybrid.choosing import Choosing
from linkcast.models.rag4dyg.sequences import SPECIALS
from linkcast.models.registry import MODELS

NODES = 37  # So that an axis of this length, or with a node for "none" or the special tokens, can only be one of nodes
LOG = friends(300, nodes=NODES)
QUICK = {
    "hybrid": {"effort": 0.01},
    "asdgt": {"epochs": 0.01, "initial": "gcn", "rate": 0.9, "width": 8, "checkpoints": 2},
    "simpledyg": {"most_steps": 2},
    "rag4dyg": {"most_steps": 2},
}


def weights(model):
    return {name: np.array(values) for name, values in model._fitted.trained.weights.arrays.items()}


def number_of(model, node):
    return model._fitted.history.nodes.ids.to_pylist().index(node)


def rows_of(arrays, node):
    """The names of the arrays that hold anything for a node."""
    found = set()
    for name, values in arrays.items():
        if name.startswith("tables."):  # Their rows are in an order of their own.
            found |= {name} if node in arrays["tables.nodes"] else set()
            continue
        for axis, length in enumerate(values.shape):
            if length == SPECIALS + NODES or (length in (NODES, NODES + 1) and values.take(node, axis).any()):
                found.add(name)
    return found | ({"vocabulary"} if node in arrays.get("vocabulary", []) else set())


@pytest.mark.parametrize("name", MODELS)
def test_no_array_keeps_a_row_for_a_forgotten_node(name, tmp_path, monkeypatch):
    monkeypatch.setattr(Choosing, "_gains", lambda self, parts, rows: dict.fromkeys(parts, 1.0))
    linkcast.fit(LOG, model=name, horizon=25, settings=QUICK.get(name)).save(tmp_path)
    served = LiveModel(tmp_path)
    before, sam, kim = weights(served.current()), *(number_of(served.current(), node) for node in ("n3", "n4"))
    assert rows_of(before, sam) or name not in ("hybrid", "asdgt", "simpledyg", "rag4dyg")
    old_part = tmp_path / "parts" / served.current()._fitted.trained.weights.name

    linkcast.forget(tmp_path, ["n3"])
    after = weights(served.current())
    assert not rows_of(after, sam)
    assert bool(rows_of(after, kim)) == bool(rows_of(before, kim))
    assert old_part.exists() == (not rows_of(before, sam))
    assert len(served.current().predict(3, nodes=["n2", "n3"])) == 6
    if "vocabulary" in before:  # The others keep their own rows.
        old, new = (one["generator.encoder.ids"][SPECIALS:][one["vocabulary"] == kim] for one in (before, after))
        np.testing.assert_array_equal(old, new)


def test_a_super_node_goes_with_its_last_member_when_events_are_forgotten(tmp_path):
    island = frame([("lone", "lonelier", 50)])
    linkcast.fit(pd.concat([LOG, island]), model="asdgt", settings=QUICK["asdgt"]).save(tmp_path)
    model = linkcast.load(tmp_path)
    before = weights(model)
    home = before["checkpoints.membership"][-1, number_of(model, "lone")]
    assert before["checkpoints.inputs"][home].any()
    assert "no rows" in str(linkcast.forget(tmp_path, events=island))
    after = weights(linkcast.load(tmp_path))
    assert not after["checkpoints.inputs"][home].any() and not after["checkpoints.sizes"][home]
    assert home not in after["checkpoints.nearest"] and home not in after["checkpoints.membership"]
    np.testing.assert_array_equal(after["checkpoints.sizes"].sum(), (after["checkpoints.membership"] > 0).sum())


@pytest.mark.parametrize("name", ["asdgt", "rag4dyg"])
def test_weights_of_version_1_are_cleared_too(name, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "version-1.zip", tmp_path)
    model = linkcast.load(folder := tmp_path / name)
    sam, old_part = number_of(model, "n3"), folder / "parts" / model._fitted.trained.weights.name
    linkcast.forget(folder, ["n3"])
    after = weights(model := linkcast.load(folder))
    assert not (after["checkpoints.membership"][:, sam].any() if name == "asdgt" else sam in after["vocabulary"])
    assert not old_part.exists()
    assert len(model.predict(2, nodes=["n2", "n3"])) == 4
