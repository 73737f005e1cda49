import multiprocessing

from boxadjuster_client import Box, Options, Result
from boxadjuster_client.store import Record, ResultStore

CHILD = """
from boxadjuster_client.store import ResultStore
for line in lines:
    with ResultStore(path) as store:
        store.add(line)
"""


def line(number):
    result = Result(width=number, height=1, model_version="x" * 20_000, quality=1, boxes=[])
    return Record(key=f"{number:032}", image="", options=Options(), boxes=[Box(points=[])], result=result).line()


def test_processes_share_a_store_that_a_killed_writer_left(tmp_path):
    (path := tmp_path / "results.jsonl").write_text(line(1000) + line(1001)[:500])
    processes = [
        multiprocessing.get_context("spawn").Process(target=exec, args=(CHILD, {"path": path, "lines": lines}))
        for lines in ([line(n) for n in range(start, 90, 3)] for start in range(3))
    ]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    with ResultStore(path) as store:
        assert [store.get(f"{n:032}").width for n in (*range(90), 1000)] == [*range(90), 1000]
        assert store.get(f"{1001:032}") is None
