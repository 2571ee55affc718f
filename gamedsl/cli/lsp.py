"""Runs the language server on standard input and output. An editor starts it.

It gives diagnostics, hover, go to definition, references, rename, completion and formatting.
"""

import argparse

from gamedsl.cli import ANSWERED
from gamedsl.diagnostics.extras import require_extra


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the only transport; some editors ask for it by name")


def run(options: argparse.Namespace) -> int:
    require_extra("editor", "the language server", "pygls")
    from gamedsl.editor.server import server

    server.start_io()
    return ANSWERED
