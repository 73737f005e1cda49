"""Writes a run's files all together, and never over a file that somebody else wrote or changed.

New files wait in a staging folder. A commit first saves what it is about to do, so that the next run can finish a
commit that was killed.
"""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self, TextIO

from filelock import FileLock, Timeout

from boxadjuster.datasets.ledger import NEW, Ledger, Written, digest_of
from boxadjuster_client import InputError
from boxadjuster_client.files import replacing, staged


class Guard(Ledger):
    """While it is open, no other run can open the folder. Nothing that is there changes before `commit`."""

    def __init__(self, folder: Path, home: Path, overwrite: bool) -> None:
        super().__init__(folder, home)
        self.overwrite = overwrite
        self.touched: set[str] = set()  # written or kept by this run
        self.kept: set[str] = set()  # somebody else's, and left as they are
        self._pending: dict[str, tuple[str, Written]] = {}
        self._unwanted: set[str] = set()
        self._numbers, self._lock = count(), FileLock(home / "lock", timeout=0)
        self._staging, self._plan, self._early = home / "staged", home / "commit.json", home / "early.jsonl"

    def __enter__(self) -> Self:
        self._made_folder = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing to {self.folder}: wait for it, or choose another --out") from None
        try:
            self._finish_commit()
            self._load()
            for line in self._early.read_bytes().splitlines() if self._early.exists() else ():
                with suppress(ValueError):  # cut off by a kill, so its file was not written
                    name, *fields = json.loads(line)
                    self.written[name] = Written(*fields)
            shutil.rmtree(self._staging, ignore_errors=True)
            self._staging.mkdir()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        if not self._plan.exists():
            shutil.rmtree(self._staging, ignore_errors=True)
        if os.listdir(self.home) == ["lock"]:  # a refused run leaves no trace
            shutil.rmtree(self.home, ignore_errors=True)
        self._lock.release()
        if self._made_folder:
            with suppress(OSError):
                self.folder.rmdir()

    def refuse_foreign(self, name: str) -> None:
        if not self.overwrite and name not in self.written and self.state(name) == "foreign":
            raise InputError(
                f"this would overwrite {self.folder / name}, which no run into this OUT wrote:"
                " choose another place, or give --overwrite"
            )

    def adopt(self, name: str, group: str, changed: bool = False) -> None:
        """Takes a file for one that was written before there was a ledger."""
        if name not in self.written and (digest := digest_of(self.folder / name)):
            self.written[name] = Written(group, "" if changed else digest, proven=False)

    def claim(self, name: str, group: str, digest: str) -> None:
        """For a file that was read when it had this digest, and whose content goes into its next version."""
        self.written[name] = Written(group, digest)

    def names(self, group: str) -> list[str]:
        return [name for name, written in self.written.items() if written.group == group]

    def keep(self, name: str) -> bool:
        there = name in self.written and os.path.lexists(self.folder / name)
        if there:
            self.touched.add(name)
        return there

    def remove(self, name: str) -> None:
        """At the commit, if it is ours."""
        self._pending.pop(name, None)
        self._unwanted.add(name)

    def leave(self, name: str) -> None:
        """Takes back what this run wrote for `name`, since somebody's own version says the same."""
        self._pending.pop(name, None)
        self.outdated.discard(name)
        self.kept.add(name)
        self.remove(name + NEW)

    def waiting(self, name: str) -> tuple[Path, str]:
        """Where a file of this run can be read before the commit, and its digest."""
        number, written = self._pending[name]
        return self._staging / number, written.digest

    @contextmanager
    def stage(self, name: str, group: str, digest: str | None = None) -> Iterator[Path]:
        path = self._staging / str(next(self._numbers))
        try:
            yield path
        except OSError as error:
            if not error.filename or os.fspath(error.filename) == str(path):
                error.filename = str(self.folder / name)
            raise
        self._pending[name] = path.name, Written(group, digest or digest_of(path) or "")
        self.touched.add(name)

    def publish(self, name: str) -> None:
        """Puts a staged file in its place before the commit, if the place is free."""
        if name in self._pending and not os.path.lexists(self.folder / name):
            number, written = self._pending.pop(name)
            with self._early.open("a") as early:
                early.write("\n" + json.dumps([name, *written]))
            self.written[name] = written
            _move(self._staging / number, self.folder / name)

    def commit(self, notes: dict[str, Any]) -> list[str]:
        """Returns the files that could not be brought up to date, because they are somebody else's."""
        steps: list[tuple[str | None, str, str | None]] = []  # a staged file or none, its place, and what is there

        def replace(name: str, number: str | None, new: Written | None) -> bool:
            digest, old = digest_of(self.folder / name), self.written.get(name)
            if self._state(name, digest) in {"changed", "foreign"} and (not self.overwrite or digest == "not a file"):
                self.kept.add(name)
                return bool(new and new.digest in (digest, old and old.digest))
            if digest != (new and new.digest):
                if digest and old and not old.proven:
                    self._copy_aside(name)
                steps.append((number, name, digest))
            self.written.pop(name, None)
            self.written |= {name: new} if new else {}
            return True

        blocked = []
        for name, (number, new) in self._pending.items():
            if not replace(name, number, new):
                blocked.append(name)
                replace(name + NEW, number, new)
                self._unwanted.discard(name + NEW)
            elif name + NEW in self.written:
                self._unwanted.add(name + NEW)
        for name in sorted(self._unwanted & self.written.keys()):
            replace(name, None, None)
        outdated = sorted((self.outdated - self._pending.keys()).union(blocked))
        with replacing(self._staging / "ledger") as file:
            files = dict(sorted(self.written.items()))
            file.write(json.dumps({"format": 1, "files": files, "outdated": outdated, "notes": notes}))
        with replacing(self._staging / "plan") as file:
            file.write(json.dumps(steps))
        (self._staging / "plan").replace(self._plan)
        self._finish_commit()
        return blocked

    def _copy_aside(self, name: str) -> None:
        copy = self.home / "earlier" / Path(name).relative_to(Path(name).anchor)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.folder / name, copy)

    def _finish_commit(self) -> None:
        if not self._plan.exists():
            return
        ledger, missed = self._staging / "ledger", []
        for number, name, expected in json.loads(self._plan.read_bytes()):
            if number and not (self._staging / number).exists():
                continue
            if digest_of(path := self.folder / name) != expected:  # somebody has changed it since
                missed += [name] if number else []
            elif number:
                _move(self._staging / number, path)
            else:
                path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()
        if ledger.exists():
            if missed:
                saved = json.loads(ledger.read_bytes())
                with replacing(ledger) as file:
                    json.dump(saved | {"outdated": saved["outdated"] + missed}, file)
            ledger.replace(self.home / "ledger.json")
        self._early.unlink(missing_ok=True)
        self._plan.unlink()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise OSError(error.errno, error.strerror, str(target)) from None
        with staged(target) as partial:  # it is on another disk
            shutil.copyfile(source, partial)


