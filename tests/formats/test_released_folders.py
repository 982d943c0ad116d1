import shutil
from pathlib import Path

import pandas as pd
import pytest
from logs import frame
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.store import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_folders_of_every_format_give_their_answers_and_take_updates(version, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"version-{version}.zip"), tmp_path)
    answers = list(tmp_path.glob("*.csv"))
    assert answers
    for path in answers:
        folder = path.with_suffix("")
        assert_frame_equal(linkcast.load(folder).predict(4), pd.read_csv(path), rtol=1e-3, atol=1e-4)
        linkcast.update(folder, frame([("n1", "n2", 105)]))
        assert linkcast.info(folder)["events"] == 123
