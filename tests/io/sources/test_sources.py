import datetime
import io
import json
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import networkx
import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import frame, friends
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.io.export import write_result
from linkcast.io.sources.opening import open_table

MOMENTS = pd.to_datetime(["2024-01-13 09:30", "2024-02-01 00:00", "2024-03-25 17:05"], utc=True).as_unit("s")
EXPECTED = pd.DataFrame({"src": ["007", "1e5", "12345678901234567890"], "dst": ["NA", "Zoë", "007"], "time": MOMENTS})


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    with pa.output_stream(name) as file:  # Compressed as its name says
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def saved(table, kind):
    if kind == "xlsx":
        return workbook("log.xlsx", Log=[list(table), *table.to_numpy().tolist()])
    if kind.startswith("jsonl"):
        return write(f"log.{kind}", "\n".join(map(json.dumps, table.to_dict("records"))))
    return write(f"log.{kind}", table.to_csv(index=False, sep="\t" if kind.startswith("tsv") else ","))


KINDS = ["csv", "tsv", "jsonl", "xlsx", "csv.zst", "tsv.gz", "jsonl.gz"]
SPELLINGS = {
    "iso": MOMENTS.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "offset": MOMENTS.tz_convert("Europe/Paris").strftime("%Y-%m-%d %H:%M:%S%z"),
    "german": MOMENTS.strftime("%d.%m.%Y %H:%M"),
    "us": MOMENTS.strftime("%m/%d/%y %I:%M %p"),
    "mail": MOMENTS.strftime("%a, %d %b %Y %H:%M:%S +0000"),
    **{unit: MOMENTS.as_unit(unit).astype("int64").astype(str) for unit in ("s", "ms", "us", "ns")},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_kind_of_file_with_every_spelling_of_time(kind, spelling):
    table = EXPECTED.assign(time=SPELLINGS[spelling])[::-1].reset_index()
    log = linkcast.read(saved(table.set_axis(["", " SRC", "Dst ", "Time"], axis=1), kind))
    found = log.to_frame()[::-1].reset_index(drop=True)
    assert_frame_equal(found[["src", "dst"]], EXPECTED[["src", "dst"]])
    assert log.events.time[::-1].tolist() == [time.value for time in MOMENTS]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_a_date_and_an_hour_in_two_columns(kind):
    table = EXPECTED.assign(Date=MOMENTS.strftime("%d/%m/%Y"), time=MOMENTS.strftime("%H:%M"))
    assert_frame_equal(linkcast.read(saved(table, kind)).to_frame(), EXPECTED)


ids = st.text("abZé日0179e.,;|\"'=+-@(! \t", min_size=1, max_size=8).map(str.strip).filter(bool)
ids |= st.sampled_from(["007", "1e5", "NA", "null", "12345678901234567890", "=1+1", "true", "src"])


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(ids, ids, st.integers(0, 10**6)), min_size=1, max_size=12),
    suffix=st.sampled_from([".csv", ".jsonl", ".xlsx", ".parquet"]),
)
def test_what_linkcast_writes_it_reads_back(tmp_path_factory, rows, suffix):
    path = tmp_path_factory.mktemp("trip") / f"log{suffix}"
    write_result(frame(rows), path)
    assert_frame_equal(linkcast.read(path).to_frame(), frame(rows))


def test_json_numbers_stay_as_typed():
    lines = '{"src":12345678901234567890,"dst":1e5,"time":1,"x":[1]}\r\n\r\n{"dst":7.0,"src":"7","time":2.5}'
    expected = frame([("12345678901234567890", "1e5", 1), ("7", "7", 2.5)])
    for path in write("a.jsonl", "\ufeff" + lines), write("a.json", "[" + lines.replace("\r\n\r\n", ",") + "]"):
        assert_frame_equal(linkcast.read(path).to_frame(), expected)
    with pytest.raises(linkcast.InputError, match=r"row 4: not one whole JSON object.*drop_invalid=True"):
        linkcast.read(write("cut.jsonl", lines + '\n{"src":1,'))
    assert_frame_equal(linkcast.read("cut.jsonl", drop_invalid=True).to_frame(), expected)


