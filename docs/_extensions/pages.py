"""Make a site of Markdown that was written to be read in the repository.

A file outside docs/ that a page links to gets a page of its own, at its path under ``generated``.
The links are then pointed there. The sections of index.md, with their links, are the site's menu.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import gallery
from sphinx.application import Sphinx

DOCS = Path(__file__).resolve().parents[1]
ROOT, GENERATED = DOCS.parent, DOCS / "generated"
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")
"""The path in a Markdown link that is not an address."""
CODE = re.compile(r"^```.*?^```", re.S | re.M)
IMAGES = {".png", ".svg"}


def write(page: Path, text: str) -> None:
    """An unchanged page keeps its date, so that Sphinx does not build it again."""
    if not page.exists() or page.read_text("utf-8") != text:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text, "utf-8")


def links(text: str, folder: Path) -> Iterator[Path]:
    """The files and folders that a text in this folder links to."""
    for name in LINK.findall(CODE.sub("", text)):
        if (target := (folder / name).resolve()).exists():
            yield target


def page_of(target: Path) -> Path:
    """The source of the page that shows a file or folder of the repository."""
    if target.is_relative_to(DOCS) or target.suffix in IMAGES:
        return target
    place = GENERATED / target.relative_to(ROOT)
    if target.is_dir():
        return place / "README.md"
    return place if target.suffix in {".md", ".ipynb"} else place.with_name(f"{place.name}.md")


def relinked(text: str, folder: Path, page: Path) -> str:
    """A text from `folder`, with links that work from `page`."""
    known = set(links(text, folder))

    def moved(link: re.Match[str]) -> str:
        if (target := (folder / link[0]).resolve()) not in known:
            return link[0]
        return Path(os.path.relpath(page_of(target), page.parent)).as_posix()

    return LINK.sub(moved, text)


def text_of(target: Path) -> str:
    """What the page of a file or folder says. Its links are relative to that place."""
    name = target.relative_to(ROOT).as_posix()
    if target == gallery.FOLDER:
        return gallery.overview()
    if target.is_dir():
        if (target / "README.md").exists():
            return text_of(target / "README.md")
        files = sorted(path.name for path in target.glob("*.py"))
        return f"# {name}/\n\n" + "".join(f"- [{file}]({file})\n" for file in files)
    if target in gallery.files():
        return gallery.page(target)
    text = target.read_text("utf-8")
    if target.suffix in {".md", ".ipynb"}:
        return text
    return f"# {name}\n\n````{'python' if target.suffix == '.py' else 'text'}\n{text}````\n"


def generate(app: Sphinx) -> None:
    """Follow the links out of docs/, and on from there."""
    own = [page for page in DOCS.rglob("*.md") if not page.is_relative_to(GENERATED)]
    waiting = [target for page in own for target in links(page.read_text("utf-8"), page.parent)]
    written = set()
    while waiting:
        target = waiting.pop()
        if (page := page_of(target)) != target and page not in written:
            text, folder = text_of(target), target if target.is_dir() else target.parent
            waiting += links(text, folder)
            write(page, relinked(text, folder, page))
            written.add(page)
    for page in GENERATED.rglob("*"):
        if page.suffix in {".md", ".ipynb"} and page not in written:
            page.unlink()


def menu(index: str) -> str:
    """A hidden table of contents for each section of the index, from the first link of each row."""
    trees = []
    for title, body in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", index, re.S | re.M):
        rows = re.findall(r"^\| \[(.*?)\]\((.*?)\)", body, re.M)
        entries = "".join(f"{label} <{path}>\n" for label, path in rows)
        trees += [f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}```\n"] * bool(rows)
    return "".join(trees)


def read(app: Sphinx, name: str, source: list[str]) -> None:
    page = Path(app.env.doc2path(name))
    if page.is_relative_to(GENERATED):
        app.env.metadata[name]["orphan"] = True  # It need not be in the menu.
    else:
        source[0] = relinked(source[0], page.parent, page)
    if name == "index":
        source[0] += menu(source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", generate)
    app.connect("source-read", read)
    return {"parallel_read_safe": True}
