"""Methods for simulation, tracking and tabular learning."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
