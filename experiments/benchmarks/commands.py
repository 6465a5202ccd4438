"""The commands, from start to exit, beside a pandas script that only reads and writes."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.benchmarks.harness import Case, Command, Size, pick

POINTS = ["--observed", "y", "--predicted", "yhat"]
SETS = ["--observed", "label", "--probabilities", "p_*"]

READ = "import sys, pandas as pd; [pd.read_csv(path) for path in sys.argv[1:]]"
READ_AND_WRITE = """
import sys, pandas as pd
cal, new, added, out = sys.argv[1:]
read = pd.read_csv if out.endswith(".csv") else pd.read_parquet
read(cal)
table = read(new).join(pd.read_pickle(added))
(table.to_csv if out.endswith(".csv") else table.to_parquet)(out, index=False)
"""


def bqcp(*arguments: object) -> Command:
    return Command([sys.executable, "-m", "bqcp", *map(str, arguments)])


def python(script: str, *arguments: object) -> Command:
    return Command([sys.executable, "-c", script, *map(str, arguments)])


def cases(size: Size) -> Iterator[Case]:
    rows = pick(size, 1000, 1_000_000, 10_000_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if size == "small":
            yield Case("--help", "", bqcp("--help"), "import click", python("import click"))
            yield Case("plan", "", bqcp("plan"), "import SciPy", python("import scipy.special"))
            imports = python("import matplotlib.figure, sklearn.linear_model")
            yield Case("demo", "", bqcp("demo", "--out", folder), "its imports", imports)
        yield from on_tables(rows, folder)


def on_tables(rows: int, folder: Path) -> Iterator[Case]:
    rng, data = np.random.default_rng(0), f"{rows:,} rows"
    for part in ("cal", "new"):
        table = predictions(rows, rng)
        table.to_csv(folder / f"{part}.csv", index=False)
        table.to_parquet(folder / f"{part}.parquet")
    own_columns = table.shape[1]

    for feature, options, suffix in (
        ("predict, intervals", POINTS, ".csv"),
        ("predict, intervals by group", [*POINTS, "--group", "site"], ".csv"),
        ("predict, sets", SETS, ".csv"),
        ("predict, intervals", POINTS, ".parquet"),
    ):
        cal, new, out, copy = (folder / f"{name}{suffix}" for name in ("cal", "new", "out", "copy"))
        ours = bqcp("predict", cal, new, *options, "-o", out)
        ours()
        # The peer is handed the added columns ready made, so it writes the same table.
        written = pd.read_csv(out) if suffix == ".csv" else pd.read_parquet(out)
        written.iloc[:, own_columns:].to_pickle(folder / "added.pickle")
        peer = python(READ_AND_WRITE, cal, new, folder / "added.pickle", copy)
        yield Case(feature, f"{data}, {suffix}", ours, "pandas in and out", peer)

    cal, new, few = folder / "cal.csv", folder / "new.csv", folder / "few.csv"
    # NEW is streamed, so with a small CAL the memory must not grow with the rows.
    predictions(1000, rng).to_csv(few, index=False)
    for feature, ours, inputs in (
        ("predict, small CAL", bqcp("predict", few, new, *POINTS, "-o", folder / "o.csv"), [new]),
        ("calibrate", bqcp("calibrate", cal, *POINTS), [cal]),
        ("report", bqcp("report", cal, *POINTS, "-o", folder / "report.html"), [cal]),
        ("check", bqcp("check", cal, new, *POINTS, "--minimum", 0.8), [cal, new]),
    ):
        yield Case(feature, f"{data}, .csv", ours, "pandas reading", python(READ, *inputs))


def predictions(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    f, p = rng.normal(size=rows), rng.dirichlet([0.5] * 3, rows)
    codes = (p.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(max=2)
    table = pd.DataFrame(p, columns=["p_cat", "p_dog", "p_fox"]).assign(
        label=np.array(["cat", "dog", "fox"])[codes],
        site=rng.integers(min(1000, rows // 100), size=rows),
        y=f + rng.normal(size=rows),
        yhat=f,
    )
    return table.round(6)
