import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import frame

import linkcast
from linkcast.data.export import write_result

RISKY = ["=1+1", "@SUM(A1)", "-2+cmd|x", "+HYPERLINK(1)", "{=1+1}"]
ORDINARY = ["+4477", "-5", "@alice", "007", "'tis"]
TABLE = frame([(name, "x", 1) for name in RISKY + ORDINARY])


def test_csv_guards_only_ids_that_a_spreadsheet_would_run(tmp_path):
    write_result(TABLE, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [row["src"] for row in csv.DictReader(file)] == [*(f"'{i}" for i in RISKY[:-1]), RISKY[-1], *ORDINARY]


@given(st.lists(st.text("='+-@(|!,;\"\n a1é", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_ids_survive_a_trip_through_csv(tmp_path, ids):
    write_result(frame([(name, name, 1) for name in ids]), tmp_path / "out.csv")
    assert linkcast.read(tmp_path / "out.csv").to_frame().src.tolist() == ids


def test_a_sheet_holds_ids_as_text(tmp_path):
    write_result(TABLE.assign(dst=10**18 + 1, time=pd.Timestamp("2024", tz="UTC")), tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in RISKY + ORDINARY]
    assert rows[0][1].value == "1000000000000000001"


def test_other_formats_keep_ids_as_typed(tmp_path):
    write_result(TABLE, tmp_path / "out.jsonl")
    write_result(TABLE, tmp_path / "out.parquet")
    for found in (
        pd.read_json(tmp_path / "out.jsonl", lines=True, dtype=False),
        pd.read_parquet(tmp_path / "out.parquet"),
    ):
        assert found.src.tolist() == RISKY + ORDINARY


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(linkcast.InputError, match="do not fit"):
        write_result(pd.DataFrame({"score": range(2**20)}), tmp_path / "out.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
