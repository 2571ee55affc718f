"""A policy file whose parts do not fit together is refused when it is loaded, not when it is played."""

import numpy as np
import pytest

import gamedsl
from gamedsl.formats import storage
from gamedsl.formats.policy_file import KIND, VERSION

DAMAGE = {
    "an edge to no node": ("Tiger", lambda data: data["seats"][0]["edges"][2].fill(100)),
    "actions that are not whole": ("Tiger", lambda data: data["seats"][0].update(action=np.full(5, 0.5))),
    "no first nodes": ("Tiger", lambda data: data["seats"][0].update(first=None)),
    "an action that it lacks": ("Lake", lambda data: data["seats"][0]["table"].fill(7)),
    "a state too few": ("Lake", lambda data: data["listings"][0]["states"].pop()),
    "a label that is no text": ("Lake", lambda data: data["listings"][0]["actions"][0].append({})),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_refused(damage, tmp_path):
    name, spoil = DAMAGE[damage]
    path = tmp_path / "policy.zip"
    gamedsl.plan(getattr(gamedsl.load(f"std.{name.lower()}"), name)).policy.save(path)
    gamedsl.Policy.load(path)
    data = storage.load(path, KIND, VERSION)
    spoil(data)
    storage.save(path, KIND, VERSION, data)
    with pytest.raises(gamedsl.ModelError, match=r"policy\.zip"):
        gamedsl.Policy.load(path)