@dataclass(frozen=True)
class Files:
    """How one writer, such as the report's, makes its files. Each `path` is the final one."""

    guard: Guard
    group: str

    def staged(self, path: Path) -> AbstractContextManager[Path]:
        """Another path, at which to make the file."""
        return self.guard.stage(self.guard.name_of(path), self.group)

    @contextmanager
    def binary(self, path: Path) -> Iterator[BinaryIO]:
        with self.staged(path) as waiting, waiting.open("wb") as file:
            yield file

    @contextmanager
    def text(self, path: Path) -> Iterator[TextIO]:
        """A lone surrogate is written as JSON spells it."""
        with (
            self.staged(path) as waiting,
            waiting.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            yield file

    def write(self, path: Path, data: bytes) -> None:
        with self.guard.stage(self.guard.name_of(path), self.group, hashlib.sha256(data).hexdigest()) as waiting:
            waiting.write_bytes(data)

    def keep(self, path: Path) -> bool:
        """Whether an earlier run's file is there. If so, it stays."""
        name = self.guard.name_of(path)
        return (not self.guard.overwrite or self.guard.state(name) == "ours") and self.guard.keep(name)

    def remove_the_rest(self) -> None:
        """The group's earlier files that this run did not want, unless a list that somebody edited may name them."""
        guard, names = self.guard, self.guard.names(self.group)
        rest = [name for name in names if name not in guard.touched]
        if rest and (guard.overwrite or all(guard.state(name) != "changed" for name in guard.touched & {*names})):
            for name in rest:
                guard.remove(name)
