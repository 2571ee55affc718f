"""A result as HTML: the answer, what is proven of it, its picture and its tables."""

from gamedsl.queries.display import MOST_ROWS, MOST_TABLES, cell_text, footnote, headline, tables_of
from gamedsl.queries.pages.markup import Html, in_notebook, joined, picture_html, source_html, table_html, tag
from gamedsl.queries.result import Result

VERDICTS = {"optimal": "proven", "bounded": "within bounds", "estimate": "estimate"}


def notebook_html(result: Result) -> Html:
    title = tag("h2", f"{result.query}({result.model}) ", badge(result))
    return in_notebook(title, result_html(result, MOST_ROWS), tag("p", footnote(result), class_="aside"))


def badge(result: Result) -> Html:
    return tag("span", VERDICTS[result.status] + ", interrupted" * result.interrupted, class_=f"badge {result.status}")


def result_html(result: Result, most_rows: int) -> Html:
    facts = [tag("div", tag("dt", name), tag("dd", text)) for name, text in headline(result)]
    tables, proof = tables_of(result), proof_text(result)
    more = f"Not shown: {len(tables) - MOST_TABLES:,} more tables."
    return joined(
        [tag("dl", facts)] * bool(facts),
        [source_html(note) if "\n" in note else tag("p", note) for note in result.notes],
        [tag("p", tag("b", "How sure is this? "), proof, class_="proof")] * bool(proof),
        [picture_html(result.plot(), f"A picture of {result.query}({result.model})")] if result.picture else [],
        [table_html(table, most_rows) for table in tables[:MOST_TABLES]],
        [tag("p", more, class_="aside")] * (len(tables) > MOST_TABLES),
    )


def proof_text(result: Result) -> str:
    """What the status, the bounds and the gap mean, for a reader who has not met them."""
    if result.query in ("describe", "sweep"):
        return ""
    gap = None if result.gap is None else cell_text(result.gap, 2)
    if result.status == "estimate":
        said = ["It is an estimate, from sampling or a search, and is not proven."]
    elif result.status == "bounded":
        said = ["The work ended before the answer was proven to be the best."]
    else:
        said = ["It is computed, not sampled." if gap is None and result.bounds is None else "It is proven."]
    if result.error:
        said.append(f"About 19 times in 20, such an estimate is within {2 * result.error:.2g} of the truth.")
    low, high = (cell_text(bound, 7) for bound in result.bounds or (0, 0))
    if low != high:
        said.append(f"The true value lies between {low} and {high}.")
    elif gap is not None and result.query == "qre":
        said.append(f"The chances miss the equilibrium's conditions by at most {gap}.")
    elif gap is not None and "equilibria" in result.details:
        gain = "nothing" if gap == "0" else f"at most {gap} in all"
        said.append(f"By changing their own play, the players could gain {gain}.")
    elif gap is not None:
        said.append("A check of the answer found " + ("no gap." if gap == "0" else f"a gap of at most {gap}."))
    return " ".join(said)
