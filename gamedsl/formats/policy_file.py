"""Policies on disk: tables by state, policy graphs, controllers and lotteries, each with the names that it plays by."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gamedsl.formats import network_file, storage
from gamedsl.forms.controller import Controller
from gamedsl.forms.markov import Factor, MarkovModel, Percept
from gamedsl.forms.policies import PolicyGraph, StatePolicy
from gamedsl.forms.seats import Lottery, Seat, StateSeat
from gamedsl.forms.senses import PackedSeat
from gamedsl.forms.sparse import Sparse

KIND, VERSION = "policy", 1


def can_store(seat: Seat) -> bool:
    return type(seat) in (StateSeat, StatePolicy, PolicyGraph, Controller, Lottery, PackedSeat)


def suffix_of(seats: Mapping[str, Seat]) -> str:
    return network_file.SUFFIX if all(isinstance(seat, PackedSeat) for seat in seats.values()) else ".zip"


def save_seats(seats: Mapping[str, Seat], path: storage.FilePath) -> None:
    if suffix_of(seats) == network_file.SUFFIX:
        return network_file.save_networks(seats, path)
    listings = list(dict.fromkeys(seat.listing for seat in seats.values() if seat.listing is not None))
    stored = [
        {"player": player, "listing": None if seat.listing is None else listings.index(seat.listing), **_packed(seat)}
        for player, seat in seats.items()
    ]
    storage.save(path, KIND, VERSION, {"listings": list(map(_packed_listing, listings)), "seats": stored})


def load_seats(path: storage.FilePath) -> dict[str, Seat]:
    """A seat's listing comes back with its states and their options, and without transitions or rewards."""
    if network_file.is_named_so(path):
        return network_file.load_networks(path)
    data = storage.load(path, KIND, VERSION)
    with storage.reading(path, KIND):
        listings = dict(enumerate(map(_listing, data["listings"])))
        return {seat["player"]: _seat(seat, listings.get(seat["listing"])) for seat in data["seats"]}


def _packed(seat: Seat) -> dict[str, Any]:
    if isinstance(seat, StateSeat):
        assert seat.listing is not None
        position = [labels is seat.actions for labels in seat.listing.actions].index(True)
        return {"kind": "table", "position": position, "table": seat.table, "values": getattr(seat, "values", None)}
    if isinstance(seat, PolicyGraph):
        arrays = {"action": seat.action, "edges": _parts(seat.edges), "vectors": _parts(seat.vectors)}
        names = {"actions": seat.actions, "percepts": seat.percepts}
        return {"kind": "graph", **names, **arrays, "first": seat.first, "openings": seat.openings}
    if isinstance(seat, Controller):
        names = {"nodes": seat.nodes, "actions": seat.actions, "percepts": seat.percepts}
        return {
            "kind": "controller",
            **names,
            "initial": seat.initial,
            "play": seat.play,
            "update": _parts(seat.update),
        }
    assert isinstance(seat, Lottery)
    return {"kind": "lottery", "actions": seat.actions, "weights": seat.weights, "picks": seat.picks}


def _seat(data: Mapping[str, Any], listing: Any) -> Seat:
    kind = data["kind"]
    if kind == "table":
        return StatePolicy(listing, data["position"], data["table"], data["values"])
    if kind == "lottery":
        return Lottery(data["actions"], data["weights"], data["picks"])
    names: tuple[Any, list[Percept]] = data["actions"], [tuple(map(tuple, percept)) for percept in data["percepts"]]
    if kind == "controller":
        return Controller(data["nodes"], *names, data["initial"], data["play"], Sparse(*data["update"]))
    edges, vectors = Sparse(*data["edges"]), Sparse(*data["vectors"])
    return PolicyGraph(*names, data["action"], edges, vectors, data["first"], data["openings"], listing)


def _parts(matrix: Sparse) -> list[Any]:
    return [matrix.indptr, matrix.indices, matrix.data, matrix.width]


def _packed_listing(form: MarkovModel) -> dict[str, Any]:
    factors = form.factors and {name: [f.values, _narrow(f.index)] for name, f in form.factors().items()}
    return {
        "players": form.players,
        "states": form.states,
        "actions": form.actions,
        "start": form.start,
        "first_choice": _narrow(form.first_choice),
        "choice_actions": _narrow(form.choice_actions),
        "factors": factors,
        "discount": form.discount,
        "horizon": form.horizon,
    }


def _listing(data: Mapping[str, Any]) -> MarkovModel:
    factors = {
        name: Factor(values, index.astype(np.int64)) for name, (values, index) in (data["factors"] or {}).items()
    }
    return MarkovModel(
        players=tuple(data["players"]),
        states=data["states"],
        actions=tuple(data["actions"]),
        start=data["start"],
        first_choice=data["first_choice"].astype(np.int64),
        choice_actions=data["choice_actions"].astype(np.int32),
        transitions=Sparse(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), len(data["states"])),
        rewards=np.zeros((0, len(data["players"]))),
        discount=data["discount"],
        horizon=data["horizon"],
        factors=None if data["factors"] is None else factors.copy,
    )


def _narrow(positions: np.ndarray) -> np.ndarray:
    return positions.astype(np.min_scalar_type(-1 - int(positions.max(initial=0))))
