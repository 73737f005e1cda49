"""How long the report takes to open, and `label-studio push` and `pull` to run, for a refined OUT.

python benchmarks/review.py report OUT                 (needs Chromium; repeats OUT's images up to 100,000 boxes)
python benchmarks/review.py label-studio IMAGES OUT    (needs LABEL_STUDIO_URL and _API_KEY; deletes its own projects)
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import cycle
from pathlib import Path

from playwright.sync_api import sync_playwright

from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.jobs.label_studio.project import OURS, find_project
from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster.jobs.report import report_writer
from boxadjuster.jobs.run import Run


def report(scratch: Path, out: Path) -> None:
    path, boxes, images = scratch / "report.html", 0, cycle(list(Run.open(out).logged()))
    with Guard(scratch, scratch / ".home", False) as guard:
        with report_writer(Files(guard, "report"), path) as add:
            while boxes < 100_000:
                add(logged := next(images))
                boxes += len(logged.record.result.boxes)
        guard.commit({})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def clocks() -> tuple[float, float]:
            metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
            return time.perf_counter(), metrics["ProcessTime"]

        print(f"{boxes:,} boxes, {path.stat().st_size / 1e6:.0f} MB")
        for name, act in (
            ("open", lambda: page.goto(path.as_uri())),
            ("slide", lambda: page.fill("#keep_above", "0.7")),
        ):
            before = clocks()
            act()
            page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            wall, cpu = (now - then for now, then in zip(clocks(), before, strict=True))
            print(f"{name}: {wall:.2f} s, {cpu:.2f} s of the page's CPU")


def timed(name: str, *arguments: object) -> None:
    command, start = [sys.executable, "-m", "boxadjuster", "label-studio", *map(str, arguments)], time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name}: {time.perf_counter() - start:.1f} s, {cpu:.1f} s of our CPU, {usage.ru_maxrss / 1024:.0f} MB")


def label_studio(scratch: Path, images: Path, out: Path) -> None:
    total = len(Run.open(out).places)
    with Studio(os.environ.get("LABEL_STUDIO_URL"), os.environ.get("LABEL_STUDIO_API_KEY")) as studio:
        for count in (max(total // 10, 1), total):
            copy, title = shutil.copytree(out, scratch / str(count)), f"benchmark {uuid.uuid4().hex}"
            for name in ("push", "push again"):
                timed(f"{name}, {count} images", "push", images, copy, "--project", title, "--worst", count)
            number = find_project(studio, title)["id"]
            everything = {"selectedItems": {"all": True, "excluded": []}, "model_version": [OURS]}
            action = {"id": "predictions_to_annotations", "project": number}
            studio.call("POST", "api/dm/actions/", params=action, json=everything)
            timed(f"pull, {count} images", "pull", copy, "--project", title)
            assert sum(logged.corrected for logged in Run.open(copy).logged()) == count
            with studio.stream("DELETE", f"api/projects/{number}/"):
                pass


with tempfile.TemporaryDirectory() as folder:
    {"report": report, "label-studio": label_studio}[sys.argv[1]](Path(folder), *map(Path, sys.argv[2:]))
