"""The SHA-256 of each file as a run wrote it, by which ours are told from those that somebody wrote or changed."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from boxadjuster_client import InputError

NEW = ".new"  # ends the name of a file that could not take the place of somebody else's
State = Literal["absent", "ours", "changed", "foreign"]


class Written(NamedTuple):
    group: str
    digest: str
    proven: bool = True  # False for a file from before the ledger, of which a copy is made before it goes


def digest_of(path: Path) -> str | None:
    """None if nothing is there, and no file's digest for a folder or a broken link."""
    if not path.is_file():
        return "not a file" if os.path.lexists(path) else None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """What the last commit into `folder` left in `home`. `notes` are the caller's own."""

    def __init__(self, folder: Path, home: Path) -> None:
        self.folder, self.home = folder, home
        self._inside = os.path.join(os.path.abspath(folder), "")
        self._load()

    def _load(self) -> None:
        path = self.home / "ledger.json"
        try:
            saved = json.loads(path.read_bytes()) if path.exists() else {"files": {}, "outdated": [], "notes": {}}
            self.notes: dict[str, Any] = saved["notes"]
            self.outdated = set[str](saved["outdated"])  # somebody else's files, which missed a commit
            self.written = {name: Written(*fields) for name, fields in saved["files"].items()}
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged: delete it, and OUT will be recognised from its log") from None

    def name_of(self, path: Path) -> str:
        """Relative if it is in the folder, so that the folder may move."""
        return os.path.abspath(path).removeprefix(self._inside).replace(os.sep, "/")

    def state(self, name: str) -> State:
        if name not in self.written:
            return "foreign" if os.path.lexists(self.folder / name) else "absent"
        return self._state(name, digest_of(self.folder / name))

    def _state(self, name: str, digest: str | None) -> State:
        if digest is None:
            return "absent"
        if any(each in self.written and self.written[each].digest == digest for each in (name, name + NEW)):
            return "ours"
        return "changed" if name in self.written else "foreign"
