import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from formats.questions import answers
from logs import frame
from pandas.testing import assert_frame_equal

import linkcast

HERE = Path(__file__).parent
RICH_CASES = [
    pytest.param((archive, name), id=f"{archive.stem}-{name}")
    for archive in sorted(HERE.glob("version-*-rich.zip"))
    for name in sorted({member.partition("/")[0] for member in zipfile.ZipFile(archive).namelist()})
]


@pytest.fixture(params=RICH_CASES)
def case(request, tmp_path):
    archive, name = request.param
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(tmp_path, [member for member in packed.namelist() if member.startswith(f"{name}/")])
    return tmp_path / name


def assert_gives_its_answers(case):
    found = answers(case)
    assert set(found) == {path.stem.removeprefix("answer-") for path in case.glob("answer-*.parquet")}
    for name, answer in found.items():
        kept = pd.read_parquet(case / f"answer-{name}.parquet")
        if "time" in kept:  # Parquet has no seconds.
            kept["time"] = kept.time.astype(answer.time.dtype)
        assert_frame_equal(answer, kept, rtol=1e-3, atol=1e-4, obj=name)
    facts = json.loads((case / "info.json").read_text())
    assert {key: value for key, value in linkcast.load(case / "model").info().items() if key in facts} == facts


def test_a_released_folder_gives_its_answers_before_and_after_it_is_saved_again(case):
    assert_gives_its_answers(case)
    linkcast.load(case / "model").save(case / "model")
    assert_gives_its_answers(case)


def test_a_released_folder_remembers_its_batches_and_how_to_read_more(case):
    folder, batch = case / "model", pd.read_parquet(case / "batch.parquet")
    held = linkcast.info(folder)["events"]
    assert linkcast.update(folder, case / "batch.parquet", key="last days").already_added
    assert linkcast.update(folder, case / "batch.parquet").already_added
    with pytest.raises(linkcast.InputError, match="used for other events"):
        linkcast.update(folder, batch, key="with late rows")
    condition = "`Unit count` > 0 and status != 'void' and not 2 <= price <= 2.1"
    passing = len(batch.query(condition) if "status" in batch else batch)
    assert linkcast.update(folder, batch, overlap="keep", key="again").events == passing
    assert linkcast.info(folder)["events"] == held + passing


def test_a_released_folder_takes_node_features_again_with_the_same_answers(tmp_path):
    with zipfile.ZipFile(HERE / "version-1-rich.zip") as packed:
        packed.extractall(tmp_path, [name for name in packed.namelist() if name.startswith("hybrid-messages-event/")])
    folder = tmp_path / "hybrid-messages-event" / "model"
    before = linkcast.load(folder).predict(3)
    linkcast.update(folder, node_features=pd.DataFrame({"node": ["001", "021"], "team": [0, 1]}))
    assert_frame_equal(linkcast.load(folder).predict(3), before)


def test_the_small_folders_of_version_1_give_their_answers_and_take_updates(tmp_path):
    shutil.unpack_archive(HERE / "version-1.zip", tmp_path)
    kept = list(tmp_path.glob("*.csv"))
    assert len(kept) == 6
    for path in kept:
        folder = path.with_suffix("")
        assert_frame_equal(linkcast.load(folder).predict(4), pd.read_csv(path), rtol=1e-3, atol=1e-4)
        linkcast.update(folder, frame([("n1", "n2", 105)]))
        assert linkcast.info(folder)["events"] == 123


def test_a_refit_gives_an_undirected_folder_of_version_1_one_estimate_for_each_pair(tmp_path):
    shutil.unpack_archive(HERE / "version-1.zip", tmp_path)
    folder, both_orders = tmp_path / "hybrid-event", frame([("n1", "n2", 110), ("n2", "n1", 110)])
    assert linkcast.load(folder).score(both_orders).score.nunique() == 2
    linkcast.refit(folder, settings={"effort": 0.1})
    assert linkcast.load(folder).score(both_orders).score.nunique() == 1
