"""No run replaces or deletes what it did not write, and a run that fails leaves the last good results."""

import json
import os
import random
import shutil
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from boxadjuster import InputError, ServerError, refine_dataset
from boxadjuster.jobs.log import read_log
from boxadjuster.jobs.pulled import store_corrections
from boxadjuster.jobs.run import Run
from boxadjuster_client.formats import FORMATS
from drawing import EXAMPLES, encoded
from outs import LOG, SIGNS, UNFINISHED, WORDS, Relay, away_from, contents, edit, lay_out, pages, regions, review, texts

RELEASE = Path(__file__).with_name("release")
ALL = [*WORDS["a"], *WORDS["b"], *WORDS["c"]]
WHOLE_SETS = [("rows", "coco", "instances.json"), ("coco", None, "instances.json"), ("paddleocr", None, "Label.txt")]


@pytest.fixture
def run(refiner):
    return partial(refine_dataset, refiner=refiner)


def crop_texts(out):
    listed = dict(line.split("\t") for line in (out / "crops/rec_gt.txt").read_text().splitlines())
    assert sorted(listed) == sorted(f"images/{path.name}" for path in out.glob("crops/images/*.png"))
    return list(listed.values())


def test_an_edit_stays_reaches_crops_and_other_formats_and_blocks_nothing(run, tmp_path):
    job = images, _, out = lay_out(tmp_path)
    run(*job)
    mine = edit(out / "res_a.txt", "MARKET", "Märkte")
    lay_out(tmp_path, names="d")
    summary = run(*job, unit="word", crops=True)
    assert (summary.errors, summary.edited, summary.counts["corrected"]) == ([], ["res_a.txt"], 1)
    assert (out / "res_a.txt").read_bytes() == mine and texts(out / "res_d.txt") == [*WORDS["d"]]
    assert crop_texts(out)[:2] == ["Märkte", "Station"]
    assert "res_a.txt" in run(*job, to="coco").left_over
    assert texts(out / "instances.json")[:2] == ["Märkte", "Station"] and (out / "res_a.txt").read_bytes() == mine
    assert not run(images / "b.png", *job[1:], overwrite=True).errors and (out / "res_a.txt").read_bytes() == mine
    assert not run(*job, overwrite=True).counts["corrected"] and texts(out / "res_a.txt")[0] == "MARKET"


