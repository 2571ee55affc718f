"""Small models from text, and the answer to one query."""

import textwrap

import gamedsl


def answer(text, query):
    return gamedsl.parse(f"{textwrap.dedent(text)}\nsolve {query}\n").solve()[-1]


def model(kind, *lines):
    return f"{kind} M:\n" + "".join(f"    {line}\n" for line in lines)
