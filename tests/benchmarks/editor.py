"""The language server's answers through a real client, each right after a change of the text."""

import re
import statistics
import time
from pathlib import Path

from tests.benchmarks.harness import Row, benchmark, peer

ROOT = Path(__file__).parents[2]
MODELS = sorted([*ROOT.glob("examples/*.game"), *ROOT.glob("stdlib/*.game")])
REQUESTS = ("diagnostics", "hover", "definition", "completion", "formatting", "rename")


def answer(editor, request, uri, text):
    """Changes the last block, and asks at the last model or, for completion, in a new line that is half typed."""
    name = list(re.finditer(r"(?m)^(?:game|mdp|pomdp|security|problem|strategy|belief) (\w+)", text))[-1:]
    line, column = (text.count("\n", 0, name[0].start()), name[0].start(1) - name[0].start()) if name else (0, 0)
    text = re.sub(r"(?m)^(\w.*:)$(?![\s\S]*^\w.*:$)", rf"\1  # edit {editor.version}", text)
    editor.type(uri, text + "solve nash(" * (request == "completion"))
    if request == "diagnostics":
        assert editor.diagnostics(uri) == []
    elif request == "completion":
        assert editor.ask(request, uri, text.count("\n"), len("solve nash("))
    elif request == "formatting":
        assert editor.format(uri) is not None
    elif name:
        assert editor.ask(request, uri, line, column, **({"new_name": "Fresh"} if request == "rename" else {}))


@benchmark("editor", "language server, {}", each=REQUESTS)
def slowest_file(request):
    peer("pygls")
    from tests.editor.client import Editor

    editor, best = Editor(ROOT), {}
    for path in MODELS:
        uri, text, times = path.as_uri(), path.read_text(encoding="utf-8"), []
        for _ in range(2):
            start = time.perf_counter()
            answer(editor, request, uri, text)
            times.append(time.perf_counter() - start)
            if request != "diagnostics":
                editor.diagnostics(uri)
        best[path] = min(times)
        editor.close(uri)
    editor.quit()
    example, module = (max(ROOT.glob(f"{folder}/*.game"), key=best.get) for folder in ("examples", "stdlib"))
    median = statistics.median(best.values())
    note = f"the slowest example, {example.name}; std.{module.stem} {best[module]:.3f} s; median file {median:.3f} s"
    return Row(best[example], seconds=0.1, note=note)
