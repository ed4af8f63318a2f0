import errno
import os
import shutil
import threading
from pathlib import Path

import pytest

from spherelearn.io.atomic import (
    atomic_folder,
    atomic_path,
    check_model_destination,
    check_writable,
)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_keeps_the_old_file_and_leaves_nothing_else(tmp_path, failure):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(type(failure)), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "private", tmp_path / "link.png"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_path(link) as temporary:
        assert temporary.suffix == ".png"
        temporary.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    listener = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    listener.start()
    with atomic_path(pipe) as temporary:
        temporary.write_text("rows")
    listener.join(5)
    assert pipe.is_fifo()
    assert received == ["rows"]


def test_refusals(tmp_path):
    (tmp_path / "in.csv").touch()
    os.link(tmp_path / "in.csv", tmp_path / "same.csv")
    for output, message in [("same.csv", "also an input"), ("a/b", "no folder"), ("", "a folder")]:
        with pytest.raises(ValueError, match=message):
            check_writable(tmp_path / output, tmp_path / "in.csv")


def test_an_empty_output_folder_stays_private_and_is_never_the_current_one(tmp_path, monkeypatch):
    output = tmp_path / "out"
    output.mkdir(mode=0o700)
    monkeypatch.chdir(output)
    with pytest.raises(ValueError, match="current folder"), atomic_folder(Path()):
        pass
    monkeypatch.chdir(tmp_path)
    with atomic_folder(output) as folder:
        (folder / "a.csv").touch()
    assert sorted(tmp_path.rglob("*")) == [output, output / "a.csv"]
    assert output.stat().st_mode & 0o777 == 0o700


def test_a_model_replaces_only_a_model(tmp_path):
    shutil.copy(Path(__file__).parent / "format_1/fisher.model", tmp_path / "old")
    (tmp_path / "empty").touch()
    (tmp_path / "notes").write_text("lat,lon\n")
    for name in ["old", "empty", "new.model"]:
        check_model_destination(tmp_path / name)
    for name, message in [("notes", "not a sph"), ("a.CSV", "a table"), ("a.png", "a picture")]:
        with pytest.raises(ValueError, match=message):
            check_model_destination(tmp_path / name)
