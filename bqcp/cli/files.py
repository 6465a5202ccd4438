"""The files that a command reads, and the copies of them that it must not leave behind."""

import hashlib
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import click

STANDARD_INPUT = Path("-")


class Input:
    """A file, a folder or a pipe that the user named. It prints as that name."""

    def __init__(self, given: Path) -> None:
        self.given, self.suffix = given, given.suffix.lower()

    def __str__(self) -> str:
        return "standard input" if self.given == STANDARD_INPUT else str(self.given)

    @property
    def is_pipe(self) -> bool:
        return self.given == STANDARD_INPUT or not (self.given.is_file() or self.given.is_dir())

    @cached_property
    def path(self) -> Path:
        """Where it can be read, as often as needed. A pipe is copied for that."""
        if not self.is_pipe:
            return self.given.absolute()
        standard, copy = self.given == STANDARD_INPUT, scratch_file()
        with (
            nullcontext(sys.stdin.buffer) if standard else self.given.open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        return copy

    @cached_property
    def parts(self) -> list[Path]:
        """The file itself, or a folder's files with part-2 before part-10."""
        if not self.path.is_dir():
            return [self.path]
        found = (path for path in self.path.rglob("*") if path.is_file())
        return sorted(
            # Spark and Dask keep their own notes under names such as _SUCCESS.
            (
                one
                for one in found
                if all(x[0] not in "._" for x in one.relative_to(self.path).parts)
            ),
            key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)),
        )

    def starts_with(self, *signatures: bytes) -> bool:
        if self.path.is_dir():
            return False
        with self.path.open("rb") as file:
            return file.read(16).startswith(signatures)

    @property
    def size(self) -> int:
        return sum(part.stat().st_size for part in self.parts)

    def digest(self) -> str:
        """The SHA-256 of its bytes."""
        digest = hashlib.sha256()
        for part in self.parts:
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


def scratch_file() -> Path:
    """A private path, which is removed when the command ends."""
    folder = tempfile.TemporaryDirectory(prefix="bqcp-")
    return Path(click.get_current_context().with_resource(folder), "table")


@contextmanager
def orderly_exit() -> Iterator[None]:
    """Inside, a request to terminate unwinds as Ctrl-C does, so drafts and copies are removed."""
    with ExitStack() as handlers:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)  # Windows has no SIGHUP
            ours = number and signal.getsignal(number) == signal.SIG_DFL  # nohup ignores SIGHUP
            if number and ours and threading.current_thread() is threading.main_thread():
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                handlers.callback(signal.signal, number, signal.SIG_DFL)
        yield
