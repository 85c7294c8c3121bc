"""A store in a folder: its modes, and what outlives a power cut or NFS."""

import errno
import os
import stat
from pathlib import Path

import pytest

from firstbite.store.folder import Folder

WANTED = {"public": {0o755, 0o644}, "personal": {0o750, 0o640}, "private": {0o700, 0o600}}


def modes(store):
    return {
        prefix: {stat.S_IMODE(path.stat().st_mode) for path in (store / prefix, *(store / prefix).rglob("*"))}
        for prefix in WANTED
    }


def fill(store):
    for prefix in WANTED:
        Folder(store).write(f"{prefix}/a/b/written", b"")
        Folder(store).create(f"{prefix}/c/created", b"")


@pytest.fixture(params=[0o000, 0o022, 0o077])
def umask(request):
    before = os.umask(request.param)
    yield request.param
    os.umask(before)


def test_modes_follow_the_prefix_and_other_files_the_umask(tmp_path, umask):
    fill(store := tmp_path / "new" / "store")
    assert modes(store) == WANTED
    assert store.stat().st_mode & store.parent.stat().st_mode & 0o055 == 0o055
    Folder(tmp_path).write("page.html", b"")
    assert stat.S_IMODE((tmp_path / "page.html").stat().st_mode) == 0o666 & ~umask


def test_the_next_write_mends_the_modes_of_an_old_store(tmp_path, umask):
    for prefix in WANTED:
        (tmp_path / prefix / "a").mkdir(parents=True)
        (tmp_path / prefix / "a" / "old").touch()
    Folder(tmp_path).create("public/log/Puri/1.json", b"")
    assert modes(tmp_path) == WANTED


def test_a_store_that_a_group_shares_stays_open_to_it_and_closed_to_others(tmp_path, umask):
    tmp_path.chmod(0o2775)
    fill(tmp_path)
    assert {mode & 0o777 for mode in modes(tmp_path)["private"]} == {0o770, 0o660}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_root_writes_belongs_to_the_stores_account_and_to_its_folders_group(tmp_path):
    (tmp_path / "personal").mkdir()
    os.chown(tmp_path / "personal", 1234, 4321)
    fill(tmp_path)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.glob("personal/**")} == {(1234, 4321)}


def test_every_new_folder_is_synced_before_the_commit(tmp_path, monkeypatch):
    synced, fsync = [], os.fsync

    def record(descriptor):
        if not (tmp_path / "new/store/public/log/Puri/1.json").exists():
            synced.append(Path(f"/proc/self/fd/{descriptor}").readlink())
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    Folder(tmp_path / "new/store").create("public/log/Puri/1.json", b"")
    assert set(synced) >= {tmp_path / folder for folder in Path("new/store/public/log/Puri").parents}


@pytest.mark.parametrize("code", [errno.EEXIST, errno.EIO, errno.ESTALE])
def test_a_link_that_succeeds_and_reports_failure_counts_as_won(tmp_path, monkeypatch, code):
    link = os.link

    def as_on_nfs(source, target):
        link(source, target)
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "link", as_on_nfs)
    assert [Folder(tmp_path).create("public/1.json", b"same") for _ in range(2)] == [True, False]
