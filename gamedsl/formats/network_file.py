"""Learned networks as a safetensors file: their weights, and in its metadata how they are read and mixed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gamedsl.diagnostics import ModelError
from gamedsl.diagnostics.extras import require_extra
from gamedsl.formats import storage
from gamedsl.formats.inputs import read_bytes
from gamedsl.forms.seats import Seat
from gamedsl.forms.senses import PackedSeat

KIND, VERSION, SUFFIX = "network policy", 1, ".safetensors"


def is_named_so(path: storage.FilePath) -> bool:
    return Path(path).suffix.lower() == SUFFIX


def save_networks(seats: Mapping[str, Any], path: storage.FilePath) -> None:
    if not is_named_so(path):
        raise ModelError(f"cannot save networks to {path}", hint=f"end its name with {SUFFIX}")
    data = [{"player": player, "policy": seat.packed} for player, seat in seats.items()]
    contents, arrays = storage.taken_apart(KIND, VERSION, data)
    tensors = {_name(at): array.copy() for at, array in zip(contents["arrays"], arrays)}
    written = _safetensors().save(tensors, {"gamedsl": json.dumps(contents)})
    with storage.replacing(path) as draft:
        draft.write_bytes(written)


def load_networks(path: storage.FilePath) -> dict[str, Seat]:
    library = _safetensors()
    with storage.reading(path, KIND):
        written = read_bytes(Path(path), str(path))
        tensors = library.load(written)
        header = json.loads(written[8 : 8 + int.from_bytes(written[:8], "little")])
        contents = json.loads(header["__metadata__"]["gamedsl"])
        storage.require_format(path, contents, KIND, VERSION)
        data = storage.put_together(contents, (tensors[_name(at)] for at in contents["arrays"]))
        return {each["player"]: PackedSeat(each["policy"]) for each in data}


def _name(at: list[Any]) -> str:
    return "/".join(map(str, at[1:]))


def _safetensors() -> Any:
    require_extra("deep", "a policy of networks", "safetensors")
    import safetensors.numpy

    return safetensors.numpy
