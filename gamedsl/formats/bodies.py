"""The rows under a header, as columns of text. Empty rows and repeats of the header are left out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gamedsl.diagnostics import ModelError, Span
from gamedsl.diagnostics.limits import require_memory
from gamedsl.formats.layout import extent
from gamedsl.formats.numerals import short_decimals

NEWLINE, SPACE = ord("\n"), ord(" ")
SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Body:
    lines: Sequence[int] | np.ndarray  # where each row starts
    column: Callable[[int], list[str]]
    sample: list[str]  # the first cells, of all columns
    last: list[str]  # the last row
    # A column with the given decimal mark as numbers, where that is quicker than making its texts.
    numbers: Callable[[int, str], np.ndarray | None] = lambda column, mark: None


def body_of_rows(
    rows: Iterable[tuple[int, list[str]]], header: list[str], separator: str, place: Callable[[int, int], Span]
) -> Body:
    """Short rows are filled up. Where a `separator` may have split a cell, a long row is a fault."""
    width, lead = extent(header), header[0]
    cells: list[str] = []
    lines = []
    for line, row in rows:
        if len(row) != width or row[0] == lead or not row[0].strip():
            if _left_out(row, header):
                continue
            if separator and extent(row) > len(header):
                message = f"this row has {extent(row)} cells, and the header has {width}"
                raise ModelError(message, place(line, width), f"put a cell that holds {separator!r} in quotation marks")
            if len(row) < width:
                require_memory(8 * len(cells), "this table")
            row = row[:width] + [""] * (width - len(row))
        cells += row
        lines.append(line)
    return Body(lines, lambda column: cells[column::width], cells[:SAMPLE_CELLS], cells[-width:])


def body_of_text(text: str, header_line: int, header: list[str], separator: str) -> Body | None:
    """The same with no Python per row, if no cell is quoted and all rows are as long as the header."""
    text = text.split("\n", header_line)[-1] if text.count("\n") >= header_line else ""
    if '"' in text or not separator.isascii():
        return None
    data = np.frombuffer(text.encode() + b"\n", np.uint8)
    # Cell k lies between edges k and k + 1, and line i has the cells from firsts[i] to firsts[i + 1].
    edges = np.append(-1, np.flatnonzero((data == ord(separator)) | (data == NEWLINE)))
    firsts = np.append(0, np.flatnonzero(data[edges[1:]] == NEWLINE) + 1)
    starts, ends = edges[firsts[:-1]] + 1, edges[firsts[1:]]
    heading = separator.join(header).encode()
    like_header = (ends - starts == len(heading)) & (data[starts] == heading[0]) & (data[ends - 1] == heading[-1])
    kept = (np.diff(firsts) == len(header)) & (data[starts] > SPACE) & (data[starts] != ord(separator)) & ~like_header

    def row_at(line: int) -> list[str]:
        return data[starts[line] : ends[line]].tobytes().decode().split(separator)

    for line in np.flatnonzero(~kept & (ends > starts)).tolist():
        row = row_at(line)
        kept[line] = not _left_out(row, header)
        if kept[line] and len(row) != len(header):
            return None
    rows = firsts[:-1][kept]

    def column(index: int) -> list[str]:
        """Cuts out the column's cells, each with the mark that ends it, and splits them in one call."""
        cuts = np.stack([edges[rows + index], edges[rows + index + 1]], axis=1).ravel() + 1
        runs = np.diff(cuts, prepend=0, append=len(data))
        joined = data[np.repeat(np.arange(len(runs)) & 1 == 1, runs)].tobytes().decode()
        return joined.split("\n" if index == len(header) - 1 else separator)[:-1]

    def numbers(index: int, mark: str) -> np.ndarray | None:
        return short_decimals(data, edges[rows + index] + 1, edges[rows + index + 1], mark)

    sample = text[: 8 * SAMPLE_CELLS].rpartition("\n")[0] if len(text) > 8 * SAMPLE_CELLS else text
    lines, cells = np.flatnonzero(kept), sample.replace("\n", separator).split(separator)
    return Body(lines + header_line + 1, column, cells, row_at(lines[-1]) if len(lines) else [], numbers)


def _left_out(row: list[str], header: list[str]) -> bool:
    return not extent(row) or (len(header) > 1 and row == header)
