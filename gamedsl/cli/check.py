"""Reads files and their tables, checks their models and `solve` lines, and reports every mistake found.

Nothing is solved, so a fault that shows only on some path of play, such as a state that leaves its set,
is left to `solve`.
"""

import argparse
import sys

from gamedsl.cli import ANSWERED, FAULT
from gamedsl.cli.options import add_file, opened
from gamedsl.diagnostics import ModelError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  gamedsl check *.game\n  gamedsl check airport.game --set Terminal=risks.csv"
    add_file(parser, several=True)


def run(options: argparse.Namespace) -> int:
    status = ANSWERED
    for path in options.file:
        try:
            opened(path, options).check()
        except ModelError as error:
            print(error, file=sys.stderr)
            status = FAULT
        else:
            print(f"{path}: ok", flush=True)
    return status
