"""Methods for repeated games, evolution and search."""

from collections.abc import Mapping
from typing import Any

from gamedsl.registry.programs import SOLVER
from gamedsl.registry.rows import Argument, Method, Traits

STRATEGIES = Argument("strategies", 'a list of strategies, bred results or "random"; or a map that names them')
DISCOUNT = Argument("discount", "what each round counts beside the one before; without `rounds`, play never ends")
MATCH = (
    Argument("rounds", "the length of a match"),
    DISCOUNT,
    Argument("noise", "the chance that an action is replaced by another, which both sides see"),
)
TOURNAMENT = (STRATEGIES, *MATCH, Argument("repetitions", "how often a match that is not scored exactly is played"))
POPULATION = (
    *TOURNAMENT,
    Argument("start", "the first share or count of each strategy, as a list or by name; equal by default"),
    Argument("steps", "the most steps to take"),
)
RESTARTS = Argument("restarts", "the most fresh starts; by default as many as the budget allows")
PATIENCE = Argument("patience", "generations or steps without progress before a restart")
BREEDING = (
    Argument("population", "the number of individuals"),
    Argument("generations", "the number of generations"),
    Argument("selection", '"tournament", "roulette", or "sigma": roulette on standardised fitness'),
    Argument("tournament_size", "how many compete to be one parent"),
    Argument("elitism", "how many of the best pass on unchanged"),
    Argument("crossover", "the chance that two parents are crossed"),
    Argument("recombination", '"uniform" or "one_point" crossover'),
    Argument("mutation", "the chance that a gene changes; by default one gene of each child"),
    RESTARTS,
    PATIENCE,
    Argument("islands", "the number of populations that evolve side by side"),
    Argument("migration", "generations between two exchanges of the islands' best"),
)
AGAINST = Argument("against", "the opponents to score against; by default the population itself")
HORIZON = Argument("horizon", "the most steps of a play, and the number of genes of a plan")
EVALUATIONS = Argument("evaluations", "how many decisions may be tried")

STAGE = "a game without state"
TWO_PLAYERS = "a game of two players without state"
SEARCH = "a problem"


