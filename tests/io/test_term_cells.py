import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from logs import frame

import linkcast

LOG = frame([("u", 0, 1), ("u", 1, 2)])
TAGS = [["Sci-Fi", "Film Noir"], ["Film Noir"], ["Kids", "Sci-Fi", "Café"], [], ["Café", "Kids"]]


def fitted(cells, name="x"):
    table = cells if not isinstance(cells, list) else pd.DataFrame({"dst": range(len(cells)), name: cells})
    return linkcast.fit(LOG, model="recency", node_features=table)


def kind_of(model):
    [kind] = model.info()["node_feature_kinds"]
    return kind


def terms_of(model, count=None):
    history = model._fitted.history
    nodes = history.nodes.find(pa.array(map(str, range(count or len(history.features))), pa.large_string()), 1)
    return [set(history.features.terms.shared(node, node)) for node in nodes]


EXPECTED = [{tag.lower() for tag in tags} for tags in TAGS]
SAVED_AS = {
    **{repr(mark): mark.join for mark in ("|", " | ", ";", ",", ", ", "/", "\n", "、")},
    "list": list,
    "set": set,
    "tuple": tuple,
    "array": np.array,
    "printed": str,
    "printed array": lambda tags: str(np.array(tags)),
    "json": json.dumps,
    "postgres": lambda tags: "{" + ",".join(f'"{tag}"' if " " in tag else tag for tag in tags) + "}",
    "untidy": lambda tags: "|".join(f" #{tag.upper()}" for tag in tags * 2) + "|",
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_tags_are_the_same_however_they_were_saved(save):
    model = fitted([save(tags) for tags in TAGS])
    assert kind_of(model).startswith("tags")
    assert terms_of(model) == EXPECTED


def test_lists_in_files(tmp_path):
    table = pd.DataFrame({"dst": range(5), "x": [tags or None for tags in TAGS]})
    table.to_json(tmp_path / "all.jsonl", orient="records", lines=True)
    table.to_parquet(tmp_path / "all.parquet")
    table.to_csv(tmp_path / "all.csv", index=False)
    for part, rows in enumerate((slice(3), slice(3, 4), slice(4, 5))):
        table[rows].to_parquet(tmp_path / f"part-{part}.parquet")
    for name in ("all.jsonl", "all.parquet", "all.csv", "part-*.parquet"):
        assert terms_of(fitted(str(tmp_path / name))) == EXPECTED, name


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["New York", "New Jersey", "Los Angeles"] * 3, "categories"),
        (["Portland, OR", "Salem, OR", "Portland, ME", "Salem, MA"] * 3, "categories"),
        (["東京", "大阪", "京都"] * 3, "categories"),
        (["1/2/2020", "2/1/2020", "2/2/2020"], "categories"),
        (["1/2 LB", "2/1 LB", "1/2/LB"] * 3, "categories"),
        (["AB-12", "AB-13", "CD-12"], "categories"),
        (["red mug", "blue mug", "red hat"], "words"),
        (["[New] red mug [2]", "[New] blue mug [4]"], "words"),
        (["Soft, warm and made of wool.", "A mug; it holds tea, or coffee.", "Big, red hat for the rain"], "words"),
        ([f"big red mug {letter}" for letter in "abcdefghijklmnopqrst"] * 3, "words"),
        (["红色陶瓷杯", "蓝色陶瓷碗"], "words"),
        (["1|2", "2|3", "4"], "tags by '|'"),
        (["Arts, Crafts|Toys", "Toys", "Arts, Crafts"], "tags by '|'"),
    ],
)
def test_the_kind_of_a_column_follows_from_its_cells(cells, kind):
    assert kind_of(fitted(cells)) == kind


@pytest.mark.parametrize(("name", "kind"), [("Tags", "tags"), ("short_text", "words"), ("set_id", "categories")])
def test_a_name_settles_the_kind(name, kind):
    assert kind_of(fitted(["a b", "c"] * 3 if kind != "categories" else ["a|b", "b|c"], name)) == kind


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("CHILD'S MUG, (red)!", "red/blue child\u2019s-mug", {"childs", "mug", "red"}),
        ("GROSSE TASSE", "große Kanne", {"grosse"}),
        ("cafe\u0301 \uff2d\uff35\uff27", "Café mug", {"café", "mug"}),
        ("КРАСНАЯ кружка", "красная шапка", {"красная"}),
        ("लाल किताब", "नीली किताब", {"किताब"}),
        ("红色陶瓷杯USB", "usb 蓝色的陶瓷碗", {"陶瓷", "usb"}),
        ("first" + " " * 10_000 + "last", "first last", {"first"}),
    ],
    ids=range(7),
)
def test_words_match_in_any_script_case_and_punctuation(one, other, shared):
    assert set.intersection(*terms_of(fitted([one, other], "description"))) == shared


@pytest.mark.parametrize("first", [list, "|".join])
def test_an_update_replaces_only_the_cells_that_it_gives(first):
    model = fitted(pd.DataFrame({"dst": range(5), "x": map(first, TAGS), "text": ["old", *[None] * 4]}))
    model.update(node_features=pd.DataFrame({"dst": [0, 1, 5], "x": ["Kids|Opera", None, "7"]}))
    model.update(node_features=pd.DataFrame({"dst": [6], "x": [["Opera", "A|B"]]}))
    assert terms_of(model) == [{"kids", "opera", "old"}, set(), *EXPECTED[2:], {"7"}, {"opera", "a|b"}]


def test_a_column_of_categories_stays_one_in_an_update():
    model = fitted(["a", "a"])
    model.update(node_features=pd.DataFrame({"dst": [2, 3], "x": ["a|b", "b|c"]}))
    assert kind_of(model) == "categories"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"dst": [0, 0, 1], "x": ["a|b", "a|c", "b|c"]}, "row 2.*listed earlier"),
        ({"dst": [0, 1], "x": [np.array([0.1234, -0.5678])] * 2}, "row 1.*a column of its own"),
        ({"dst": [0, 1], "x": [[{"name": "a"}], []]}, "list of plain values"),
    ],
)
def test_bad_cells(table, message):
    with pytest.raises(linkcast.InputError, match=message):
        fitted(pd.DataFrame(table))
