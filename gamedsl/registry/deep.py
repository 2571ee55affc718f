"""Methods for learning with neural networks."""

from collections.abc import Mapping
from typing import Any

from gamedsl.registry.experience import AGAINST, DISCOUNT, HORIZON, PLAYABLE, STEPS
from gamedsl.registry.rows import Argument, Method, Traits

TRAINING = (
    Argument("width", "the number of units in a network's layer (64)"),
    Argument("device", 'where PyTorch computes: "cpu" (the default), or a GPU such as "cuda"'),
    Argument("checkpoint", "a file that training keeps up to date, and from which it resumes if it exists", "path"),
)
ITERATIONS = Argument("iterations", "how many best responses each player adds")
LEAGUE = (
    Argument("start", "the strategies and earlier results with which the players begin"),
    ITERATIONS,
    STEPS,
    HORIZON,
    DISCOUNT,
    *TRAINING,
)
TEAMS = (STEPS, AGAINST, HORIZON, DISCOUNT, *TRAINING)


def _rivals(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return traits.kind in PLAYABLE and traits.players > 1 and "against" not in arguments


def _steers(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return traits.kind in PLAYABLE and traits.has_state and traits.continuous


METHODS: tuple[Method, ...] = (
    Method(
        "learn",
        "dqn",
        "deep:dqn",
        "A network learns the value of each action from what its player knows, with a recurrent state for the history.",
        "a model with one player or with `against`",
        lambda traits, arguments: traits.kind in PLAYABLE and (traits.players == 1 or "against" in arguments),
        TEAMS,
    ),
    Method(
        "learn",
        "psro",
        "deep:psro",
        "Double oracle with best responses by `dqn`, and an equilibrium of the game between all policies so far.",
        "several players",
        _rivals,
        LEAGUE,
    ),
    Method(
        "learn",
        "dedol",
        "deep:dedol",
        "PSRO that first trains in local modes, each of which fixes one start of the other player.",
        "several players",
        _rivals,
        LEAGUE,
        automatic=False,
    ),
    Method(
        "learn",
        "optgradfp",
        "deep:optgradfp",
        "Fictitious play by policy gradients, with logit-normal policies for real choices.",
        "a game without state",
        lambda traits, _: traits.kind == "game" and not traits.has_state,
        (ITERATIONS, AGAINST, *TRAINING),
    ),
    Method(
        "learn",
        "maddpg",
        "deep:maddpg",
        "Each player's actor climbs a critic that sees the whole state and everyone's actions.",
        "a model with state and real choices",
        _steers,
        TEAMS,
    ),
    Method(
        "learn",
        "m3ddpg",
        "deep:m3ddpg",
        "MADDPG in which each learner expects the others to turn a little against it.",
        "a model with state and real choices",
        _steers,
        (*TEAMS, Argument("perturbation", "the length of the others' step against a learner, in half ranges (0.05)")),
    ),
)
