"""A MkDocs hook. A link from the docs to a shipped model leads, on the site, to a page that shows it."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"\]\(\.\./((?:examples|stdlib)/[\w/.-]+)\)")
LANGUAGES = {".game": "game", ".py": "python"}


def place_of(name):
    return f"models/{name}" + ".md" * (Path(name).suffix in LANGUAGES)


def on_files(files, config):
    names = {name for page in files.documentation_pages() for name in LINK.findall(page.content_string)}
    for name in sorted(names):
        text = (ROOT / name).read_text(encoding="utf-8")
        if language := LANGUAGES.get(Path(name).suffix):
            known_as = "std." * name.startswith("stdlib/") + Path(name).name.removesuffix(".game")
            text = f"# {known_as}\n\nCopy it with `gamedsl examples {known_as}`.\n\n```{language}\n{text}```\n"
        files.append(File.generated(config, place_of(name), content=text))
    return files


def on_page_markdown(markdown, **_):
    return LINK.sub(lambda link: f"]({place_of(link[1])})", markdown)
