import io
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from bqcp.cli import main
from bqcp.cli.tables import delimited, table


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit code. It must never crash."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, input=None):
        result = CliRunner().invoke(main, shlex.split(line), input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def predict(run):
    """The table that `bqcp predict` prints."""

    def predict(arguments):
        printed = io.BytesIO(run(f"predict {arguments}").stdout_bytes)
        return pd.read_csv(printed, engine="pyarrow")  # which reads numbers to the last bit

    return predict


@pytest.fixture
def small_batches(monkeypatch):
    def shrink():
        monkeypatch.setattr(delimited, "LONGEST_ROW", 4096)
        monkeypatch.setattr(table, "BATCH_ROWS", 40)

    return shrink


@pytest.fixture
def inputs(run):
    """Small files, as various programs save them."""
    shutil.copytree(Path(__file__).parent / "inputs", ".", dirs_exist_ok=True)


@pytest.fixture
def tables(run, rng):
    """cal.csv and new.csv, with a column for every option."""
    frames = []
    for name, rows in (("cal.csv", 300), ("new.csv", 200)):
        f, p = rng.normal(size=rows), rng.dirichlet([0.6] * 3, rows)
        frame = pd.DataFrame(p, columns=["p_cat", "p_dog", "p_fox"]).assign(
            label=[rng.choice(["cat", "dog", "fox"], p=row) for row in p],
            y=f + rng.normal(size=rows),
            yhat=f,
            lo=f - 1,
            hi=f + rng.random(rows),
            w=rng.uniform(1, 2, rows),
            site=rng.integers(2, size=rows),
            lon=rng.random(rows),
            lat=rng.random(rows),
            day=pd.date_range("2025-01-01", periods=rows).astype(str),
        )
        frame.to_csv(name, index=False)
        frames.append(frame)
    return frames