def test_workbooks():
    noon = datetime.datetime(2024, 1, 2, 12)
    rows = [[], [None, "Orders, January"], [], [None, "user", "item", "date"], [None, 7, "007", noon], []]
    rows += [[None, 8.0, 1.5, noon.date()]]
    expected = frame([("7", "007", "2024-01-02 12:00"), ("8", "1.5", "2024-01-02 00:00")])
    expected = expected.astype({"time": "datetime64[s, UTC]"})
    assert_frame_equal(linkcast.read(workbook("a.xlsx", Notes=[["Hello"]], Log=rows)).to_frame(), expected)
    assert_frame_equal(linkcast.read(workbook("b.xlsx", Old=rows[:5], Log=rows), sheet="Log").to_frame(), expected)
    far = openpyxl.load_workbook("a.xlsx")
    far["Log"]["XFD1048576"] = "x"
    far.save("far.xlsx")
    for path, message in [
        ("b.xlsx", "'Old', 'Log'.*sheet="),
        (workbook("c.xlsx", Log=[*rows, [None, 9, None, noon]]), "row 8, column 'item'.*empty"),
        (workbook("d.xlsx", Log=[*rows, [None, 1234567890123456789, 1, noon]]), "row 8.*lost digits"),
        (write("e.xlsx", "src,dst,time"), "not a readable workbook"),
        ("far.xlsx", "XFD1048576.*limit"),
    ]:
        with pytest.raises(linkcast.InputError, match=message):
            linkcast.read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl.gz"])
def test_another_encoding_is_asked_for(encoding, name):
    text = '{"src":"é","dst":"ü","time":1}' if "json" in name else "src\tdst\ttime\r\né\tü\t1\r\n"
    with pytest.raises(linkcast.InputError, match="encoding="):
        linkcast.read(write(name, text.encode(encoding)))
    assert_frame_equal(linkcast.read(name, encoding=encoding).to_frame(), frame([("é", "ü", 1)]))
    with pytest.raises(linkcast.InputError, match="Unknown encoding="):
        linkcast.read(name, encoding="rot13")


def test_daily_files_are_one_log_and_errors_name_the_day():
    write("day1.csv", "src,dst,time,note\n''=a,b,1,x\n")
    write("day2.csv", "Time,DST,SRC\n2,c,b\n")
    write("day3.csv", "")
    frame([(7, 8, 3)]).to_parquet("day4.parquet")
    expected = frame([("'=a", "b", 1), ("b", "c", 2), ("7", "8", 3)])
    for source in ("day*", ["day1.csv", "day[1-4].*"]):
        assert_frame_equal(linkcast.read(source).to_frame(), expected)
    write("day5.csv", "src,dst,time\na,b,4\na,b,soon\n")
    with pytest.raises(linkcast.InputError, match=r"day5\.csv, row 3, column 'time'"):
        linkcast.read("day*", where="src != 'b'")
    with pytest.raises(linkcast.InputError, match="matches no file"):
        linkcast.read("night*")


