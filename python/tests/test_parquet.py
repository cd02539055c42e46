"""Parquet from pyarrow, pandas, Polars and DuckDB goes through the command, and comes back as it was."""

import csv
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# This prior halves each value.
FLAGS = "--value y --sigma 1 --prior normal:0,1 --emit mean"
Y = [2.0, None, -4.0]
NOON = datetime(2024, 2, 29, 12, 0, 0, tzinfo=UTC)


def as_text(command, source="in.parquet"):
    command(f"denoise {source} {FLAGS} -o out.csv")
    with Path("out.csv").open(newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


@pytest.mark.parametrize("compression", ["snappy", "lz4", "brotli"])
def test_pyarrow(command, compression):
    zoned = pa.timestamp("us", "Europe/Paris")
    # Each column, and its first cell as text.
    columns = {
        "y": (pa.array(Y), "2.0"),
        "big": (pa.array([2**64 - 1, 0, None], pa.uint64()), "18446744073709551615"),
        "money": (pa.array([Decimal("-1.50"), None, Decimal(3)], pa.decimal128(30, 2)), "-1.50"),
        "day": (pa.array([date(9999, 12, 31), None, date(1, 1, 1)], pa.date64()), "9999-12-31"),
        "second": (pa.array([NOON, None, NOON], pa.timestamp("s", "Asia/Tokyo")), "2024-02-29T12:00:00Z"),
        "clock": (pa.array([time(1, 2, 3, 4000), None, time(0)], pa.time32("ms")), "01:02:03.004"),
        "span": (pa.array([timedelta(seconds=-1.5), None, timedelta(0)]), "-PT1.5S"),
        "nested": (pa.array([{"t": NOON}, None, {}], pa.struct({"t": zoned})), "{t: 2024-02-29T12:00:00Z}"),
        "list": (pa.array([[1, None, 3], [], None], pa.large_list(pa.int8())), "[1, , 3]"),
        "map": (pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int32())), "{a: 1}"),
        "bytes": (pa.array([b"\x00\xff", None, b""]), "00ff"),
        "uuid": (pa.array([bytes(range(16))] * 3, pa.uuid()), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        "json": (pa.array(['{"a": 1}', None, "[]"], pa.json_()), '{"a": 1}'),
        "nothing": (pa.nulls(3), ""),
    }
    table = pa.table({name: array for name, (array, _) in columns.items()}, metadata={"geo": "{}"})
    pq.write_table(table, "in.parquet", row_group_size=2, compression=compression)

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    output = pq.read_table("out.parquet")
    assert output.drop_columns("y_post_mean").equals(pq.read_table("in.parquet"), check_metadata=True)
    assert output["y_post_mean"].to_pylist() == pytest.approx([1, None, -2])
    text = as_text(command)
    assert {name: text[name][0] for name in columns} == {name: first for name, (_, first) in columns.items()}


def test_sparks_timestamps_stay_and_its_list_of_columns_goes(command):
    times = pa.array([datetime(9999, 12, 31), None, datetime(1, 1, 1, 0, 0, 0, 1)])
    notes = {"org.apache.spark.sql.parquet.row.metadata": "{}", "org.apache.spark.version": "3.5.0"}
    table = pa.table({"y": Y, "t": times}, metadata=notes)
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    output = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit="us")
    assert output.schema.column(1).physical_type == "INT96"
    assert output.read()["t"].to_pylist() == times.to_pylist()
    assert [key for key in output.metadata.metadata if b"spark" in key] == [b"org.apache.spark.version"]
    assert as_text(command)["t"] == ["9999-12-31T00:00:00", "", "0001-01-01T00:00:00.000001"]


def test_dictionaries_that_differ_between_row_groups(command):
    groups = [[f"{group}-{row}" for row in range(100)] for group in range(3)]
    schema = pa.schema({"y": pa.float64(), "g": pa.dictionary(pa.int8(), pa.string())})
    with pq.ParquetWriter("in.parquet", schema) as writer:
        for labels in groups:
            writer.write_table(pa.table({"y": [1.0] * 100, "g": labels}, schema))

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    labels = [label for group in groups for label in group]
    assert pq.read_table("out.parquet")["g"].to_pylist() == as_text(command)["g"] == labels