def test_deleting_an_edited_file_has_it_made_afresh(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    edit(path := job[2] / "res_a.txt", "MARKET", "mine")
    run(*job)
    path.unlink()
    assert not run(*job).counts["corrected"] and texts(path) == [*WORDS["a"]]


@pytest.mark.parametrize(("kind", "to", "name"), WHOLE_SETS)
def test_an_edited_whole_set_stays_and_new_results_are_merged_beside_it(run, tmp_path, kind, to, name):
    run(*(job := lay_out(tmp_path, kind)), to=to)
    mine, new = edit(path := job[2] / name, "GARDEN", "mine"), job[2] / f"{name}.new"
    assert not run(*job, to=to).errors and path.read_bytes() == mine and not new.exists()
    lay_out(tmp_path, kind, "abcd")
    assert f"the new version is {name}.new" in run(*job, to=to).errors[0] and path.read_bytes() == mine
    edit(path, "North", "later")
    assert run(*job, to=to).counts["corrected"] == 2
    new.replace(path)
    summary = run(*job, to=to)
    assert (summary.errors, summary.edited) == ([], []) and not new.exists()
    assert texts(path) == ["MARKET", "Station", "mine", "Street", "BRIDGE", "later", "TOWER", "House"]


def test_a_typed_text_stays_reliable_though_its_row_says_otherwise(run, tmp_path):
    run(*(job := lay_out(tmp_path, "coco")))
    edit(path := job[2] / "instances.json", '"text_reliable": true', '"text_reliable": false')
    for old, new in (("MARKET", ["mine"]), ("Station", ["mine", "mine"])):
        edit(path, old, "mine")
        assert not run(*job, crops=True).errors and crop_texts(job[2]) == new


def test_an_image_that_a_person_took_out_of_a_whole_set_stays_out(run, tmp_path):
    run(*(job := lay_out(tmp_path, "paddleocr")))
    (path := job[2] / "Label.txt").write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    summary = run(*job, crops=True)
    assert (summary.taken_out, summary.counts["keep"], summary.errors) == (["a.png"], 4, [])
    assert "MARKET" not in crop_texts(job[2])
    path.unlink()
    assert not run(*job).taken_out and texts(path) == ALL


def test_an_edited_file_that_out_names_is_not_passed_off_for_another_format(run, tmp_path):
    images, labels, out = lay_out(tmp_path)
    run(images, labels, path := out / "train.json", to="coco")
    edit(path, "MARKET", "mine")
    assert not run(images, labels, path, to="coco").errors
    assert "train.json.new" in run(images, labels, path, to="mmocr").errors[0]
    assert json.loads((out / "train.json.new").read_text())["data_list"][0]["instances"][0]["text"] == "mine"


def test_a_renamed_label_file_leaves_no_twin(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    (job[1] / "res_a.txt").rename(job[1] / "a.txt")
    run(*job)
    assert sorted(contents(job[2])) == ["a.txt", LOG, "res_b.txt", "res_c.txt"]


def test_an_edit_made_while_a_job_runs_stays(run, refiner, tmp_path):
    run(*(job := lay_out(tmp_path)))
    path = job[2] / "res_a.txt"
    slow = Relay(refiner, lambda number: number == 3 and edit(path, "MARKET", "mine"))
    summary = run(*job, refiner=slow, keep_above=1)
    assert texts(path) == ["mine", "Station"] and summary.edited == ["res_a.txt"]


@pytest.mark.parametrize(
    ("name", "options"),
    [("gt_a.txt", {"to": "icdar2015"}), ("r.html", {"report": "r.html"}), ("crops/rec_gt.txt", {"crops": True})],
)
@pytest.mark.parametrize("earlier", ["no run", "a failed run", "a run"])
def test_somebody_elses_file_is_refused_whatever_ran_before(
    run, refiner, tmp_path, monkeypatch, name, options, earlier
):
    job = lay_out(tmp_path, "paddleocr")
    (job[2] / name).parent.mkdir(parents=True)
    monkeypatch.chdir(job[2])
    if earlier != "no run":
        with suppress(ServerError):
            run(*job, refiner=Relay(refiner, away_from(3 if earlier == "a failed run" else 9)))
    Path(name).write_text("1,1,9,1,9,9,1,9,mine\n")
    before = contents(job[2]), os.listdir()
    with pytest.raises(InputError, match=f"overwrite .*{name}, which no run"):
        run(*job, **options)
    assert (contents(job[2]), os.listdir()) == before
    assert not run(*job, **options, overwrite=True).errors and b"9,mine" not in Path(name).read_bytes()


def test_an_edited_crop_list_stays_with_the_crops_that_it_names(run, tmp_path):
    run(*(job := lay_out(tmp_path)), crops=True)
    mine = edit(job[2] / "crops/rec_gt.txt", "MARKET", "mine")
    assert not run(*job, crops=True).errors
    assert "rec_gt.txt.new" in run(*job, crops=True, unit="word").errors[0]
    assert (job[2] / "crops/rec_gt.txt").read_bytes() == mine
    assert all((job[2] / "crops" / line.split("\t")[0]).exists() for line in mine.decode().splitlines())


@pytest.mark.parametrize(("kind", "to", "name"), [*WHOLE_SETS, ("rows", None, "res_b.txt")])
@pytest.mark.parametrize("fault", ["resized", "all resized", "damaged", "typo", "one image", "service", "scaled"])
def test_a_failed_or_partial_rerun_leaves_the_results_whole(run, refiner, tmp_path, kind, to, name, fault):
    images, labels, out = lay_out(tmp_path, kind)
    run = partial(run, to=to, crops=True)
    run(images, labels, out)
    before = contents(out)
    assert name in before
    if "resized" in fault:
        for each in "abc" if "all" in fault else "b":
            SIGNS[each][0].resize((120, 65)).save(images / f"{each}.png")
    elif fault == "damaged":
        (images / "b.png").write_bytes(encoded(SIGNS["b"][0])[:900])
    elif fault == "typo":
        with (labels / ("res_b.txt" if kind == "rows" else name)).open("a") as file:
            file.write("1,2,]\n")
    elif fault == "scaled":
        for file in labels.iterdir():
            file.write_bytes(file.read_bytes().replace(b",", b"000," if kind == "rows" else b",]"))
    if fault == "service":
        with pytest.raises(ServerError):
            run(images, labels, out, refiner=Relay(refiner, away_from(3)), keep_above=1)
    else:
        summary = run(images / "b.png" if fault == "one image" else images, labels, out)
        assert bool(summary.errors) == (fault != "one image")
    assert {name: data for name, data in contents(out).items() if name != UNFINISHED} == before


@pytest.mark.parametrize(("kind", "to", "name"), WHOLE_SETS)
def test_one_image_with_labels_of_its_own_joins_the_others(run, tmp_path, kind, to, name):
    run(*(job := lay_out(tmp_path, kind)), to=to)
    summary = run(*lay_out(tmp_path / "more", kind, "d")[:2], job[2], to=to, crops=True)
    assert summary.carried == ["a.png", "b.png", "c.png"] and summary.counts["keep"] == 8
    assert {page.image: tuple(r.text for r in page.regions) for page in pages(job[2] / name)} == {
        f"{name}.png": words for name, words in WORDS.items()
    }
    assert len(list(read_log(job[2] / LOG))) == 4 and len(crop_texts(job[2])) == summary.counts["reliable"] > 2


def test_a_folder_of_the_images_keeps_its_names_when_refined_again(run, tmp_path):
    images, labels, out = lay_out(tmp_path)
    (images / "deep").mkdir()
    (images / "b.png").rename(images / "deep/b.png")
    run(images, labels, out, to="coco")
    before = contents(out)
    for part in ("deep", "deep/b.png"):
        assert run(images / part, labels, out, to="coco").counts["reused"] == 1 and contents(out) == before


def test_a_damaged_image_keeps_its_annotations_in_a_whole_set(run, tmp_path):
    images, labels, out = lay_out(tmp_path, "coco")
    (images / "b.png").write_bytes(b"junk")
    assert "copied to instances.json unrefined" in run(images, labels, out).errors[0]
    run(images / "a.png", labels, out)
    store_corrections(out, [review(out, "c.png", "mine")])
    given, written = pages(labels)[1].regions, pages(out)[1].regions
    assert [(r.points, r.raw["note"], r.reliable) for r in written] == [(r.points, r.raw["note"], False) for r in given]


@pytest.mark.parametrize("to", [None, "coco", "doctr"])
@pytest.mark.parametrize("gone", ["images/b.png", "labels/res_b.txt"])
def test_what_leaves_the_inputs_leaves_out(run, tmp_path, to, gone):
    images, labels, out = lay_out(tmp_path)
    run(images, labels, out, to=to, crops=True, unit="word")
    (tmp_path / gone).unlink()
    assert "whose labels are removed: 1 (b.png)" in str(run(images, labels, out, to=to, crops=True))
    run(images, labels, tmp_path / "fresh", to=to, crops=True)
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_misspelt_name_is_no_removal(run, tmp_path):
    run(*(job := lay_out(tmp_path, "paddleocr")))
    edit(job[1] / "Label.txt", "b.png", "bb.png")
    assert run(*job).carried == ["b.png"] and sorted(texts(job[2])) == sorted(ALL)


def test_what_is_out_of_date_is_named(run, tmp_path):
    run(*(job := lay_out(tmp_path)), to="coco", crops=True, report=job[2] / "r.html")
    assert run(*job, keep_above=0.6).left_over == ["crops", "r.html", "instances.json"]


@pytest.mark.parametrize(("kind", "to"), [("rows", None), ("rows", "coco"), ("coco", None)])
def test_an_image_is_in_one_part_of_the_split_only(run, tmp_path, kind, to):
    job = images, labels, out = lay_out(tmp_path, kind, "abcd")
    for val, seed in ((0, 0), (0.5, 0), (0.5, 1), (0.25, 2), (0, 0), (0.5, 3)):
        summary = run(*job, to=to, val=val, seed=seed, crops=True)
        assert not summary.left_over and summary.counts["val"] == 4 * val
        run(images / "b.png", labels, out, to=to, val=val, seed=seed, crops=True)
        run(images, labels, fresh := tmp_path / f"{val}-{seed}", to=to, val=val, seed=seed, crops=True)
        assert contents(out) == contents(fresh)
    held_out = [name for name, data in contents(out).items() if b"MARKET" in data and name != LOG]
    assert len(held_out) > 1 and len({name.partition("/")[0] for name in held_out}) == 1


def test_a_look_at_one_image_or_a_review_does_not_cost_an_interrupted_job_its_results(run, tmp_path):
    images, labels, out = lay_out(tmp_path, names="abcd")
    run(images, labels, out)
    with killed_at(0):
        run(images, labels, out, unit="word")
    run(images / "a.png", labels, out)
    store_corrections(out, [review(out, "a.png", "mine")])
    assert run(images, labels, out, unit="word").counts["reused"] == 3 and UNFINISHED not in contents(out)


def test_a_report_needs_no_model_run(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    assert run(*job, report=tmp_path / "r.html", crops=True, only_reliable=True).counts["reused"] == 3


def test_a_second_run_into_the_same_out_is_refused(run, refiner, tmp_path):
    def another_run(number):
        with pytest.raises(InputError, match="another run is writing"):
            run(*job, to="coco")

    job = lay_out(tmp_path)
    assert not run(*job, to="coco", refiner=Relay(refiner, another_run)).errors and texts(job[2]) == ALL


def test_a_changed_log_is_not_replaced(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    edit(job[2] / LOG, "MARKET", "mine")
    with pytest.raises(InputError, match="has been changed"):
        run(*job)
    (job[2] / LOG).unlink()
    assert not run(*job).errors


def test_no_file_is_open_while_it_is_replaced(run, tmp_path, monkeypatch):
    """Windows would refuse."""

    def replace(source, target):
        held = {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}
        replaced.append(Path(target).name)
        assert not held & {os.path.realpath(source), os.path.realpath(target)}
        os.rename(source, target)

    replaced = []
    run(*(job := lay_out(tmp_path)))
    monkeypatch.setattr(os, "replace", replace)
    run(*job, unit="word")
    assert LOG in replaced


@pytest.mark.parametrize(
    ("kind", "to", "name"), [*WHOLE_SETS, ("rows", None, "res_b.txt"), ("coco", "paddleocr", "Label.txt")]
)
def test_a_review_is_written_at_once_and_outlasts_later_runs(run, tmp_path, kind, to, name):
    run(*(job := lay_out(tmp_path, kind)), to=to, crops=True)
    out, expected = job[2], ["MARKET", "Station", "Gärten", "BRIDGE", "North"]
    summary = store_corrections(out, [review(out, "b.png", "Gärten")])
    assert (summary.errors, summary.counts["corrected"], summary.counts["keep"]) == ([], 1, 5)
    assert texts(out) == expected and "Gärten" in crop_texts(out) and "GARDEN" not in crop_texts(out)
    assert (kind, to) != ("coco", None) or [r.raw["note"] for r in regions(out)] == [
        f"mine {n}" for n in (0, 1, 2, 4, 5)
    ]
    pulled = contents(out)
    assert not run(*job, to=to, crops=True).errors and contents(out) == pulled
    edit(out / name, "Gärten", "by hand")
    run(*job, to=to)
    assert not run(*job, to=to, unit="word", overwrite=True).errors and texts(out) == expected
    run(*job, to=to, min_quality=1)
    assert texts(out) == ["Gärten"]
    SIGNS["d"][0].save(job[0] / "b.png")
    assert "a person corrected it, but the image" in run(*job, to=to).errors[0] and texts(out) == expected


def test_a_review_does_not_undo_an_edit_that_the_reviewer_has_not_seen(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    out, path = job[2], job[2] / "res_b.txt"
    store_corrections(out, [first := review(out, "b.png", "first")])
    second = review(out, "b.png", "second")
    edit(path, "first", "by hand")
    assert not store_corrections(out, [first]).errors
    assert "edited in OUT after it was pushed" in store_corrections(out, [second]).errors[0]
    assert texts(path) == ["by hand"] and [r.result.boxes[0].text for r in read_log(out / LOG)][1] == "by hand"
    assert not store_corrections(out, [second], overwrite=True).errors and texts(path) == ["second"]


@pytest.mark.parametrize("to", [name for name, kind in FORMATS.items() if kind.writable and kind.readable])
def test_a_file_saved_with_other_line_ends_makes_no_row_a_persons(run, tmp_path, to):
    job = EXAMPLES / "images/signs_1.jpg", EXAMPLES / "boxes/res_signs_1.txt", tmp_path
    counts = run(*job, to=to).counts
    name = next(iter(Run.open(tmp_path).places)).output
    edit(tmp_path / name, "\n", "\r\n")
    summary = run(*job, to=to)
    assert (summary.errors, summary.edited) == ([], [name])
    assert all(summary.counts[key] == counts[key] for key in ("keep", "reliable", "ignore"))
    assert b"corrected by a person" not in (tmp_path / LOG).read_bytes()


def test_a_review_says_when_its_crops_cannot_be_made(run, tmp_path):
    run(*(job := lay_out(tmp_path)), crops=True)
    shutil.rmtree(job[0])
    assert store_corrections(job[2], [review(job[2], "b.png", "mine")]).unseen == ["b.png"]
    assert texts(job[2] / "res_b.txt") == ["mine"] and crop_texts(job[2]) == [*WORDS["a"], *WORDS["c"]]


def test_a_review_of_another_image_is_not_stored(run, tmp_path):
    run(*(job := lay_out(tmp_path)))
    stale = review(job[2], "b.png", "mine")
    SIGNS["b"][0].convert("L").save(job[0] / "b.png")
    run(*job)
    assert "b.png has changed" in store_corrections(job[2], [stale]).errors[0] and texts(job[2]) == ALL


@pytest.mark.parametrize("to", sorted(os.listdir(RELEASE / "to")))
def test_the_first_releases_label_files_are_taken_up(run, tmp_path, to):
    out = shutil.copytree(RELEASE / "to" / to, tmp_path / "out")
    shutil.copy(RELEASE / "out" / LOG, out)
    summary = run(EXAMPLES / "images", RELEASE / "boxes", out, to=to, keep_above=0.9)
    run(EXAMPLES / "images", RELEASE / "boxes", tmp_path / "fresh", to=to, keep_above=0.9)
    fresh = {name: data.replace(b"/fresh/", b"/out/") for name, data in contents(tmp_path / "fresh").items()}
    assert (summary.errors, summary.edited) == ([], []) and contents(out) == fresh


def test_the_first_releases_out_keeps_its_edits_and_loses_no_byte(run, tmp_path):
    out = shutil.copytree(RELEASE / "out", tmp_path / "out")
    mine = edit(out / "res_signs_2.txt", "GEO", "mine")
    before = contents(out)
    run = partial(run, labels=RELEASE / "boxes", out=out, crops=True, report=out / "report.html")
    assert run(EXAMPLES / "images/signs_2.jpg").carried == ["signs_1.jpg"]
    summary = run(EXAMPLES / "images")
    assert (summary.errors, summary.edited, summary.left_over) == ([], ["res_signs_2.txt"], [])
    assert (out / "res_signs_2.txt").read_bytes() == mine and crop_texts(out)[-3:] == ["DF", "mine", "TECHNICAL"]
    assert {*before.values()} <= {path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_the_first_releases_log_does_not_vouch_for_other_files(run, tmp_path):
    out = shutil.copytree(EXAMPLES / "gt", tmp_path / "out")
    shutil.copy(RELEASE / "out" / LOG, out)
    before = contents(out)
    with pytest.raises(InputError, match=r"gt_signs_1\.txt, which no run"):
        run(EXAMPLES / "images", RELEASE / "boxes", out, to="mlt")
    assert contents(out) == before


def test_a_killed_run_of_the_first_release_is_taken_up(run, tmp_path):
    (out := tmp_path / "out").mkdir()
    shutil.copy(RELEASE / "out" / LOG, out / UNFINISHED)
    shutil.copy(RELEASE / "out/res_signs_1.txt", out)
    (out / ".res_signs_2.txt.partial").write_text("210,50,")
    assert not run(EXAMPLES / "images", RELEASE / "boxes", out).errors
    assert sorted(contents(out)) == [LOG, "res_signs_1.txt", "res_signs_2.txt"]


class Killed(BaseException):
    pass


@contextmanager
def killed_at(rename):
    """Stops the code at its nth renaming of a file, which is how every file gets into OUT."""
    renames = iter(range(rename))

    def replace(source, target):
        if next(renames, None) is None:
            raise Killed
        os.rename(source, target)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(os, "replace", replace)
        yield


@pytest.mark.parametrize("first", [True, False])
def test_a_run_killed_at_any_point_is_finished_by_the_next(run, tmp_path, first):
    images, labels, unbroken = lay_out(tmp_path, names="ab")
    run(images, labels, unbroken, crops=True)
    run(images, labels, earlier := tmp_path / "earlier", crops=True, unit="word", keep_above=1, to="icdar2015")
    for rename in range(100):
        out, finished = tmp_path / str(rename), False
        if not first:
            shutil.copytree(earlier, out)
        with killed_at(rename):
            finished = run(images, labels, out, crops=True)
        summary = run(images, labels, out, crops=True)
        assert (summary.errors, summary.edited) == ([], []) and contents(out) == contents(unbroken)
        assert sorted(os.listdir(out / ".boxadjuster")) == ["ledger.json", "lock"]
        if finished:
            break
    assert 8 < rename < 99


@pytest.mark.parametrize("seed", range(int(os.environ.get("BOXADJUSTER_TEST_SEQUENCES", 12))))
def test_no_sequence_of_runs_failures_and_edits_loses_a_persons_bytes(run, refiner, tmp_path, seed):
    chance = random.Random(seed)
    kind = ("rows", "coco", "paddleocr")[seed % 3]
    images, labels, out = lay_out(tmp_path, kind, "abcd")
    theirs, reviews, options = {}, {}, {}
    choices = {
        "to": [None, None, "coco", "labelme", "mlt", "doctr"],
        "unit": ["keep", "word"],
        "keep_above": [0.5, 1],
        "min_quality": [0, 0, 1],
        "only_reliable": [False, True],
        "val": [0, 0, 0.5],
        "crops": [False, True],
        "report": [None, out / "r.html"],
    }

    def refine(source=images, **more):
        with suppress(InputError):
            return run(source, labels, out, **options, **more)

    def change_an_option():
        name = chance.choice([*choices])
        options[name] = chance.choice(choices[name])
        refine()

    def refine_one_image():
        refine(images / f"{chance.choice('abcd')}.png")

    def lose_the_service():
        before, half_committed = contents(out), (out / ".boxadjuster/commit.json").exists()
        try:
            refine(refiner=Relay(refiner, away_from(2), f"version {chance.random()}"))
        except ServerError:
            assert LOG not in before or half_committed or {**contents(out), UNFINISHED: 0} == {**before, UNFINISHED: 0}

    def be_killed():
        with killed_at(chance.randrange(8)):
            change_an_option()

    def spoil_an_input():
        path = chance.choice(sorted([*images.iterdir(), *labels.iterdir()]))
        sound = path.read_bytes()
        chance.choice([path.unlink, partial(path.write_bytes, b"]" + sound)])()
        refine()
        path.write_bytes(sound)

    def write_by_hand():
        names = [name for name in sorted(contents(out)) if not name.startswith("boxadjuster-")]
        path = out / chance.choice([*names * 3, "res_a.txt", "gt_b.txt", "crops/labels.json", "instances.json.new"])
        path.parent.mkdir(parents=True, exist_ok=True)
        data, mark = path.read_bytes() if path.exists() else b"", b"mine%d" % chance.randrange(10**6)
        word = chance.choice(
            [word.encode() for pair in WORDS.values() for word in pair if word.encode() in data] or [0]
        )
        theirs[path] = data.replace(word, mark) if word and chance.random() < 0.8 else data + mark
        path.write_bytes(theirs[path])

    def pull_a_review():
        image, text = f"{chance.choice('abcd')}.png", f"seen{chance.randrange(10**6)}"
        with suppress(InputError, StopIteration):
            errors = store_corrections(out, [review(out, image, text)]).errors
            reviews.update({} if any("not stored" in error for error in errors) else {image: text})

    steps = [refine, refine_one_image, lose_the_service, be_killed, spoil_an_input, pull_a_review]
    for step in chance.choices(steps + 3 * [change_an_option, write_by_hand], k=20):
        step()
        assert {path: path.read_bytes() for path in theirs} == theirs
        assert all(text.encode() in (out / "boxadjuster-corrections.jsonl").read_bytes() for text in reviews.values())
        boxes = [box for record in (read_log(out / LOG) if (out / LOG).exists() else ()) for box in record.result.boxes]
        assert all(box.text[:4] in {"mine", "seen"} for box in boxes if box.reason == "corrected by a person")
        for name, data in contents(out).items():
            assert not name.endswith(".json") or out / name in theirs or json.loads(data) is not None

    # Whatever has happened, --overwrite gives what a new OUT would, and the reviews.
    options.update(to="coco", val=0, min_quality=0, keep_above=0.5, only_reliable=False)
    assert not run(images, labels, out, **options, overwrite=True).errors
    expected = [[reviews[f"{name}.png"]] if f"{name}.png" in reviews else [*WORDS[name]] for name in "abcd"]
    assert [[region.text for region in page.regions] for page in pages(out / "instances.json")] == expected
