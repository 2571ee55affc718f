"""Methods for planning in Markov models."""

from collections.abc import Mapping
from typing import Any

from gamedsl.registry.programs import SOLVER
from gamedsl.registry.rows import Argument, Method, Traits

TIME = (
    Argument("horizon", "the number of steps, in place of the model's"),
    Argument("discount", "the weight of the next step against this one, in place of the model's"),
)


def _mdp(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return traits.kind == "mdp" and "against" not in arguments and "grid" not in arguments


def _endless_mdp(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return _mdp(traits, arguments) and arguments.get("horizon", traits.horizon) is None


def _pomdp(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return traits.kind == "pomdp" and traits.players == 1 and "against" not in arguments and "grid" not in arguments


def _staged_pomdp(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return _pomdp(traits, arguments) and arguments.get("horizon", traits.horizon) is not None


def _game(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "game" and traits.has_state and traits.players == 2


def _named(query: str, name: str, module: str, summary: str, needs: str, applies: Any, *more: Argument) -> Method:
    runner = f"planning.{module}:{name}"
    return Method(query, name, runner, summary, needs, applies, (*TIME, *more), automatic=name == "fastest")


MDP, ENDLESS = "an MDP", "an MDP without a horizon"
POMDP, GAME = "a POMDP of one player", "a zero-sum game with state, of two players"

METHODS: tuple[Method, ...] = (
    _named("plan", "fastest", "mdp", "Picks a method by the MDP's size and horizon.", MDP, _mdp),
    _named(
        "plan",
        "value_iteration",
        "mdp",
        "Sweeps the states, those nearest to the rewards first. With a horizon it is backward induction.",
        MDP,
        _mdp,
    ),
    _named("plan", "policy_iteration", "mdp", "Solves for a policy's values, and improves it.", ENDLESS, _endless_mdp),
    _named(
        "plan",
        "modified_policy_iteration",
        "mdp",
        "Value iteration with cheap sweeps of the current policy in between.",
        ENDLESS,
        _endless_mdp,
    ),
    _named("plan", "lp", "mdp", "One linear program over the states' values.", ENDLESS, _endless_mdp, SOLVER),
    _named("plan", "fastest", "pomdp", "Tries the methods below, the cheapest first.", POMDP, _pomdp),
    _named(
        "plan",
        "look_ahead",
        "pomdp",
        "Backward induction on every belief that can be reached.",
        f"{POMDP}, with a horizon",
        _staged_pomdp,
    ),
    _named(
        "plan",
        "point_based",
        "pomdp",
        "Closes a lower and an upper bound by searching the beliefs that can be reached.",
        POMDP,
        _pomdp,
    ),
    _named(
        "plan",
        "incremental_pruning",
        "pomdp",
        "Exact value iteration, which finds the alpha vectors for all beliefs.",
        POMDP,
        _pomdp,
    ),
    _named("nash", "fastest", "games", "Picks a method by the game's cycles and discount.", GAME, _game),
    _named("nash", "retrograde", "games", "One pass from the last positions to the first.", GAME, _game),
    _named("nash", "shapley", "games", "Solves each state's matrix game until the values settle.", GAME, _game),
    _named(
        "nash",
        "policy_iteration",
        "games",
        "Shapley's iteration, with exact best responses in between (Hoffman and Karp).",
        GAME,
        _game,
    ),
)
