"""The ICDAR-like formats, as people and tools really save them."""

import pytest

from boxadjuster_client import LabelError
from boxadjuster_client.formats import Region, find_label_files
from drawing import rectangle

QUAD = "0,0,60,0,60,20,0,20"
CORNERS = rectangle(0, 0, 60, 20)


@pytest.fixture
def read(tmp_path):
    def read(content, name="gt_a.txt", format=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (file,) = find_label_files(tmp_path / name, format)
        (page,) = file.pages()
        return file.format.name, page

    return read


@pytest.mark.parametrize(
    "content",
    [
        f"{QUAD},EXIT",
        f"\ufeff{QUAD},EXIT\r\n",
        f"{QUAD},EXIT\r",
        f"\n\n{QUAD},EXIT  \n \n,,,,\n",
        "0.0,0.0,60.0,-0,6e1,+20,.0,20.,EXIT",
        " 0, 0, 60, 0, 60, 20, 0, 20, EXIT",
        "0;0;60;0;60;20;0;20;EXIT",
        "0\t0\t60\t0\t60\t20\t0\t20\tEXIT",
        "0 0 60 0  60 20 0 20 EXIT",
        '"0","0","60","0","60","20","0","20","EXIT"',
    ],
)
def test_every_spelling_of_a_row_reads_the_same(read, content):
    name, page = read(content)
    assert (name, [(r.points, r.text) for r in page.regions]) == ("icdar2015", [(CORNERS, "EXIT")])


@pytest.mark.parametrize(
    ("tail", "text"),
    [
        ("$1,250", "$1,250"),
        ("1,250", "1,250"),
        ("1,000,000", "1,000,000"),
        ("2024", "2024"),
        ("007", "007"),
        ("12, JALAN 7/4,KAWASAN", "12, JALAN 7/4,KAWASAN"),
        ('"a, b"', "a, b"),
        ('"say ""hi"""', 'say "hi"'),
        (r'"say \"hi\""', 'say "hi"'),
        ('5" nail', '5" nail'),
        ('"A" or "B"', '"A" or "B"'),
        (",", ","),
        ("NaN", "NaN"),
        ("薄利汽配", "薄利汽配"),
    ],
)
def test_text_survives_whole(read, tail, text):
    name, page = read(f"{QUAD},{tail}\n")
    assert (name, page.regions[0].points, page.regions[0].text) == ("icdar2015", CORNERS, text)


@pytest.mark.parametrize(
    ("content", "name", "text", "score"),
    [
        ('0, 0, 60, 20, "EXIT"', "icdar2013", "EXIT", None),
        ('0 0 60 20 "NO EXIT"', "icdar2013", "NO EXIT", None),
        (f"{QUAD},Latin,a,b", "mlt", "a,b", None),
        (f"{QUAD},0.97", "icdar-score-text", "", 0.97),
        (f"{QUAD},0.97,25", "icdar-score-text", "25", 0.97),
        (f"{QUAD},a,b,0.97", "icdar-text-score", "a,b", 0.97),
        (
            "x: [[0 60\n 60 0]], y: [[0 0 20 20]], ornt: [u'h'], transcriptions: [u\"it's\"]",
            "totaltext-original",
            "it's",
            None,
        ),
    ],
)
def test_the_dialect_is_recognised(read, content, name, text, score):
    found, page = read(content, "res_a.txt")
    assert (found, page.regions[0].points, page.regions[0].text, page.regions[0].score) == (name, CORNERS, text, score)


@pytest.mark.parametrize(
    ("tails", "texts"),
    [
        (["A,", "B,C,", "D,,"], ["A", "B,C", "D,"]),
        (["A,,", "B,C,D", "E,,"], ["A", "B,C,D", "E"]),
        (["A,", "B", "C,"], ["A,", "B", "C,"]),
    ],
)
def test_empty_cells_that_a_spreadsheet_adds_are_no_part_of_the_text(read, tails, texts):
    assert [r.text for r in read("".join(f"{QUAD},{tail}\n" for tail in tails))[1].regions] == texts


def test_one_polygon_makes_a_set_polygons(tmp_path):
    (tmp_path / "a.txt").write_text(f"{QUAD},1862\n")
    (tmp_path / "b.txt").write_text("0,0,30,2,60,0,60,20,30,22,0,20,1,250\n0,0,9,0,9,9,0,9,#")
    a, b = (next(file.pages()) for file in find_label_files(tmp_path))
    assert [(len(r.points), r.label) for r in a.regions + b.regions] == [(4, "1862"), (6, "1,250"), (4, "###")]


@pytest.mark.parametrize(("tail", "text"), [("0.97", "0.97"), ("10,25", "10,25")])
def test_an_ambiguous_row_is_refused_until_the_format_is_named(read, tail, text):
    with pytest.raises(LabelError, match=r"gt_a\.txt, line 1: .* may be .*--from icdar2015"):
        read(f"{QUAD},{tail}")
    assert read(f"{QUAD},{tail}", format="icdar2015")[1].regions[0].text == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{QUAD},A\n\n0,0,60,0,60,20,0,EXIT\n", "line 3: expected 8 coordinates, found 7 and then 'EXIT'"),
        (f"a,b,c,d,e,f,g,h\n{QUAD}", "line 1: expected 8 coordinates, found 0"),
        (f"{QUAD},A\n{QUAD},café".encode("cp1252"), "line 2: the file is not UTF-8"),
        (f"{QUAD},A".encode("utf-16"), "line 1: the file is not UTF-8"),
        (f"{QUAD},{'x' * 2001}", "line 1: box.text: String should have at most 2000"),
    ],
)
def test_an_error_names_the_file_and_the_line(read, content, message):
    with pytest.raises(LabelError, match=f"gt_a.txt, {message}"):
        read(content)


