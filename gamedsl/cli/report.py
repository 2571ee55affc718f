"""Writes a model, its answers, their proofs and their pictures as one web page.

The page needs nothing else, so it can be mailed, read offline or on a phone, and printed. It holds the
model's text and any roster, but not a roster's seed.
"""

import argparse
import os

from gamedsl.cli import ANSWERED, INTERRUPTED
from gamedsl.cli.options import add_file, opened, require_other_file
from gamedsl.cli.progress import showing_progress

_EXAMPLES = """\
examples:
  gamedsl report std.airport -o airport.html
  gamedsl report airport.game --set teams=4 --title 'Patrols for May' -o may.html"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_file(parser)
    parser.add_argument(
        "--query", action="append", default=[], help="ask this in place of the solve lines; may be repeated"
    )
    parser.add_argument("--title", help="the page's heading; by default the file's name")
    parser.add_argument("-o", "--output", default="report.html", metavar="PATH", help="where to write (report.html)")


def run(options: argparse.Namespace) -> int:
    from gamedsl.report.page import write_report

    with showing_progress():
        file = opened(options.file, options)
        require_other_file(options.output, file)
        results = write_report(file, options.output, *options.query, title=options.title)
    if os.path.isfile(options.output):
        print(f"wrote {options.output}, with {len(results)} answer{'s' * (len(results) > 1)}")
    return INTERRUPTED if results[-1].interrupted else ANSWERED
