"""The LMDB layout of deep-text-recognition-benchmark, which PARSeq, PaddleOCR and MMOCR read too."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import lmdb

_PAIRS_FOR_A_COMMIT = 2000
_FIRST_MAP_BYTES = 2**20  # Windows reserves the whole map on disk, so it starts small and grows


def _commit(database: lmdb.Environment, pairs: list[tuple[bytes, bytes]]) -> None:
    while pairs:
        try:
            with database.begin(write=True) as transaction:
                transaction.cursor().putmulti(pairs)
            pairs.clear()
        except lmdb.MapFullError:
            database.set_mapsize(2 * database.info()["map_size"])


@contextmanager
def writing_lmdb(file: BinaryIO) -> Iterator[Callable[[bytes, str], None]]:
    """Yields a function that adds an encoded image with its text. `file` gets the database's data.mdb."""
    pairs, count = list[tuple[bytes, bytes]](), 0

    def add(image: bytes, text: str) -> None:
        nonlocal count
        count += 1
        pairs.extend([(b"image-%09d" % count, image), (b"label-%09d" % count, text.encode())])
        if len(pairs) >= _PAIRS_FOR_A_COMMIT:
            _commit(database, pairs)

    with TemporaryDirectory() as folder:
        with lmdb.open(folder, _FIRST_MAP_BYTES, sync=False, lock=False) as database:
            yield add
            _commit(database, [*pairs, (b"num-samples", b"%d" % count)])
        with Path(folder, "data.mdb").open("rb") as built:
            shutil.copyfileobj(built, file)
