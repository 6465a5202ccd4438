"""Find the studies, and keep their tables and figures in a folder."""

import importlib
import json
import pkgutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType

import matplotlib.style
import numpy as np
import pandas as pd

import bqcp

from . import studies
from .study import Run, Tables, study_conditions

NAMES = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(studies.__path__))
STYLE = Path(__file__).with_name("paper.mplstyle")


def load(name: str) -> ModuleType:
    """The study of this name."""
    return importlib.import_module(f"{studies.__name__}.{name.replace('-', '_')}")


def title(name: str) -> str:
    return str(load(name).__doc__).splitlines()[0].rstrip(".")


@dataclass(frozen=True)
class Record:
    """How a study's tables were made."""

    tables: list[str]
    quick: bool
    seed: int
    scores: str | None
    version: str
    seconds: float
    jobs: int


@dataclass(frozen=True)
class Results:
    """One study's files: NAME.csv is its summary, and NAME.PART.* are the other parts."""

    folder: Path
    name: str

    def path(self, part: str, suffix: str) -> Path:
        return self.folder / ".".join([self.name, *([] if part == "summary" else [part]), suffix])

    def exist(self) -> bool:
        """Whether the record and all its tables are there."""
        return self.path("summary", "json").is_file() and all(
            self.path(part, "csv").is_file() for part in self.record().tables
        )

    def record(self) -> Record:
        return Record(**json.loads(self.path("summary", "json").read_text()))

    def tables(self) -> Tables:
        return {part: pd.read_csv(self.path(part, "csv")) for part in self.record().tables}

    def pictures(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.name}.*png"), key=lambda path: path.stem)

    def compute(self, quick: bool, seed: int, jobs: int, scores: Path | None) -> None:
        """Run the study. Earlier tables stay until it has succeeded."""
        study, start = load(self.name), time.perf_counter()
        rng = np.random.default_rng([seed, *self.name.encode()])
        with study_conditions():
            tables: Tables = study.compute(Run(self.name, rng, quick, jobs, scores))
        seconds = round(time.perf_counter() - start, 1)
        self.folder.mkdir(parents=True, exist_ok=True)
        for part, table in tables.items():
            table.to_csv(self.path(part, "csv"), index=False, float_format="%.7g")
        own = scores.name if scores else None
        record = Record(list(tables), quick, seed, own, bqcp.__version__, seconds, jobs)
        self.path("summary", "json").write_text(json.dumps(asdict(record)) + "\n")

    def draw(self) -> None:
        """Draw the saved tables: PNG for the page and, at full size, PDF for print."""
        quick = self.record().quick
        with matplotlib.style.context(STYLE):
            for part, figure in load(self.name).draw(self.tables()).items():
                figure.savefig(self.path(part, "png"), dpi=72 if quick else 180)
                if not quick:
                    figure.savefig(self.path(part, "pdf"), metadata={"CreationDate": None})
