"""The public names, and what importing them costs."""

import ast
import inspect
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest

import bqcp

ROOT = Path(__file__).parent.parent


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_experiments_use_only_the_public_api():
    public = {"bqcp", *(f"bqcp.{name}" for name in [*bqcp.__all__, "plots"])}
    for path in (ROOT / "experiments").rglob("*.py"):
        names = imported(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        ours = {".".join(name.split(".")[:2]) for name in names if name.split(".")[0] == "bqcp"}
        assert ours <= public, path


def test_studies_import_each_other_relatively_so_that_they_can_be_installed():
    for path in (ROOT / "experiments").rglob("*.py"):
        if path.parent.name != "benchmarks":
            names = imported(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            assert not [name for name in names if name.split(".")[0] == "experiments"], path


def test_every_public_name_loads_and_is_in_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert all(getattr(bqcp, name).__doc__ for name in bqcp.__all__)
    assert [name for name in bqcp.__all__ if f"`{name}" not in page] == []


def test_the_api_page_has_the_true_signatures():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    calls = re.findall(r"`([\w.]+)\(([^`]*)\)`", page)
    public = [(name, text) for name, text in calls if name.split(".")[0] in bqcp.__all__]
    assert len(public) > 25

    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(one.name, one.kind, one.default) for one in parameters]

    for name, text in public:
        assert described(eval(f"lambda {text}: None")) == described(attrgetter(name)(bqcp)), name


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("", "numpy"),
        (
            "bqcp.ConformalRegressor().calibrate([0] * 9, range(9)).predict_interval([0])",
            "matplotlib arviz sklearn pandas scipy.stats",
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    script = f"import sys, bqcp\n{code}\nprint(*sorted({set(absent.split())} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