def test_pandas(command):
    grades = pd.Categorical(["low", "high", "low"], ["unused", "high", "low"], ordered=True)
    frame = pd.DataFrame({"y": Y, "grade": grades, "n": pd.array([1, None, 3], "Int16")})
    frame.index = pd.RangeIndex(10, 1, -3, name="id")
    frame.to_parquet("in.parquet")

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns="y_post_mean"), frame)
    assert as_text(command)["id"] == ["10", "7", "4"]

    frame.set_axis(pd.RangeIndex(3, name="id")).to_parquet("more.parquet")
    command(f"denoise in.parquet more.parquet {FLAGS} -o out.parquet")
    assert pd.read_parquet("out.parquet")["id"].tolist() == [10, 7, 4, 0, 1, 2]


def test_polars(command):
    frame = pl.DataFrame(
        {
            "y": Y,
            "grade": pl.Series(["low", None, "high"], dtype=pl.Enum(["unused", "high", "low"])),
            "kind": pl.Series(["b", "a", None], dtype=pl.Categorical),
            "pair": pl.Series([[1, 2], [3, 4], [5, 6]], dtype=pl.Array(pl.Int32, 2)),
            "at": pl.Series([NOON] * 3).dt.convert_time_zone("America/Lima"),
            "span": [timedelta(days=1), None, timedelta(0)],
        }
    )
    frame.write_parquet("in.parquet")

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    polars.testing.assert_frame_equal(pl.read_parquet("out.parquet").drop("y_post_mean"), frame)
    assert as_text(command)["grade"] == ["low", "", "high"]


def test_duckdb(command):
    duckdb.sql("""
        COPY (SELECT range::DOUBLE AS y, uuid() AS id, '{"a": 1}'::JSON AS j, 'infinity'::TIMESTAMP AS never,
                     INTERVAL '1 year 2 months 3 days' AS age, [INTERVAL '90 minutes'] AS waits,
                     1.25::DECIMAL(4, 2) AS price FROM range(5000))
        TO 'in.parquet' (ROW_GROUP_SIZE 2048)""")

    command(f"denoise in.parquet {FLAGS} -o out.parquet")
    before, after = (
        duckdb.sql("FROM 'in.parquet'"),
        duckdb.sql("SELECT * EXCLUDE y_post_mean FROM 'out.parquet'"),
    )
    assert (after.columns, after.types) == (before.columns, before.types)
    assert after.select("COLUMNS(*)::TEXT").fetchall() == before.select("COLUMNS(*)::TEXT").fetchall()
    assert duckdb.sql("SELECT count(*) FROM 'out.parquet' WHERE y_post_mean > 1999.75").fetchall() == [
        (1000,)
    ]
    text = as_text(command)
    assert text["id"] == [cell for (cell,) in before.select("id::TEXT").fetchall()]
    cells = [text[name][0] for name in ["never", "age", "waits", "price"]]
    assert cells == ["infinity", "1 year 2 months 3 days", "[01:30:00]", "1.25"]


def test_a_partitioned_folder(command):
    geo = {"columns": {"geometry": {"encoding": "WKB", "bbox": [0, 0, 1, 1]}}}
    table = pa.table({"y": [2.0, 4.0, 6.0], "site": ["a b", "c/d", "a b"]}, metadata={"geo": json.dumps(geo)})
    pq.write_to_dataset(table, "parts", partition_cols=["site"])

    command(f"denoise parts {FLAGS} -o out.parquet")
    output = pq.read_table("out.parquet")
    assert output.select(["y", "site"]).to_pydict() == {"y": [2.0, 6.0, 4.0], "site": ["a b", "a b", "c/d"]}
    # One part's box need not hold the others' rows.
    assert "bbox" not in json.loads(output.schema.metadata[b"geo"])["columns"]["geometry"]
