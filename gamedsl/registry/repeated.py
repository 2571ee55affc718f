"""Methods for repeated games, evolution and search."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
