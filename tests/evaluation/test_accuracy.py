import json

from boxadjuster.evaluation.accuracy import figures, match, tally
from boxadjuster_client.formats import Region
from drawing import MARKET, ROUGH_MARKET, STATION, rectangle, row
from servers import cli


def test_matching_follows_icdar_2015():
    truth = [
        Region(rectangle(0, 0, 100, 20)),
        Region(rectangle(0, 50, 100, 70)),
        Region(rectangle(200, 0, 400, 99), ignore=True),
    ]
    found = [
        Region(rectangle(0, 0, 90, 20)),
        Region(rectangle(0, 0, 100, 20)),  # a second box on the same word is false
        Region(rectangle(0, 50, 50, 70)),  # an IoU of just one half is too little
        Region(rectangle(210, 10, 250, 30)),  # on ###, so not counted
        Region(rectangle(0, 50, 100, 70), ignore=True),
    ]
    assert match(truth, found) == ([(0, 0)], 3)


def test_the_command_scores_before_and_after(folders):
    images, before, _ = folders
    for name, rows in {"gt": row(MARKET, "Market") + row(STATION, "Station"), "after": row(MARKET, "MARKET")}.items():
        (images.parent / name).mkdir()
        (images.parent / name / "gt_a.txt").write_text(rows)
    (before / "res_a.txt").write_text(row(ROUGH_MARKET, "ARKET") + row(rectangle(0, 150, 50, 190), "x"))
    scores = json.loads(cli("evaluate", images, images.parent / "gt", before, images.parent / "after", "--json").stdout)
    assert list(scores["before"].values())[:5] == [0, 50, 50, 50, 0]
    assert list(scores["after"].values())[:7] == [0, 100, 50, 66.7, 66.7, 100, 100]  # MARKET is not exactly Market


def test_reliable_text_is_scored_to_the_character():
    truth = [Region(MARKET, "garçon"), Region(STATION, "£5")]
    found = [Region(MARKET, "garc\u0327on", reliable=True), Region(STATION, "E5", reliable=True)]
    scores = figures(tally(truth, found, ["", ""], [False, False]))
    assert (scores["exact F"], scores["reliable and right"], scores["wrong of reliable"]) == (50, 50, 50)
