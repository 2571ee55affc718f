"""What a result holds as its `policy`: a seat for each player that it can play."""

from __future__ import annotations

from collections.abc import Mapping

from gamedsl.forms.seats import Seat


class Policy:
    def __init__(self, seats: Mapping[str, Seat]) -> None:
        self.seats = dict(seats)
