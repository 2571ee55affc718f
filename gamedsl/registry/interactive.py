"""Methods for beliefs and teams."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
