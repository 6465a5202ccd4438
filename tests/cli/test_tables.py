import csv
import io
import weakref
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from bqcp.cli.tables import delimited

COLUMNS = "--observed y --predicted yhat"
# The errors are 1 to 19, so the threshold is 18.
CAL = "id,y,yhat\n" + "".join(f"{i:03},{100 + i}.5,100.5\n" for i in range(1, 20))
TOTALS = "2099.5,1909.5\n"
SUBTOTALLED = CAL.replace("004", "Nord,307.5,301.5\n004") + "Süd,1792,1608\n"


@pytest.fixture(autouse=True)
def files(run):
    write("cal.csv", CAL)
    write("new.csv", "yhat\n0\n")


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


def cells(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CAL.replace(",", ";"), ""),
        (CAL.replace(",", "\t"), ""),
        (CAL.replace(",", ", "), ""),
        ("\ufeff" + CAL.replace("\n", "\r\n"), ""),
        (CAL.replace("\n", "\r\n", 7), ""),
        (CAL.replace("\n01", "\r\n01"), ""),
        (CAL.upper(), ""),
        ("\n" + CAL.replace("005", "\n,,\n  \n005") + ",,\n\n", ""),
        ("y against yhat, by week\n\n" + CAL, ""),
        ("Results,,\n,,\n" + CAL, ""),
        ("sep=;\n" + CAL.replace(",", ";"), ""),
        (CAL.replace("\n", "\r\n").replace("001", '"two\nlines"'), ""),
        (CAL.replace(",", ";").replace(".", ","), "--decimal-comma"),
        (CAL.replace(",", ";").replace(".", ","), ""),
        (CAL.replace(",", ";"), "--decimal-comma"),
        (CAL.replace(",", ";").replace(";1", ";1.1").replace(".5", ",5"), ""),
        (CAL.replace(",1", ",1 1"), ""),
        (CAL.replace("118.5", "\uff11\uff11\uff18\uff0e\uff15"), ""),
        (CAL.replace(",", "\t").replace("\t1", "\t1,1"), ""),
        (CAL.replace(".5\n", ".5,\n"), ""),
        (CAL.replace("yhat", "yhat,"), ""),
        (CAL.replace("id,", "").replace("\n0", "\nrow"), ""),
        (SUBTOTALLED, "--totals drop"),
        (SUBTOTALLED + "All," + TOTALS, "--totals drop"),
        ("y;yhat\n" + "".join(f"{i},5;0,5\n" for i in range(1, 20)), "--decimal-comma"),
        (CAL + "Total," + TOTALS, "--totals drop"),
        (CAL.replace(",", ":"), "--delimiter :"),
    ],
)
def test_tables_as_people_save_them_give_the_clean_result(predict, text, options):
    write("cal.csv", text)
    result = predict(f"cal.csv new.csv {COLUMNS} {options}")
    assert result[["lower", "upper", "n_eff"]].values.tolist() == [[-18, 18, 20]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\tyhat\n1,250\t950\n", ["line 2", "'1,250'", "--decimal-point for 1250"]),
        ("y,yhat\n950,950\n2.400,900\n", ["line 3", "'2.400'", "--decimal-point for 2.4"]),
        ("y;yhat\n1,5;0.25\n1.035;2\n", ["line 3", "'1.035'", "--decimal-comma"]),
        (CAL + "Σ," + TOTALS, ["line 21", "--totals drop"]),
        (SUBTOTALLED, ["line 5", "--totals drop"]),
        (CAL.replace("001", "All," + TOTALS + "001"), ["line 2", "--totals drop"]),
        ("Title\n\n" + CAL.replace("003,103.5", "\n003,"), ["line 7, column 'y'", "empty"]),
        (CAL.replace("001", '"a\nb"').replace("103.5", "n/a"), ["line 5, column 'y'", "'n/a'"]),
        (CAL.replace("103.5", "inf"), ["line 4, column 'y'", "'inf'"]),
        (CAL.replace("103.5", "103,5"), ["line 4", "4 cell(s)", "quotes"]),
        (CAL.replace("003,", ""), ["line 4", "2 cell(s)"]),
        (CAL.replace("003", '"003'), ["line 4", "quote"]),
        (CAL.replace("003", '"003').replace("007", '007"'), ["line 4", "quote"]),
        (CAL.replace("yhat", "guess"), ["no column 'yhat'", "'id', 'y', 'guess'"]),
        (CAL.replace("id", "y"), ["2 columns called 'y'"]),
        ("id,y,yhat\n", ["no rows"]),
        ("", ["empty"]),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(run, text, expected):
    write("cal.csv", text)
    message = run(f"predict cal.csv new.csv {COLUMNS} -o out.csv", code=1).stderr
    assert all(part in message for part in ["cal.csv", *expected]), message
    assert len(message.splitlines()) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["cal.csv", "new.csv"]


def test_a_totals_row_can_be_kept_and_is_dropped_only_where_it_is(predict):
    write("cal.csv", CAL + "Total," + TOTALS)
    write("new.csv", "yhat\n1\n2\n3\n")
    assert predict(f"cal.csv new.csv {COLUMNS} --totals keep")["n_eff"].tolist() == [21] * 3
    assert predict(f"cal.csv new.csv {COLUMNS} --totals drop")["n_eff"].tolist() == [20] * 3
    write("new.csv", "id,yhat\na,1\nb,2\nc,3\nd,4\nall,10\n")
    result = predict(f"cal.csv new.csv {COLUMNS} --totals drop")
    assert result[["id", "upper"]].values.tolist() == [["a", 19], ["b", 20], ["c", 21], ["d", 22]]


def test_zeros_and_ones_are_no_subtotals(predict):
    write("new.csv", "yhat\n" + "1\n0\n1\n" * 20)
    assert len(predict(f"cal.csv new.csv {COLUMNS}")) == 60


def test_a_missing_value_in_a_single_column_is_no_blank_row(run):
    pd.DataFrame({"yhat": [1, None, 2]}).to_csv("new.csv", index=False)
    assert "line 3" in run(f"predict cal.csv new.csv {COLUMNS}", code=1).stderr


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_the_cells_of_new_come_out_as_they_went_in(run, name, delimiter):
    header = ["", "id", "id", "=A1", 'x"; DROP TABLE t; --', "YHAT", "Lower", "bqcp_lower"]
    rows = [
        ["007", "", "NA", "=1+1", "a;b,c\td", "1.50", " x ", "1e3"],
        ["#1", "null", "'q'", "<b>$", 'line\r\n"two"', "+2", "2025-1-2", "TRUE"],
    ]
    with open("new.csv", "w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])
    run(f"predict cal.csv new.csv {COLUMNS} -o {name}")
    written = cells(Path(name).read_bytes().decode(), delimiter)
    assert [row[:8] for row in written] == [header, *rows]
    assert written[0][8:11] == ["prediction", "bqcp_bqcp_lower", "upper"]
    assert [row[9:11] for row in written[1:]] == [["-16.5", "19.5"], ["-16.0", "20.0"]]


def test_many_rows_keep_their_order(run):
    pd.DataFrame({"yhat": range(300_000, 0, -1)}).to_csv("new.csv", index=False)
    run(f"predict cal.csv new.csv {COLUMNS} -o out.parquet")
    result = pd.read_parquet("out.parquet", columns=["yhat", "upper"]).astype(float)
    assert result["yhat"].is_monotonic_decreasing
    assert (result["upper"] == result["yhat"] + 18).all()


def test_parquet_keeps_names_and_types(run):
    pd.read_csv("cal.csv").to_parquet("cal.parquet")
    new = pd.DataFrame({"id": ["007", None], 'a"b': [[1], [2, 3]], "yhat": [0, 2], "ok": True})
    new.index = pd.date_range("2025-01-01", periods=2, tz="Europe/Paris", name="it's")
    new.to_parquet("new.parquet")
    run(f"predict cal.parquet new.parquet {COLUMNS} -o out.parquet")
    result = pd.read_parquet("out.parquet")
    result.index = result.index.as_unit(new.index.unit)
    pd.testing.assert_frame_equal(result.iloc[:, :4], pd.read_parquet("new.parquet"))
    assert result["upper"].tolist() == [18, 20]

    new.assign(ID=1).to_parquet("new.parquet", index=False)
    assert cells(run(f"predict cal.csv new.parquet {COLUMNS}").stdout)[0][:5] == [*new, "ID"]
    write("new.csv", "id,id,yhat\n1,2,3\n")
    assert "'id_'" in run(f"predict cal.csv new.csv {COLUMNS} -o out.parquet").stderr

    new.assign(yhat=[1, None]).to_parquet("new.parquet")
    assert "row 2, column 'yhat'" in run(f"predict cal.csv new.parquet {COLUMNS}", code=1).stderr
    write("new.parquet", CAL)
    assert (
        "new.parquet cannot be read" in run(f"predict cal.csv new.parquet {COLUMNS}", code=1).stderr
    )


@pytest.mark.parametrize("name", ["n[e]w.csv", "*.csv", "yhat=5/new.csv", "it's.csv", "~/a.csv"])
def test_a_path_is_only_a_path(run, name):
    Path(name).parent.mkdir(exist_ok=True)
    write(name, "yhat\n1\n")
    run(f'predict cal.csv "{name}" {COLUMNS} -o "{name}.csv"')
    assert [row[:3] for row in cells(Path(f"{name}.csv").read_text())[1:]] == [
        ["1", "1.0", "-17.0"]
    ]


def test_labels_that_bqcp_writes_are_no_formulas(run):
    labels = ["=1+1", "@x", "-a", "-1", '<b>"$x$"']
    frame = pd.DataFrame({f"p_{one}": [0.6 if one == y else 0.1 for y in labels] for one in labels})
    frame.to_csv("new.csv", index=False)
    pd.concat([frame.assign(y=labels)] * 4).to_csv("cal.csv", index=False)
    command = "predict cal.csv new.csv --observed y --probabilities p_*"
    written = cells(run(command).stdout)[1:]
    assert [row[5] for row in written] == ["'=1+1", "'@x", "'-a", "-1", '<b>"$x$"']
    assert [row[6] for row in written][::4] == ['["=1+1"]', r'["<b>\"$x$\""]']
    run(f"{command} -o out.parquet")
    result = pd.read_parquet("out.parquet")
    assert result["prediction"].tolist() == [label for [label] in result["set"]] == labels


def test_groups_that_look_alike_get_a_warning(run):
    write("cal.csv", "g,y,yhat\n" + "North,1,0\n" * 20 + "north,2,0\n")
    assert "'North' and 'north' look alike" in run(f"calibrate cal.csv {COLUMNS} --group g").stderr


def test_an_input_is_never_overwritten(run):
    Path("link.csv").hardlink_to("new.csv")
    for output in ("cal.csv", "./new.csv", "link.csv"):
        assert "is an input" in run(f"predict cal.csv new.csv {COLUMNS} -o {output}", code=2).stderr
    run(f"calibrate cal.csv {COLUMNS} -o new.csv", code=2)
    assert (Path("cal.csv").read_text(), Path("new.csv").read_text()) == (CAL, "yhat\n0\n")


def test_check_reads_what_predict_made_of_decimal_commas(run):
    write("cal.csv", CAL.replace(",", ";").replace(".", ","))
    write("new.csv", "y;yhat\n" + "1,5;0,25\n" * 99 + "18,5;0,25\n")
    run(f"predict cal.csv new.csv {COLUMNS} --decimal-comma -o out.csv")
    assert "99 of 100" in run("check out.csv --observed y --decimal-comma").stdout


def test_dates_ask_for_a_half_life_with_a_unit(run):
    write("cal.csv", "y,yhat,day\n1,2,2020-01-01\n")
    result = run(f"report cal.csv {COLUMNS} --half-life 30 --time day", code=1)
    assert "such as 30days" in result.stderr


def test_another_delimiter_inside_quotes_does_no_harm(run):
    write("cal.csv", CAL.replace("001", '"a;"') + f"{'x' * 1000},1,0\n" * 2100)
    assert "2,119" in run(f"report cal.csv {COLUMNS}").stdout


@pytest.mark.parametrize("name", ["n[e]w", "*", "ne?", "yhat=5/new", "it's", "~/a", "{new,a}"])
def test_a_parquet_path_names_one_file(predict, name):
    path = Path(f"{name}.parquet")
    path.parent.mkdir(exist_ok=True)
    for decoy in ("new.parquet", "a.parquet"):
        pd.DataFrame({"yhat": [9]}).to_parquet(decoy)
    path.write_bytes(pd.DataFrame({"yhat": [1]}).to_parquet())
    assert predict(f'cal.csv "{path}" {COLUMNS}')["prediction"].tolist() == [1]


@pytest.mark.parametrize("rows", ["1,2\n", "1,2\n3\n"])
def test_no_python_code_is_left_with_arrows_threads(rows, tmp_path, monkeypatch):
    """A thread that dropped some while Python was exiting would abort the command."""
    handlers, real = [], weakref.ref

    def noted(handler, *callback):
        handlers.append(real(handler))
        return real(handler, *callback)

    monkeypatch.setattr(delimited, "weakref", SimpleNamespace(ref=noted))
    (path := tmp_path / "table.csv").write_text("y,yhat\n" + rows)
    table = delimited.Delimited(path, path, ["y"], ",")
    for read in [list, next] * 200:
        with suppress(ValueError):
            read(table.blocks([0]))
        assert handlers[-1]() is None
