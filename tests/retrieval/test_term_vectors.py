import numpy as np
import pandas as pd
import pytest
from logs import frame

import linkcast
from linkcast.lifecycle.summaries import summary_lines
from linkcast.retrieval.vectors import Embedder

LOG = frame([("u", 0, 1), ("u", 1, 2)])


def word(number):
    return "w" + "".join(chr(97 + int(digit)) for digit in str(number))


def catalogue(count=400):
    """With more words than there are learned axes."""
    drawn = np.random.default_rng(0).integers(300, size=(count, 5))
    return pd.DataFrame({"dst": range(count), "title": [" ".join(map(word, row)) for row in drawn]})


def vectors(table, later=None):
    model = linkcast.fit(LOG, model="recency", node_features=table)
    embedder = Embedder.from_arrays(Embedder.fit(model._fitted.history).to_arrays())
    if later is not None:
        model.update(node_features=later)
    history = model._fitted.history
    return pd.DataFrame(embedder.values(history), history.nodes.ids.to_pylist()).drop("u").rename(int).sort_index()


def test_a_rare_word_counts_more_than_a_common_one():
    found = vectors(pd.DataFrame({"dst": range(22), "text": ["red owl", "blue owl", *["red mug", "blue hat"] * 10]}))
    assert found.loc[0] @ found.loc[1] > 3 * (found.loc[0] @ found.loc[2]) > 0


def test_the_order_of_rows_changes_nothing():
    assert vectors(catalogue()).equals(vectors(catalogue()[::-1]))


def test_words_of_an_update_match_each_other_and_move_no_other_node():
    later = pd.DataFrame({"dst": [400, 401, 402], "title": ["Zebra lamp", "zebra rug", "otter mug"]})
    found = vectors(catalogue(), later)
    assert found[:400].equals(vectors(catalogue()))
    assert found.loc[400] @ found.loc[401] > 0.3 > abs(found.loc[400] @ found.loc[402])


@pytest.mark.parametrize("cell", ["https://www.example.com/{}.jpg", "{} {}x", "", "!"])
def test_text_that_tells_nothing_leaves_a_category_its_say(cell):
    text = [cell.format(word(number), word(number)) or "[]" for number in range(100)]
    found = vectors(pd.DataFrame({"dst": range(100), "town": ["New York", "Los Angeles"] * 50, "text": text}))
    assert found.loc[0] @ found.loc[2] > 0.9


def test_new_items_are_suggested_and_explained_by_their_tags_and_forgotten_with_them(tmp_path):
    rng, kinds = np.random.default_rng(0), ["tea", "toys", "tools", "Garden Art"]
    items = pd.DataFrame({"item": range(120), "about": [f"{kinds[i % 4]}|x{rng.integers(15)}" for i in range(120)]})
    users = rng.integers(24, size=1000)
    rows = [(user, 4 * (time // 40 + rng.integers(2)) + user % 4, time) for time, user in enumerate(users)]
    log = pd.DataFrame(rows, columns=["user", "item", "time"])
    linkcast.fit(log, horizon=100, node_features=items, settings={"effort": 0.3}).save(tmp_path)
    new = pd.DataFrame({"item": range(200, 208), "about": [f"{kinds[i % 4]}|secret{i}" for i in range(8)]})
    linkcast.update(tmp_path, node_features=new)

    model = linkcast.load(tmp_path)
    top = model.predict(2, candidates=list(new.item))
    assert (top.src % 4 == top.dst % 4).mean() > 0.9
    assert model.explain(3, 203).reason.str.endswith('; both have "garden art"').any()
    assert "    tags by '|' about" in summary_lines(linkcast.info(tmp_path))

    linkcast.forget(tmp_path, pd.DataFrame({"item": [203]}))
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"secret2" in stored and b"secret3" not in stored
