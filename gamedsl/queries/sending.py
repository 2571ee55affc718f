"""A query's subject and arguments on their way to a worker, where a result is needed only for what it plays."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gamedsl.diagnostics import ModelError
from gamedsl.forms.seats import RandomSeat, Seat
from gamedsl.forms.senses import PackedSeat
from gamedsl.forms.situations import Situations
from gamedsl.queries.experience.seating import own_seats
from gamedsl.queries.policy import Policy
from gamedsl.queries.result import Result


@dataclass(frozen=True, eq=False)
class Sent:
    """It is unpickled as the value itself."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        value = self.value
        if type(value) in (list, tuple):
            return type(value), (list(map(Sent, value)),)
        if type(value) is dict:
            return dict, ([(key, Sent(item)) for key, item in value.items()],)
        if isinstance(value, Result) and value.stands_for is not None:
            return _same, (value.stands_for,)
        if isinstance(value, Result) and not {"policy", "equilibria", "strategies"} & {*value.objects, *value.details}:
            raise _stays(f"a result of `{value.query}`")
        if isinstance(value, Result | Policy):
            return Policy, (Sent(dict(value.seats if isinstance(value, Policy) else own_seats(value))),)
        if isinstance(value, Seat) and not isinstance(value, Situations | RandomSeat | PackedSeat):
            return _seat, (_stored(value),)
        return _same, (value,)


def _same(value: Any) -> Any:
    return value


def _stays(what: str) -> ModelError:
    hint = "leave out `jobs` and `cluster`, or sweep a query that names it in a `solve` line"
    return ModelError(f"{what} cannot be sent to workers", hint=hint)


def _stored(seat: Seat) -> bytes:
    if not (policy := Policy({"": seat})).storable:
        raise _stays("a policy that cannot be saved")
    with TemporaryDirectory() as folder:
        policy.save(path := Path(folder, "policy.zip"))
        return path.read_bytes()


def _seat(stored: bytes) -> Seat:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "policy.zip")).write_bytes(stored)
        return Policy.load(path).seats[""]
