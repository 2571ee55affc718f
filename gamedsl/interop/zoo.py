"""A model as a PettingZoo environment."""

from typing import Any

from gamedsl.diagnostics.extras import require_extra
from gamedsl.interop.episodes import Episodes


def to_pettingzoo(
    model: Any,
    *,
    parallel: bool = True,
    horizon: int | None = None,
    observations: str | None = None,
    render_mode: str | None = None,
) -> Any:
    """A `ParallelEnv` with an agent for each player; or, unless `parallel`, an `AECEnv` in which they take turns."""
    require_extra("envs", "to_pettingzoo", "pettingzoo")
    from gamedsl.interop.zoo_envs import ModelAECEnv, ModelParallelEnv

    environment = ModelParallelEnv(Episodes(model, False, None, horizon, None, observations), render_mode)
    return environment if parallel else ModelAECEnv(environment)
