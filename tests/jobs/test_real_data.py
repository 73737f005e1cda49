"""Other people's files, with no flag beyond the paths."""

import pytest

from boxadjuster.jobs.job import Job
from boxadjuster_client import InputError, Options
from boxadjuster_client.formats import find_label_files

REFUSED = {
    "train_icdar2015_label.txt": "no label names an image",
    "ppocr_label_empty.txt": "holds no boxes",
    "ppocr_label_no_anno.txt": "holds no boxes",
}


def texts(labels):
    return [[region.label for region in page.regions] for file in find_label_files(labels) for page in file.pages()]


def test_every_sample_file_refines_or_is_refused_with_the_true_cause(data, refiner, tmp_path):
    paths = sorted(path for path in (data / "formats").rglob("*") if path.suffix in {".json", ".txt"})
    assert len(paths) > 25
    for number, path in enumerate(paths):
        job = Job(path.parent, path, out := tmp_path / str(number), Options())
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                job.run(refiner)
            continue
        summary = job.run(refiner)
        if path.name == "data_obb.json":  # butterflies of two classes
            assert "--classes" in summary.errors[0]
            continue
        assert not summary.errors
        assert find_label_files(out)[0].format is job.files[0].format
        if summary.counts["trusted"]:
            assert texts(out) == texts(path)


@pytest.mark.parametrize(
    ("name", "format"),
    [("icdar2015/dev", "icdar2015"), ("sroie", "icdar2015"), ("mtwi", "icdar2015"), ("totaltext", "totaltext")],
)
def test_every_ground_truth_folder_refines_and_keeps_its_text(data, refiner, tmp_path, name, format):
    summary = Job(data / name / "images", data / name / "gt", tmp_path, Options()).run(refiner)
    assert (summary.errors, summary.without_image, summary.without_labels, summary.read_as) == ([], [], [], {format})
    assert texts(tmp_path) == texts(data / name / "gt")
    assert ("another recognizer is needed" in "".join(summary.lines())) == (name == "mtwi")
