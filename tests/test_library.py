"""Every model that ships is checked and answered, and every answer prints, saves and loads again."""

import json
from pathlib import Path

import pytest

import gamedsl

ROOT = Path(__file__).parents[1]
FILES = sorted([*(ROOT / "stdlib").glob("*.game"), *(ROOT / "examples").rglob("*.game")])
DRAWN = set()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_solve_lines(path, tmp_path):
    file = gamedsl.load(path)
    file.check()
    results = file.solve()
    assert results
    for number, result in enumerate(results):
        answer = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        if result.bounds is not None:
            low, high = result.bounds
            assert low <= high + 1e-9 * max(1, abs(high))
        if (result.query, result.method) in DRAWN:
            result.picture = None  # drawing is slow, and each method's picture is tried once
        DRAWN.add((result.query, result.method))
        result.save(tmp_path / str(number))
        loaded = gamedsl.load_result(tmp_path / str(number))
        if result.query == "roster":
            del answer["seed"]
        assert loaded.to_dict() == answer
        assert str(loaded).splitlines()[0] == str(result).splitlines()[0]
