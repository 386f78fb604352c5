"""The reference: a page for each public name, from its docstring, and their tables in api.md."""

import inspect
import re
from collections import defaultdict

import gallery
from pages import GENERATED, write
from sphinx.application import Sphinx

import mtrlcvx as mx

FOLDER = GENERATED / "api"
SECTIONS = {
    "data": "Data",
    "solving": "Solving",
    "verification": "Verifying",
    "models": "Models",
    "knowledge": "Statements about tasks",
    "terms": "Losses, penalties and constraints",
    "estimators": "Estimators",
    "selection": "Tuning and comparing",
    "interview": "Interviews",
    "storage": "Files",
    "plots": "Pictures",
    "report": "Pictures",
    "errors": "Errors and warnings",
}
"""A name is listed by the package that defines it."""
FOREIGN_BASES = (
    "object, tuple, BaseException, BaseEstimator, BaseCrossValidator, _MetadataRequester, "
    "_HTMLDocumentationLinkMixin, ReprHTMLMixin"
)
"""Classes whose members other manuals describe."""
SECTION = re.compile(r"^((?:Parameters|Attributes)\n-+\n).*?(?=\n\n\w+\n-{3}|\Z)", re.S | re.M)


def public() -> dict[str, object]:
    """Every public class and function, by its name under mtrlcvx."""
    found = {name: getattr(mx, name) for name in mx.__all__}
    for module in "terms", "plots":
        names = [name for name in found[module].__all__ if name not in found]
        found |= {f"{module}.{name}": getattr(found[module], name) for name in names}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def generate(app: Sphinx) -> None:
    names = public()
    for name, value in names.items():
        module, _, short = f"mtrlcvx.{name}".rpartition(".")
        directive = f".. autofunction:: {short}\n"
        if inspect.isclass(value):
            directive = f".. autoclass:: {short}\n   :members:\n"
            # Inherited members are described once, on the page of a public base if there is one.
            if bases := [base for base in value.__mro__[1:] if base in names.values()]:
                directive += f"\nIt also has the members of `~.{bases[0].__name__}`.\n"
            else:
                directive += f"   :inherited-members: {FOREIGN_BASES}\n"
        title = f"{name}\n{'=' * len(name)}"
        write(FOLDER / f"{name}.rst", f"{title}\n\n.. currentmodule:: {module}\n\n{directive}")
    for page in FOLDER.iterdir():
        if page.stem not in names:
            page.unlink()


def add_tables(app: Sphinx, name: str, source: list[str]) -> None:
    if name != "api":
        return
    rows = defaultdict(str)
    for short, value in public().items():
        summary = gallery.prose(inspect.getdoc(value).split("\n\n")[0])
        section = SECTIONS[value.__module__.split(".")[1]]
        rows[section] += f"| {{py:obj}}`{short} <mtrlcvx.{short}>` | {summary} |\n"
    for section in dict.fromkeys(SECTIONS.values()):
        source[0] += f"\n## {section}\n\n| name | what it is |\n|---|---|\n{rows[section]}"


def is_scikit_learns(app: Sphinx, what: str, name: str, *_: object) -> bool | None:
    """Leave out the methods that scikit-learn adds to each estimator for its metadata."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def with_sections_of_bases(
    app: Sphinx, what: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    """Replace a sentence that refers to base classes without a page by those classes' sections.

    The estimators share their parameters and attributes in this way.
    """
    if not inspect.isclass(value):
        return
    text = "\n".join(lines)
    named = [base for base in value.__mro__[1:] if f"`{base.__name__}`" in text]
    for base in named:
        if base not in public().values() and (section := SECTION.search(inspect.getdoc(base))):
            heading = section[1]
            text = re.sub(rf"`[^.]*(?<=`){base.__name__}`[^.]*\.", "", text)
            if heading in text:
                text = text.replace(heading, section[0] + "\n")
            else:
                text += f"\n\n{section[0]}"
    lines[:] = text.split("\n")


def as_written(
    app: Sphinx, what: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    """Keep the signs of mathematics, and names such as coef_, from being read as markup.

    A paragraph that is indented before the first section is a formula, and keeps its lines.
    """
    text = "\n".join(lines)
    code = r"(``.*?``|`.*?`|^ *>>>.*?(?:\n\n|\Z)|\*\w[\w ]*\*)"
    signs = r"\||(?<=\s)\*(?=\S)|(?<=[^\W_])_(?![\w])(?! :)"
    paragraphs, is_body = text.split("\n\n"), True
    for at, paragraph in enumerate(paragraphs):
        is_body = is_body and not re.match(r".*\n-{3,}", paragraph)
        if is_body and at and paragraph.startswith("    "):
            paragraphs[at] = f".. code-block:: text\n\n{paragraph}"
        else:
            paragraphs[at] = re.sub(
                f"{code}|{signs}", lambda m: m[1] or "\\" + m[0], paragraph, flags=re.S | re.M
            )
    lines[:] = "\n\n".join(paragraphs).split("\n")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", generate)
    app.connect("source-read", add_tables)
    app.connect("autodoc-skip-member", is_scikit_learns)
    app.connect("autodoc-process-docstring", with_sections_of_bases, priority=90)
    app.connect("autodoc-process-docstring", as_written, priority=100)  # Before numpydoc.
    return {"parallel_read_safe": True}
