import io
import json
import os
import zipfile

import numpy as np
import pytest

from bqcp.storage import archive
from bqcp.storage.archive import read_archive, write_archive
from bqcp.storage.files import replacing

STATE = {"scores": np.arange(3.0), "limits": (np.inf, np.float32(0.1)), "names": ["a", None]}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "state.bqcp", "test", STATE)
    return tmp_path / "state.bqcp"


def test_state_comes_back_and_gives_the_same_bytes(path):
    first, state = path.read_bytes(), read_archive(path, "test")
    assert repr(state) == repr(STATE)
    write_archive(path, "test", state)
    assert path.read_bytes() == first


def test_no_damage_changes_the_state_silently(path):
    good, refused = path.read_bytes(), 0
    flipped = [good[:at] + bytes([good[at] ^ 0x11]) + good[at + 1 :] for at in range(len(good))]
    for damaged in flipped + [good[:length] for length in range(0, len(good), 7)]:
        path.write_bytes(damaged)
        try:
            assert repr(read_archive(path, "test")) == repr(STATE)
        except ValueError as error:
            refused += 1
            assert "damaged" in str(error)  # noqa: PT017
    assert refused > len(good) / 2


def test_a_newer_or_foreign_file_says_so(path, monkeypatch):
    with pytest.raises(ValueError, match="holds a test, not a calibration"):
        read_archive(path, "calibration")
    with monkeypatch.context() as newer:
        newer.setattr(archive, "FORMAT", 3)
        write_archive(path, "test", STATE)
    with pytest.raises(ValueError, match=r"format 3.*Upgrade bqcp"):
        read_archive(path, "test")


def test_a_pickled_array_is_never_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    header = {"format": 1, "kind": "test", "state": {"dict": {"x": {"array": "0.npy"}}}}
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("bqcp.json", json.dumps(header))
        file.writestr("0.npy", pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        read_archive(path, "test")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    old = path.read_bytes()

    def interrupted():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_bytes() for file in path.parent.iterdir()] == [old]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_replacing_keeps_permissions_and_links(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
