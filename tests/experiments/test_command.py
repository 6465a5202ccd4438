import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bqcp.cli import main as bqcp_command
from experiments import __main__ as cli
from experiments import runner
from experiments.page import verdict
from experiments.study import OWN, SNELL, Claim, Finding, Source


def test_list_names_every_study(command):
    lines = command("list").output.splitlines()
    assert [line.split()[0] for line in lines] == runner.NAMES
    assert "Risk control on the binomial" in lines[runner.NAMES.index("bq-synthetic")]


def test_an_unknown_name_is_refused(command):
    result = command("bq")
    assert result.exit_code == 2
    assert "bq-synthetic" in result.output


def test_results_depend_on_the_seed_and_not_on_the_workers(command, tmp_path):
    def tables(*options):
        command("rlcp", "--quick", "--out", tmp_path, *options)
        return (tmp_path / "rlcp.csv").read_text()

    assert tables("--jobs", 2) == tables("--jobs", 1) != tables("--jobs", 1, "--seed", 1)


def test_redrawing_judges_the_saved_tables(command, tmp_path):
    command("rlcp", "--quick", "--jobs", 1, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "rlcp.csv").assign(coverage=0.5)
    table.to_csv(tmp_path / "rlcp.csv", index=False)
    before = (tmp_path / "rlcp.png").read_bytes()
    assert command("rlcp", "--redraw", "--out", tmp_path).exit_code == 0
    assert (tmp_path / "rlcp.png").read_bytes() != before
    page = (tmp_path / "README.md").read_text()
    assert "**Does not hold:** RLCP covers" in page
    assert "50.00%" in page


def test_a_readme_of_the_users_own_is_never_replaced(command, tmp_path):
    (page := tmp_path / "README.md").write_text("My paper")
    result = command("rlcp", "--quick", "--out", tmp_path)
    assert (result.exit_code, page.read_text()) == (1, "My paper")
    assert "--out" in result.output


def test_outdated_tables_cost_only_their_own_verdict(command, tmp_path):
    command("rlcp", "--quick", "--jobs", 1, "--out", tmp_path)
    (tmp_path / "rlcp.csv").write_text("old\n1\n")
    with pytest.warns(UserWarning, match="rlcp cannot judge"):
        command("quadrature", "--quick", "--out", tmp_path)
    page = (tmp_path / "README.md").read_text()
    assert "not judged" in page
    assert "follows the Beta law" in page
    (tmp_path / "rlcp.csv").unlink()
    assert command("quadrature", "--redraw", "--out", tmp_path).exit_code == 0


def test_the_installed_command_is_the_same(command, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(bqcp_command, ["reproduce", *map(str, arguments)])

    arguments = "rlcp", "--quick", "--jobs", 1, "--seed", 3, "--out"
    assert run(*arguments, tmp_path / "a").exit_code == 0
    command(*arguments, tmp_path / "b")
    assert (tmp_path / "a/README.md").read_text() == (tmp_path / "b/README.md").read_text()
    assert "reproduce [OPTIONS] NAME..." in run("--help").output
    assert run("nothing").exit_code == 2


def test_redrawing_needs_tables(command, tmp_path):
    result = command("rlcp", "--redraw", "--out", tmp_path)
    assert result.exit_code == 1
    assert "without --redraw" in result.output


def test_missing_data_skips_only_the_studies_that_need_it(command, tmp_path, monkeypatch):
    monkeypatch.setenv("BQCP_DATA", str(tmp_path))
    result = command("airfoil", "celr-radius", "--quick", "--out", tmp_path)
    assert result.exit_code == 1
    assert "airfoil.txt is not in BQCP_DATA" in result.output
    assert (tmp_path / "celr-radius.csv").exists()
    assert not list(tmp_path.glob("airfoil*"))


@pytest.mark.parametrize(
    ("arguments", "folder"),
    [
        (["all"], "paper_figures"),
        (["all", "--quick"], "build/quick"),
        (["all", "--seed", 1], "build/results"),
        (["quadrature"], "build/results"),
    ],
)
def test_only_a_full_run_replaces_the_paper_figures(
    command, tmp_path, monkeypatch, arguments, folder
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "NAMES", ["quadrature"])
    monkeypatch.setattr(runner.Results, "draw", lambda self: None)
    command(*arguments)
    assert [path.parent for path in tmp_path.rglob("README.md")] == [tmp_path / folder]


def test_multilabel_takes_a_file_of_scores(command, tmp_path, rng):
    probabilities, file = rng.beta(0.5, 2, (600, 40)), tmp_path / "coco.npz"
    arguments = ("multilabel", "--quick", "--jobs", 1, "--scores", file, "--out", tmp_path)
    np.savez(file, sgmd=probabilities)
    assert "sgmd and labels" in command(*arguments).output
    np.savez(file, sgmd=probabilities, labels=rng.random((600, 40)) < probabilities)
    assert command(*arguments).exit_code == 0
    assert pd.read_csv(tmp_path / "multilabel.csv").mean_size.min() > 6
    assert "--scores coco.npz" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("source", "holds", "expected"),
    [
        (Source(SNELL), True, "reproduced: 2 of 2"),
        (Source(SNELL), False, "differs: 1 of 2"),
        (Source(SNELL, "reconstructed"), True, "reconstructed: 2 of 2"),
        (Source(SNELL, "on stand-in data"), False, "on stand-in data, differs: 1 of 2"),
    ],
)
@pytest.mark.parametrize("ours_holds", [True, False])
def test_only_the_papers_claims_decide_a_verdict(source, holds, ours_holds, expected):
    findings = [Claim("one", True, ""), Claim("two", holds, ""), Finding("ours", ours_holds, "")]
    assert verdict(source, findings) == f"{expected} hold"


def test_our_own_checks_reproduce_no_paper():
    assert verdict(Source(SNELL), [Finding("ours", True, "")]) == "no claim to judge"
    assert verdict(Source(OWN), [Finding("ours", True, "")]) == ""