@pytest.mark.parametrize(
    ("name", "tail", "by_a_person"),
    [("gt_a.txt", ",A", True), ("a.csv", ",A", True), ("res_a.txt", ",A", False), ("a.txt", ",0.9,A", False)],
)
def test_only_annotations_without_scores_are_a_persons(read, name, tail, by_a_person):
    page = read(QUAD + tail, name)[1]
    assert (page.image, page.by_a_person) == ("a", by_a_person)


@pytest.mark.parametrize(
    "content",
    [
        "0,5;0;60;0;60;20;0;20;EXIT;0,75",
        "0,5\t0\t60\t0\t60\t20\t0\t20\t0,75\tEXIT",
        '"0,5","0","60","0","60","20","0","20","0,75","EXIT"',
        'sep=;\n"0.5";"0";"60";"0";"60";"20";"0";"20";"EXIT";"0.75"',
        "x1,y1,x2,y2,x3,y3,x4,y4,text,score\n0.5,0,60,0,60,20,0,20,EXIT,0.75",
        "My boxes\nConf;Text;X1;X2;X3;X4;Y1;Y2;Y3;Y4\n75;EXIT;0,5;60;60;0;0;0;20;20",
    ],
)
def test_decimal_commas_quoted_scores_and_headers(read, content):
    (box,) = read(content, "a.csv")[1].regions
    assert (box.points, box.text, box.score) == ([(0.5, 0), *CORNERS[1:]], "EXIT", 0.75)


def test_a_table_is_written_back_with_its_columns(tmp_path):
    (tmp_path / "a.csv").write_text("file,x,y,width,height,mine,text\na.png,10,5,50,15,7,1,250\nb.png,1,1,9,9,8,B\n")
    (file,) = find_label_files(tmp_path)
    a, b = file.pages()
    assert (a.image, a.regions[0].points, a.regions[0].text) == ("a.png", rectangle(10, 5, 60, 20), "1,250")
    b.regions.append(Region(CORNERS, "new"))
    lines = "".join(file.format.write([a, b], file)).splitlines()
    assert lines[1:] == ['a.png,10,5,50,15,7,"1,250"', "b.png,1,1,9,9,8,B", "b.png,0,0,60,20,,new"]


def test_a_polygon_counts_however_late_it_comes(tmp_path):
    (tmp_path / "a.txt").write_text(f"{QUAD},0.9\n" * 2500)
    (tmp_path / "b.txt").write_text("0,0,30,2,60,0,60,20,30,22,0,20,0.8")
    (box,) = next(find_label_files(tmp_path)[1].pages()).regions
    assert (len(box.points), box.text, box.score) == (6, "", 0.8)


@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        (f"{QUAD},0.9,A", f"{QUAD},25", "has no confidence, but most have"),
        (f"{QUAD},A,0.9", f"{QUAD},A", "has no confidence, but most have"),
        (f"{QUAD},Latin,A", f"{QUAD},Hello, world", "names no script"),
        ("0,0,60,20,A", f"{QUAD},A", "8 coordinates or more, but most have 4"),
        (f"{QUAD},A", "0 0.5 0.5 0.2 0.1", "in fractions"),
        (f"{QUAD},A", f"{QUAD},0.9\n" * 3, "each row here has a confidence"),
    ],
)
def test_a_row_that_does_not_fit_the_others_is_named(tmp_path, usual, odd, message):
    (tmp_path / "res_a.txt").write_text(f"{usual}\n" * 5)
    (tmp_path / "res_b.txt").write_text(f"\n{odd}")
    a, b = find_label_files(tmp_path)
    assert [box.text for box in next(a.pages()).regions] == ["A"] * 5
    with pytest.raises(LabelError, match=rf"res_b\.txt, line 2: .*{message}"):
        list(b.pages())


def test_widths_and_heights_are_not_taken_for_corners(read):
    with pytest.raises(LabelError, match=r"line 2: .*x, y, width and height"):
        read("5,5,60,20,A\n200,100,60,20,B")


def test_a_few_amounts_among_many_quads_are_texts(read):
    name, page = read(f"{QUAD},A\n" * 9 + f"{QUAD},10,25\n{QUAD},10,25,30,15")
    assert (name, [box.text for box in page.regions[-2:]]) == ("icdar2015", ["10,25", "10,25,30,15"])
    with pytest.raises(LabelError, match="line 10: this may be a polygon"):
        read(f"{QUAD},A\n" * 9 + "0,0,30,0,60,5,60,20,0,20")
