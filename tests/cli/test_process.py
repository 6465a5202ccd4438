"""What only a process of its own can show."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

BQCP = [sys.executable, "-m", "bqcp"]
POINTS = ["--observed", "y", "--predicted", "yhat"]


def test_a_report_prints_any_letter_to_a_narrow_code_page(tables):
    tables[0].assign(site="Łódź").to_csv("cal.csv", index=False)
    command = [*BQCP, "report", "cal.csv", *POINTS, "--group", "site"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, env=narrow, capture_output=True, check=True)
    assert "Łódź" in result.stdout.decode()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_termination_leaves_no_copy_of_the_table(tables):
    (scratch := Path("scratch").absolute()).mkdir()
    Path("new.csv").write_text("yhat\n" + "1\n" * 50_000, encoding="utf-16")
    command = [*BQCP, "predict", "cal.csv", "new.csv", *POINTS]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()  # the pipe is too small for the rest, so the command waits
        assert list(scratch.iterdir())
        process.terminate()
        process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert list(scratch.iterdir()) == []
