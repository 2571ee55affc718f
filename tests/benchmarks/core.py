"""Start-up, and how fast models are listed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gamedsl
from tests.benchmarks.harness import Row, benchmark, peer, timed

COMMAND = shutil.which("gamedsl", path=Path(sys.executable).parent) or "gamedsl"


def process_seconds(*command):
    """With bytecode cached, as it is in an installed package."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeat=15)[0]


@benchmark("core", "gamedsl solve {}, whole process", each=["std.kuhn", "std.tiger", "examples/airport.game"])
def whole_run(name):
    ours = process_seconds(COMMAND, "solve", name)
    theirs = process_seconds(sys.executable, "-c", "import numpy")
    return Row(ours, theirs, "import numpy", target=1 / 5, note=f"{ours / theirs:.1f} times as long; 5 are allowed")


def count_plays(state):
    if state.is_terminal():
        return 1
    return sum(count_plays(state.child(action)) for action in state.legal_actions())


@benchmark("core", "compile Liar's dice, 295k nodes")
def liars_dice():
    spiel = peer("pyspiel")
    ours, tree = timed(lambda: gamedsl.load("std.liars_dice").LiarsDice.form())
    theirs, plays = timed(lambda: count_plays(spiel.load_game("liars_dice").new_initial_state()))
    return Row(ours, theirs, "OpenSpiel tree walk", target=2, agree=len(tree.leaves) == plays)


@benchmark("core", "compile Liar's dice with 8 faces, 8.4M nodes")
def big_liars_dice():
    ours, tree = timed(lambda: gamedsl.load("std.liars_dice").LiarsDice(faces=8).form(), warm=False, repeat=2)
    # Each pair of dice has a play for each nonempty set of the 16 bids.
    return Row(ours, seconds=5, megabytes=1000, agree=len(tree.leaves) == 8 * 8 * (2**16 - 1))


@benchmark("core", "compile Lake at size 1000")
def big_lake():
    ours, form = timed(lambda: gamedsl.load("std.lake").Lake(size=1000).form(), warm=False, repeat=2)
    return Row(ours, seconds=3, megabytes=700, note=f"{len(form.states):,} states")
