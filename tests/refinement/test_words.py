from drawing import MARKET, ROUGH_MARKET, SIGN, draw, iou, shifted

IMAGE, BOXES = draw({"FRESH BREAD DAILY": (40, 60)})
(LINE,) = BOXES.values()


def test_the_default_holds_a_line_to_its_line(refine):
    (box,) = refine(IMAGE, [shifted(LINE, 8, 4, -8, 4)]).boxes
    assert box.text == "FRESH BREAD DAILY" and iou(box.points, LINE) > 0.8


def test_a_line_is_split_into_its_words_with_their_own_ids_and_hints(refine):
    boxes = refine(IMAGE, [{"points": LINE, "id": "w", "text": "FRESH BREAD DAILY"}], unit="word").boxes
    assert [(b.id, b.given_text, b.sources) for b in boxes] == [
        ("w", "FRESH", [0]),
        ("w-2", "BREAD", [0]),
        ("w-3", "DAILY", [0]),
    ]
    assert iou(boxes[0].points, draw({"FRESH": (40, 60)})[1]["FRESH"]) > 0.8


def test_a_persons_boxes_are_never_split_or_joined(refine):
    boxes = refine(IMAGE, [{"points": LINE, "text": "FRESH BREAD DAILY"}] * 2, unit="word", text="trusted").boxes
    assert [box.sources for box in boxes] == [[0], [1]]


def test_duplicates_become_one_box(refine):
    assert len(refine(SIGN, [MARKET, ROUGH_MARKET, MARKET]).boxes) == 3
    (box,) = refine(SIGN, [MARKET, ROUGH_MARKET, MARKET], unit="word").boxes
    assert (box.sources, box.text, box.outcome) == ([0, 1, 2], "MARKET", "joined")


def test_fragments_of_a_word_are_joined(refine):
    image, boxes = draw({"INTERNATIONALIZATION": (30, 60)})
    (word,) = boxes.values()
    half = (word[1][0] - word[0][0]) / 2
    (box,) = refine(image, [shifted(word, left=half), shifted(word, right=-half)], unit="word").boxes
    assert (box.sources, box.text) == ([0, 1], "INTERNATIONALIZATION")
    assert iou(box.points, word) > 0.8


def test_a_joined_word_does_not_keep_the_text_of_one_part(refine):
    image, boxes = draw({"MARINA": (60, 60)})
    (word,) = boxes.values()
    third = (word[1][0] - word[0][0]) * 0.42
    parts = [{"points": shifted(word, right=third - (word[1][0] - word[0][0])), "text": "MA"}]
    (box,) = refine(image, [*parts, {"points": shifted(word, left=third), "text": "RINA"}], unit="word").boxes
    assert (box.text, box.sources) == ("MARINA", [0, 1])


def test_a_given_text_is_cut_where_its_box_is(refine):
    boxes = refine(IMAGE, [{"points": LINE, "text": "FRESHBREAD DAlLY"}], unit="word", text="check").boxes
    assert [box.text for box in boxes] == ["FRESH", "BREAD", "DAlLY"]
