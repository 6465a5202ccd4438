"""Writing a file so that readers see the old one or the whole new one, never a part."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, and move it to `path` if the block succeeds.

    The temporary path has the same name, so writers that look at the extension work. A file
    that is replaced keeps its permissions, and a symbolic link keeps pointing at it.

    >>> with replacing("note.txt") as draft:
    ...     _ = draft.write_text("all or nothing")
    >>> Path("note.txt").read_text()
    'all or nothing'
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"cannot write {path}: it exists and is not a regular file")
    with tempfile.TemporaryDirectory(prefix=".bqcp-", dir=target.parent) as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())  # or a power cut could leave an empty file in its place
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
