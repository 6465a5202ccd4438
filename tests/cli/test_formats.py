"""The same table in every format, encoding and notation."""

import datetime as dt
import gzip
import io
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

COLUMNS = "--observed y --predicted yhat"
GROUPED = f"{COLUMNS} --group region --alpha 0.2"
ADDED = ["lower", "upper", "n_eff"]


@pytest.fixture
def clean(inputs):
    return pd.read_csv("utf-8.csv", dtype={"id": str})


def assert_reads_as_clean(predict, name, options=""):
    expected = predict(f"utf-8.csv utf-8.csv {GROUPED}")[["region", *ADDED]]
    assert np.isfinite(expected["upper"]).all()
    for tables in (f"{name} utf-8.csv", f"utf-8.csv {name}"):
        assert predict(f"{tables} {GROUPED} {options}")[["region", *ADDED]].equals(expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("utf-16.txt", ""),
        ("windows-1252.csv", ""),
        ("windows-1252.csv", "--encoding cp1252"),
        ("row-names.csv", ""),
        ("stray-quotes.tsv", ""),
        ("dot-thousands.csv", "--decimal-comma"),
    ],
)
def test_saved_files_give_the_clean_result(predict, inputs, name, options):
    assert_reads_as_clean(predict, name, options)


def as_folder(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for part in range(15):
        frame[2 * part : 2 * part + 2].to_parquet(path / f"part.{part}.parquet", index=False)


def as_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.xlsx", as_workbook),
        ("t.csv.gz", lambda frame, path: frame.to_csv(path, encoding="utf-16")),
        ("t.parq", pd.DataFrame.to_parquet),
        ("parts", as_folder),
        ("t.xls", lambda frame, path: frame.to_csv(path, sep="\t")),
        ("t.csv", lambda frame, path: frame.to_csv(path, encoding="utf-32")),
    ],
)
def test_other_formats_give_the_clean_result(predict, clean, name, save):
    save(clean, Path(name))
    assert_reads_as_clean(predict, name)


def test_a_partition_is_a_column(predict, clean):
    clean.to_parquet("parts", partition_cols="region")
    result = predict(f"utf-8.csv parts {GROUPED}").sort_values("id", ignore_index=True)
    assert result[ADDED].equals(predict(f"utf-8.csv utf-8.csv {GROUPED}")[ADDED])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_a_table(run, inputs, pack):
    piped = pack(Path("utf-8.csv").read_bytes())
    expected = run(f"predict utf-16.txt utf-8.csv {GROUPED}").stdout
    assert run(f"predict utf-16.txt - {GROUPED}", input=piped).stdout == expected
    assert run(f"predict - utf-8.csv {GROUPED}", input=piped).stdout == expected
    assert "only once" in run(f"predict - - {GROUPED}", code=2, input=piped).stderr


def test_two_sheets_with_the_columns_need_a_choice(run, clean):
    with pd.ExcelWriter("t.xlsx") as book:
        clean.to_excel(book, sheet_name="2024")
        clean[:25].to_excel(book, sheet_name="2025")
    for choice in ("", "--sheet 2026"):
        assert "'2024', '2025'" in run(f"calibrate t.xlsx {COLUMNS} {choice}", code=1).stderr
    assert "25 rows" in run(f"calibrate t.xlsx {COLUMNS} --sheet 2025").stdout


def test_only_an_assumed_code_page_is_named(run, inputs):
    [line] = run(f"predict windows-1252.csv utf-8.csv {GROUPED}").stderr.splitlines()
    assert "windows-1252.csv" in line
    assert "cp1252" in line
    Path("new.csv").write_text("town,yhat\n" + "x,1\n" * 30_000 + "Тверь,1\n", encoding="cp1251")
    result = run(f"predict utf-8.csv new.csv {COLUMNS} --encoding cp1251")
    assert result.stderr == ""
    assert result.stdout.splitlines()[-1].startswith("Тверь,")


def test_stray_quotes_stay_in_their_cells(predict, inputs):
    notes = predict(f"utf-8.csv stray-quotes.tsv {COLUMNS}")["note"]
    assert [note for note in notes if note != "ok"] == ['"quiet street', 'pipe 12"']


def test_points_that_may_separate_thousands_need_an_option(run, predict, inputs):
    message = run(f"report dot-thousands.csv {COLUMNS}", code=1).stderr
    assert all(part in message for part in ("line 2", "'1.200'", "thousands", "--decimal-comma"))
    assert predict(f"utf-8.csv dot-thousands.csv {COLUMNS} --decimal-point")["prediction"][0] == 1.2


def test_a_product_called_total_is_an_observation(run, inputs):
    assert "30 rows" in run(f"calibrate product-total.csv {COLUMNS}").stdout


def test_parquet_columns_come_out_as_they_went_in(run, inputs):
    pd.DataFrame(
        {
            "yhat": np.float32([1, 2]),
            "size": pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True),
            "amount": [Decimal("1" * 39 + ".25"), None],
            "month": pd.period_range("2025-01", periods=2, freq="M"),
            "moment": pd.date_range("2025-01-01", periods=2, freq="ns", tz="Asia/Tokyo"),
            "wait": [dt.timedelta(days=1), dt.timedelta(seconds=90)],
        }
    ).to_parquet("new.parquet")
    run(f"predict utf-8.csv new.parquet {COLUMNS} -o out.parquet")
    new = pq.read_table("new.parquet")
    assert pq.read_table("out.parquet").select(new.column_names).equals(new)
    result = pd.read_parquet("out.parquet")[new.column_names]
    pd.testing.assert_frame_equal(result, pd.read_parquet("new.parquet"))
    text = pd.read_csv(
        io.StringIO(run(f"predict utf-8.csv new.parquet {COLUMNS}").stdout), dtype=str
    )
    assert text.iloc[0, 1:3].tolist() == ["S", "1" * 39 + ".25"]
    assert pd.Timestamp(text["moment"][1]) == result["moment"][1]
    assert pd.Timedelta(text["wait"][1]) == result["wait"][1]


def test_thousands_of_probabilities_are_read(run):
    rows = [f"{y},{'0.0,' * y}1.0{',0.0' * (4999 - y)}" for y in range(100)]
    Path("cal.csv").write_text("\n".join(["y" + "".join(f",p_{k}" for k in range(5000)), *rows]))
    assert "100 rows" in run("calibrate cal.csv --observed y --probabilities p_*").stdout