def _stage(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "game" and not traits.has_state and traits.players > 1


def _any_game(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "game" and traits.players > 1


def _pair(traits: Traits, given: Mapping[str, Any]) -> bool:
    return _stage(traits, given) and traits.players == 2


def _population(traits: Traits, given: Mapping[str, Any]) -> bool:
    return _pair(traits, given) and "strategies" in given


def _problem(traits: Traits, _: Mapping[str, Any]) -> bool:
    return traits.kind == "problem"


METHODS: tuple[Method, ...] = (
    Method(
        "tournament",
        "round_robin",
        "repeated.tournament:tournament",
        "Skips through the cycles of sure matches, solves small Markov chains exactly, and samples the rest.",
        "a game of several players",
        _any_game,
        TOURNAMENT,
    ),
    Method(
        "tournament",
        "sampling",
        "repeated.tournament:sampled_tournament",
        "Samples every match that has chance in it.",
        "a game of several players",
        _any_game,
        TOURNAMENT,
        automatic=False,
    ),
    Method(
        "dynamics",
        "replicator",
        "repeated.populations:replicator",
        "The replicator equation on the scores of a tournament.",
        f"{TWO_PLAYERS}, and `strategies`",
        _population,
        (*POPULATION, Argument("rate", "the length of a step")),
    ),
    Method(
        "dynamics",
        "moran",
        "repeated.populations:moran",
        "The Moran process on the scores of a tournament, with exact chances of fixation.",
        f"{TWO_PLAYERS}, and `strategies`",
        _population,
        (
            *POPULATION,
            Argument("population", "the number of members"),
            Argument("intensity", "how much fitness depends on the score; 0 is pure drift"),
            Argument("fitness", '"linear" or "exponential" in the score; linear wherever that is not negative'),
            Argument("mutation", "the chance that a newborn takes a strategy at random"),
            Argument("runs", "the number of sampled runs"),
        ),
    ),
    Method(
        "sustain",
        "polynomials",
        "repeated.sustain:sustain",
        "Isolates the roots of each deviation's gain, a polynomial in the discount, in whole numbers.",
        STAGE,
        _stage,
        (
            Argument("strategies", "a strategy for each player, or a result of `folk`"),
            Argument("discount", "a discount to judge as well"),
        ),
    ),
    Method(
        "folk",
        "polygons",
        "repeated.folk:folk",
        "Cuts the feasible set at the minmax levels, iterates Abreu and Sannikov's operator, and builds two machines.",
        STAGE,
        _stage,
        (Argument("discount", "also find the subgame-perfect payoffs, and machines, for this discount"),),
    ),
    Method(
        "evolve",
        "genetic",
        "repeated.evolve:lookups",
        "Breeds look-up strategies for repeated play.",
        TWO_PLAYERS,
        _pair,
        (AGAINST, Argument("memory", "the number of past rounds that a strategy looks at"), *MATCH, *BREEDING),
    ),
    Method(
        "evolve",
        "genetic",
        "repeated.boards:board_game",
        "Breeds a move for each position.",
        "a game of two players with state",
        lambda traits, _: traits.kind == "game" and traits.has_state and traits.players == 2,
        (
            AGAINST,
            Argument("points", "the scores of a win, a draw and a loss, in place of the reward"),
            HORIZON,
            DISCOUNT,
            *BREEDING,
        ),
    ),
    Method(
        "evolve",
        "genetic",
        "repeated.plans:one_player",
        "Breeds a policy, or a sequence of moves.",
        "an mdp",
        lambda traits, _: traits.kind == "mdp",
        (
            Argument(
                "genome",
                '"policy" or "plan"; a plan by default given `fitness`, or if the model leaves nothing to chance',
            ),
            Argument(
                "fitness", "an expression of the last state that scores a plan, in place of the reward", "expression"
            ),
            Argument("runs", "how often each plan is played, where the model draws"),
            HORIZON,
            DISCOUNT,
            *BREEDING,
        ),
    ),
    Method(
        "optimize",
        "orders",
        "repeated.optimize:few_orders",
        "Tries every decision, which for a short permutation is quicker than a program.",
        "a small problem that decides a permutation",
        _problem,
    ),
    Method(
        "optimize",
        "milp",
        "repeated.optimize:milp",
        "Solves one mixed-integer program, which proves its answer.",
        "a problem that can be made linear",
        _problem,
        (SOLVER,),
    ),
    Method(
        "optimize", "enumeration", "repeated.optimize:enumeration", "Tries every decision.", "a small problem", _problem
    ),
    Method(
        "optimize",
        "annealing",
        "repeated.optimize:annealing",
        "Simulated annealing, with its restarts side by side.",
        SEARCH,
        _problem,
        (
            EVALUATIONS,
            RESTARTS,
            Argument("temperature", "the first temperature; by default the size of a typical change"),
            Argument("cooling", "the temperature's factor in each step; by default it adapts"),
        ),
    ),
    Method(
        "optimize",
        "genetic",
        "repeated.optimize:genetic",
        "The genetic algorithm.",
        SEARCH,
        _problem,
        (EVALUATIONS, *BREEDING),
    ),
    Method(
        "optimize",
        "tabu",
        "repeated.optimize:tabu",
        "Steps to the best neighbour that undoes no recent move.",
        SEARCH,
        _problem,
        (EVALUATIONS, RESTARTS, PATIENCE, Argument("tenure", "the most steps for which a changed variable stays put")),
    ),
    Method(
        "optimize",
        "hill_climbing",
        "repeated.optimize:hill_climbing",
        "Steepest ascent from random starts.",
        SEARCH,
        _problem,
        (EVALUATIONS, RESTARTS),
    ),
)
