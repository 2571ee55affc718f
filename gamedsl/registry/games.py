"""Methods for matrix games and trees."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