@pytest.mark.parametrize("text", ["src,dst,time\na,b,1\n", '{"src":"a","dst":"b","time":1}\n', "a b 1"])
def test_standard_input_and_zip(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    with zipfile.ZipFile("log.zip", "w") as archive:
        archive.writestr("export/log", text)
        archive.writestr("__MACOSX/._log", "")
    for source in ("-", "log.zip"):
        assert_frame_equal(linkcast.read(source).to_frame(), frame([("a", "b", 1)]))


def test_tables_and_graphs_in_memory():
    table = polars.from_pandas(EXPECTED).with_columns(polars.col("dst").cast(polars.Categorical))
    graph = networkx.MultiDiGraph([(a, b, {"time": time}) for a, b, time in EXPECTED.to_numpy()])
    for source in (table, table.lazy(), pa.table(EXPECTED), pa.table(EXPECTED).to_reader(), graph):
        assert_frame_equal(linkcast.read(source).to_frame(), EXPECTED)
    model = linkcast.fit(
        graph.to_undirected(), model="recency", node_features=polars.DataFrame({"node": ["007"], "x": 1})
    )
    assert model.info()["undirected"]
    assert not linkcast.fit(graph.to_undirected(), model="recency", undirected=False).info()["undirected"]
    for nodes in (table["src"], table.select(node="src"), pa.array(EXPECTED.src), EXPECTED.src):
        assert model.predict(1, nodes=nodes).src.tolist() == EXPECTED.src.tolist()
    with pytest.raises(linkcast.InputError, match="lost digits"):
        linkcast.read(frame([(2.0**60, 1, 1)]))


def test_temporal_data():
    import torch
    from torch_geometric.data import TemporalData

    src, dst, time, label = torch.tensor([[0, 1], [2, 0], [5, 6], [0, 1]])
    data = TemporalData(src=src, dst=dst, t=time, y=label, msg=torch.tensor([[1.0, 2], [3, 4]]))
    found = linkcast.read(data, edge_features="f*", label="label").to_frame()
    assert found.astype(int).to_numpy().tolist() == [[0, 2, 5, 1, 2, 0], [1, 0, 6, 3, 4, 1]]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_the_same_reader_serves_pairs_nodes_and_features(kind):
    model = linkcast.fit(friends(), model="recency")
    pairs = frame([("n1", "n2", 101), ("n3", "n1", 102)])
    assert_frame_equal(model.score(saved(pairs, kind)), model.score(pairs))
    nodes = pd.DataFrame({"Node ": ["n1", "007"], "size": [1.5, 2]})
    assert model.predict(1, nodes=saved(nodes[["Node "]], kind)).src.tolist() == ["n1", "007"]
    features = linkcast.fit(friends(), model="recency", node_features=saved(nodes, kind))._fitted.history.features
    np.testing.assert_array_equal(features.numbers, [[1.5], [2]])


def test_info_says_what_matters_for_forecasting():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(700), "D")
    weekly = pd.DataFrame({"user": np.arange(700) % 7, "item": 0, "date": days})
    weekly.loc[690:, "item"] = np.arange(1, 11)
    summary = linkcast.info(weekly)
    assert summary["suggested_horizon"] == "7d"
    assert (summary["repeated_pairs"], summary["new_nodes"]) == pytest.approx((130 / 140, 10 / 140), abs=1e-4)
    assert linkcast.info(frame([("a", "b", 1)]))["suggested_horizon"] is None


def test_several_sheets_are_one_table():
    sheets = {"Jan": [["src", "dst", "time"], ["a", "b", 1]], "Feb": [["Time", "src", "dst"], [2, "b", "c"]]}
    workbook("a.xlsx", **sheets, Empty=[], Bad=[["src", "dst", "time"], ["a", None, 3]])
    log = linkcast.read(linkcast.File("a.xlsx", sheet=["Jan", "Feb", "Jan", "Empty"]))
    assert_frame_equal(log.to_frame(), frame([("a", "b", 1), ("b", "c", 2)]))
    write("b.csv", "src,dst,time\nc,d,4\n")
    with pytest.raises(linkcast.InputError, match=r"a\.xlsx, sheet 'Bad', row 2, column 'dst'"):
        linkcast.read(["b.csv", "a.xlsx"], sheet=["Jan", "Bad"])
    with pytest.raises(linkcast.InputError, match="no sheet 'Mar'"):
        linkcast.read("a.xlsx", sheet=["Jan", "Mar"])
    with pytest.raises(linkcast.InputError, match=r"b\.csv is not a workbook"):
        linkcast.read("b.csv", sheet="Jan")


