"""Rosters keep the plan's cover, obey overrides, and are written without their seed."""

import csv
import json
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.optimize import minimize

import gamedsl
from gamedsl.solvers.security.posts import Posts

PLACES = """
table Site[name]:
    | name     | {x} | {y} | worth |
    | "=A & B" | {0} | {1} | 5     |
    | C        | {2} | {3} | 4     |
    | D        | {2} | {1} | 3     |
security Posts:
    targets t in Site
    resources 1
    attack:
        if not covered: reward t.worth from defender to attacker
security Walk:
    def linked(a, b) = true
    targets t in Site
    decide route in walks(Site, linked, steps=1)
    coverage (sum(c == t for c in route)) / 2
    attack:
        if not covered: reward t.worth from defender to attacker
"""


def plan(name, **params):
    file = gamedsl.load(f"std.{name}", **params)
    return gamedsl.stackelberg(getattr(file, {"ferry": "Timetable"}.get(name, name.title())), seed=0)


def on_map(x="lon", y="lat", corners=(9.5, 6.25, 9.75, 6.5)):
    return gamedsl.parse(PLACES.format(*corners, x=x, y=y))


@pytest.mark.parametrize("name", ["airport", "marshals"])
def test_the_days_have_the_plans_cover(name):
    result = plan(name)
    days = gamedsl.roster(result, days=3000, seed=1).days
    for target, cover in result.coverage.items():
        assert np.mean([target in day["covered"] for day in days]) == pytest.approx(cover, abs=0.035)


def test_spliced_routes_keep_the_cover():
    result = gamedsl.stackelberg(on_map().Walk)
    visits = [place for day in gamedsl.roster(result, days=2000, seed=1).days for place in day["decision"]["route"]]
    assert {name: visits.count(name) / 4000 for name in result.coverage} == pytest.approx(result.coverage, abs=0.035)


@pytest.mark.parametrize("most_exact", [0, 1000])
@pytest.mark.parametrize("cover", [[0.9, 0.1, 0.5, 1, 0, 0.5], [0.3, 0.3, 0.6, 0.2], [0.5, 0.5]])
def test_posts_meet_any_cover(cover, most_exact, monkeypatch):
    monkeypatch.setattr("gamedsl.solvers.security.posts.MOST_EXACT", most_exact)
    posts, rng = Posts(np.array(cover, float)), np.random.default_rng(0)
    draws = [posts.draw(rng) for _ in range(3000)]
    assert {len(each) for each in draws} == {np.floor(sum(cover) + 1e-9), np.ceil(sum(cover) - 1e-9)}
    assert np.bincount(np.concatenate(draws), minlength=len(cover)) / 3000 == pytest.approx(cover, abs=0.035)


def test_posts_have_the_most_entropy():
    cover, rng = np.array([0.8, 0.6, 0.3, 0.2, 0.1]), np.random.default_rng(0)
    pairs = list(combinations(range(5), 2))
    features = np.array([np.isin(range(5), pair) for pair in pairs]) - cover
    best = np.exp(features @ minimize(lambda w: np.log(np.exp(features @ w).sum()), np.zeros(5)).x)
    posts = Posts(cover)
    draws = [tuple(posts.draw(rng)) for _ in range(8000)]
    assert [draws.count(pair) / 8000 for pair in pairs] == pytest.approx(best / best.sum(), abs=0.015)


def test_a_lottery_is_spread_over_all_that_the_optimum_allows():
    text = """
security S:
    targets t in 1..4
    decide post[1..4] in bool
    always sum(post) <= 2
    coverage post[t]
    attack:
        if not covered: reward 1 from defender to attacker
"""
    days = gamedsl.roster(gamedsl.stackelberg(gamedsl.parse(text).S), days=200, seed=0).days
    assert len({tuple(day["covered"]) for day in days}) == 6


@pytest.mark.parametrize(
    ("name", "params", "force", "forbid", "afresh"),
    [
        ("airport", {}, ["T3"], ["T1"], False),
        ("airport", {"teams": 1}, ["Cargo"], [], True),
        ("marshals", {}, ["F4"], ["F5"], False),
        ("marshals", {}, [], ["F5", "F1"], True),
        ("park", {"steps": 4}, [(1, 1)], [(2, 3)], True),
    ],
)
def test_overrides_hold_on_their_day_alone(name, params, force, forbid, afresh):
    result = plan(name, **params)
    for seed in range(4):
        usual = gamedsl.roster(result, days=3, seed=seed).days
        days = gamedsl.roster(
            result, days=3, seed=seed, force=[(2, t) for t in force], forbid=[(2, t) for t in forbid]
        ).days
        assert set(map(str, force)) <= set(days[1]["covered"])
        assert set(map(str, forbid)).isdisjoint(days[1]["covered"])
        assert (days[1]["solved_afresh"], days[1]["loss"] > 0) == (afresh, True)
        assert days[::2] == usual[::2]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"force": [(1, "T9")]}, "no target `T9`"),
        ({"force": [(9, "T1")]}, "from 1 to 7"),
        ({"force": (1, "T1")}, "pairs"),
        ({"force": [(1, "T1")], "forbid": [(1, "T1")]}, "both forced and forbidden"),
        ({"force": [(1, f"T{k}") for k in range(1, 5)]}, "day 1 that covers T1, T2, T3, T4"),
        ({"crs": "EPSG:32632"}, "have none"),
        ({"days": 0}, "whole number"),
    ],
)
def test_bad_arguments(arguments, complaint):
    with pytest.raises(gamedsl.ModelError, match=complaint):
        gamedsl.roster(plan("airport"), **arguments)


@pytest.mark.parametrize(("model", "shape", "tag"), [("Posts", "Point", "wpt"), ("Walk", "LineString", "rtept")])
def test_the_files_hold_places_and_no_seed(model, shape, tag, tmp_path):
    roster = gamedsl.roster(gamedsl.stackelberg(getattr(on_map(), model)), days=30)
    assert roster.seed > 2**100
    assert all(str(roster.seed).encode() not in path.read_bytes() for path in roster.save(tmp_path))
    rows = list(csv.DictReader((tmp_path / "roster.csv").read_text().splitlines()))
    assert {row["lon"] for row in rows if "'=A & B" in row.values()} == {"9.5"}
    features = json.loads((tmp_path / "roster.geojson").read_text())["features"]
    assert [(each["geometry"]["type"], each["properties"]["day"]) for each in features] == [
        (shape, d + 1) for d in range(30)
    ]
    points = ElementTree.parse(tmp_path / "roster.gpx").findall(f".//{{*}}{tag}")
    assert [float(each.get("lat")) for each in points] == [float(row["lat"]) for row in rows]


def test_metres_become_degrees(tmp_path):
    pytest.importorskip("pyproj")
    result = gamedsl.stackelberg(on_map("x", "y", (500000, 0, 500000, 0)).Posts)
    assert "roster.gpx" not in gamedsl.roster(result).files
    gamedsl.roster(result, crs="EPSG:32632").files["roster.geojson"](tmp_path / "map.json")
    assert json.loads((tmp_path / "map.json").read_text())["features"][0]["geometry"]["coordinates"] == [9, 0]
    with pytest.raises(gamedsl.ModelError, match="no coordinate system"):
        gamedsl.roster(result, crs="nowhere")
