from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from boxadjuster_client import shapes


def polygons(side, most):
    """On a small grid many edges touch, overlap or stand upright."""
    return st.lists(st.tuples(st.integers(0, side), st.integers(0, side)), max_size=most)


def any_two_edges_cross(points):
    def apart(edge, ends):
        first, second = (shapes.signed_area([*edge, end]) for end in ends)
        return first * second < 0

    edges = zip(points, points[1:] + points[:1], strict=True)
    return any(apart(a, b) and apart(b, a) for a, b in combinations(edges, 2))


@settings(max_examples=400)
@given(polygons(3, 8) | polygons(30, 7))
def test_the_sweep_agrees_with_trying_every_pair_of_edges(points):
    assert shapes.crosses_itself(points) == any_two_edges_cross(points)


@given(polygons(30, 25).filter(bool))
def test_an_untangled_polygon_does_not_cross_itself_and_covers_as_much(points):
    untangled = shapes.untangled(points)
    assert not any_two_edges_cross(untangled)
    assert shapes.hull(untangled) == shapes.hull(points)
    assert untangled == points or any_two_edges_cross(points)


def test_the_sweeps_work_on_a_comb_is_far_from_quadratic(monkeypatch):
    teeth = [(x, 2 * tooth + x // 1000) for tooth in range(500) for x in (1, 1000)]
    tests, side = [], shapes._side
    monkeypatch.setattr(shapes, "_side", lambda *points: tests.append(0) or side(*points))
    assert not shapes.crosses_itself([*teeth, (0, 1001), (0, 0)])
    assert len(tests) < 50 * len(teeth)