@pytest.mark.parametrize("kind", [pa.decimal128(38, 9), pa.decimal256(50, 12), pa.decimal64(18, 2), pa.decimal32(9, 0)])
def test_decimal_ids_are_the_nodes_of_the_same_numbers(kind):
    table = pa.table({"src": pa.array(map(Decimal, [0, 1, 100]), kind), "dst": [1, 100, 0], "time": [1, 2, 3]})
    pq.write_table(table, "log.parquet")
    for source in (table, "log.parquet", table.to_pandas()):
        assert_frame_equal(linkcast.read(source).to_frame(), frame([(0, 1, 1), (1, 100, 2), (100, 0, 3)]))


def test_decimals_that_are_long_or_not_whole():
    ids = ["1" + "0" * 25, "10.5", "10", "0.00000001"]
    table = pa.table({"src": pa.array(map(Decimal, ids), pa.decimal128(38, 9)), "dst": ids, "time": range(4)})
    assert linkcast.read(table).to_frame().src.tolist() == ids


@pytest.mark.parametrize("stores_schema", [False, True])
def test_int96_times_are_exact_in_any_year(stores_schema):
    times = {"old": np.array(["1600-01-01", "9999-12-31"], "M8[us]"), "fine": np.array([1, 10**18 + 1], "M8[ns]")}
    pq.write_table(pa.table(times), "a.parquet", use_deprecated_int96_timestamps=True, store_schema=stores_schema)
    for place, expected in enumerate(times.values()):
        assert open_table("a.parquet").column(place).values.equals(pa.array(expected))


def test_partition_folders_are_columns():
    days = ["2024-01-01", "2024-01-02", "2024-01-02"]
    table = pa.table({"user": [*"abc"], "item": ["x/y", "007", "007"], "date": days, "signup_date": ["2020-05-05"] * 3})
    pq.write_to_dataset(table, "sales", ["date", "item"])
    write("sales/_SUCCESS", "")
    part = next(Path("sales/date=2024-01-01").rglob("*.parquet"))
    part = part.rename(part.with_name("000000_0"))
    expected = linkcast.read(table).to_frame()
    for source in ("sales", "sales/", "sales/date=*", "sales/*/*/*", "sales/**"):
        assert_frame_equal(linkcast.read(source).to_frame().sort_values("src", ignore_index=True), expected)
    for source in (part, "sales/date=2024-01-01"):
        assert_frame_equal(linkcast.read(source).to_frame(), expected[:1])
    assert len(linkcast.read("sales", where="date > '2024-01-01'")) == 2
    pq.write_to_dataset(table.set_column(2, "date", pa.nulls(3, pa.string())), "sales", ["date", "item"])
    with pytest.raises(linkcast.InputError, match="column 'date': the cell is empty"):
        linkcast.read("sales")
    write("notes.txt", "")
    with pytest.raises(linkcast.InputError, match="is a folder"):
        linkcast.read(".")


@pytest.mark.parametrize("weights", ["dynamic", "unweighted", "signed", "multisigned", "weighted", "multiweighted"])
def test_konect_removals_are_not_events(caplog, weights):
    log = linkcast.read(write("out.links", f"% asym {weights}\n% 3 3 3\n1 2 +1 10\n1 2 -1 20\n2 3  1 30\n"))
    has_removals = weights in ("dynamic", "unweighted")
    assert log.to_frame().time.tolist() == ([10, 30] if has_removals else [10, 20, 30])
    assert ("Skipped 1 row with weight -1" in caplog.text and "out.links, row 4" in caplog.text) == has_removals


def test_an_encoding_that_no_file_can_use():
    frame([("a", "b", 1)]).to_parquet("a.parquet")
    linkcast.read(["a.parquet", write("b.csv", "src,dst,time\nb,c,2\n")], encoding="cp1252")
    with pytest.raises(linkcast.InputError, match="is not a text file"):
        linkcast.read("a.parquet", encoding="cp1252")
