"""Methods for learning a model's unknowns, and the logit equilibrium by the solver that they use."""

from collections.abc import Mapping
from typing import Any

from gamedsl.registry import games
from gamedsl.registry.rows import Argument, Method, Traits

DATA = Argument("data", "the observations: a table of the file, a path or a data frame", "path")
TEST = Argument("test", "rounds to hold out and score on, such as `{5, 6}`")
FIXED = Argument("fixed", "unknowns to hold at their present values", "names")
STARTS = Argument("starts", "how many starting points to climb from; 1 by default")
PAST = Argument("past", "two arrays over the targets, which get the earlier rounds' successes and failures", "names")
FADING = Argument("fading", "the weight of a round in `past`, relative to the one after it; 0.5 by default")
RATIONALITY = Argument(
    "rationality",
    'a number, the name of a param or unknown, or "unknown"; or a map from the names of choices to these',
    "names",
)

FITTED = "a game played once, or a security game with a `response`"
ZERO_SUM = "a two-player zero-sum game played once"


def _played_once(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "game" and not traits.has_state


def _of_two(traits: Traits, arguments: Mapping[str, Any]) -> bool:
    return _played_once(traits, arguments) and traits.players == 2


def _security(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "security"


METHODS: tuple[Method, ...] = (
    Method(
        "fit",
        "qre_likelihood",
        "fitting.games:fit_game",
        "Maximum likelihood of plays under the logit equilibrium, differentiated implicitly.",
        FITTED,
        _played_once,
        (DATA, RATIONALITY, TEST, FIXED, STARTS),
    ),
    Method(
        "fit",
        "attack_likelihood",
        "fitting.attackers:fit_attacker",
        "Maximum likelihood of attacks under the model's `response`.",
        FITTED,
        _security,
        (DATA, TEST, FIXED, STARTS, PAST, FADING),
    ),
    Method(
        "fit",
        "ensemble",
        "fitting.risk:fit_risk",
        "Bagged trees for an unknown function, which trust a negative by the effort behind it.",
        FITTED,
        _security,
        (
            DATA,
            TEST,
            Argument(
                "scores", "experts' scores: an array over the targets, or with `groups` a sheet of `survey`", "path"
            ),
            Argument("groups", "the result of `survey`, or its groups.csv", "path"),
            Argument("trees", "how many trees; 120 by default"),
            PAST,
            FADING,
        ),
    ),
    Method(
        "fit",
        "saved",
        "fitting.sources:saved_fit",
        "Gives the model the values of a fit that was saved.",
        FITTED,
        lambda traits, arguments: "saved" in arguments and traits.kind in ("game", "security"),
        (Argument("saved", "the folder of a saved fit, in place of `data`", "path"),),
    ),
    Method(
        "survey",
        "k_means",
        "fitting.survey:survey",
        "Clusters the targets by the features of the unknown function.",
        "a security game whose `response` is an unknown function",
        _security,
        (Argument("groups", "how many groups; 30 by default"),),
    ),
    Method(
        "qre",
        "newton",
        "fitting.equilibrium:by_newton",
        "Newton's method on the sequence form, factorising its matrix while that is the faster.",
        ZERO_SUM,
        _of_two,
        (games.RATIONALITY,),
    ),
    Method(
        "qre",
        "first_order",
        "fitting.equilibrium:by_products",
        "The same steps from products with the payoff matrix alone, in memory that grows only with the tree.",
        ZERO_SUM,
        _of_two,
        (games.RATIONALITY,),
        automatic=False,
    ),
)
