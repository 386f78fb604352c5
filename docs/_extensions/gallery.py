"""The gallery: a page for each file in formulations/, made from its docstring and its code.

A docstring has a summary, and then paragraphs. One that is indented, or begins with "minimise", is
a formula in Unicode, and is typeset. The one after "In mtrlcvx:" is the package's call.
"""

import ast
import re
import textwrap
import unicodedata
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "formulations"
CALL = "In mtrlcvx:"
SUBSCRIPTS, SUPERSCRIPTS = "₀₁₂₊₋ᵢⱼₖₘₜᵤ", "²⁻¹ᵀ"
OPERATORS = {"tr", "log", "det", "exp", "max", "min", "diag", "loss", "rank"}
SYMBOLS = {
    "‖_*": r"‖_\ast ",
    "^½": "^{1/2}",
    "Ω̂": r"\hat{Ω}",
    "Ω": r"\Omega ",
    "‖": r"\|",
    "−": "-",
    "T}": r"\top}",
    "·": r"\cdot ",
}
OVERVIEW = """# Gallery of formulations

Each page states a problem, names its source if it was published, and solves it. Each is one file in
`formulations/`, which runs by itself on synthetic data.

Task $k$ has the rows $X_k$, the targets $y_k$, the coefficients $w_k$ and the intercept $b_k$.
The columns of $W$ are the $w_k$. A task's *loss* is the mean over its rows, $L$ is the sum of the
tasks' losses, and $\\Omega$ is the covariance of the tasks. See [Models](../docs/models.md).
[The papers, rerun](../docs/papers.md) has the full references for Lin and Zhou, and for Chen.

## Built-in models

Each is solved twice: in plain CVXPY, and by a call of mtrlcvx. The CVXPY pages share no arithmetic
with the package, and its tests hold it against them.

{}

## Extensions

These are not built in. Each file adds its constraint, penalty or loss through the public interface.

{}
"""


def files() -> list[Path]:
    return sorted(FOLDER.rglob("*.py"))


def paragraphs(path: Path) -> list[str]:
    return ast.get_docstring(ast.parse(path.read_text("utf-8")), clean=False).strip().split("\n\n")


def overview() -> str:
    def table(folder: Path) -> str:
        rows = [
            f"| [{path.stem}]({path.relative_to(FOLDER).as_posix()}) "
            f"| {prose(paragraphs(path)[0])} |"
            for path in sorted(folder.glob("*.py"))
        ]
        return "\n".join(["| page | what it is |", "|---|---|", *rows])

    return OVERVIEW.format(table(FOLDER), table(FOLDER / "extensions"))


def page(path: Path) -> str:
    text, described = path.read_text("utf-8"), paragraphs(path)
    if path.parent == FOLDER:
        at = described.index(CALL)
        described, call = described[:at], textwrap.dedent(described[at + 1])
        about = "This reaches the optimum of the page below."
        about += " Here `data = mx.TaskData.from_arrays(Xs, ys)`." * ("data)" in call)
        heading, overview = "In CVXPY", "./"
    else:
        call = "\n".join(re.findall(r"^ *(model = .*)", text, re.M)) + "\nmx.solve(model, data)"
        about = "The file below defines these names, and verifies the answer."
        heading, overview = "The whole file", "../"
    name, code = path.relative_to(FOLDER.parent).as_posix(), text.split('"""', 2)[2].strip()
    parts = [
        f"# {path.name}",
        *map(paragraph, described),
        "## In mtrlcvx",
        about,
        f"```python\n{call}\n```",
        f"## {heading}",
        f"Run it with `python {name}`. The [gallery]({overview}) gives the notation.",
        f"```python\n{code}\n```",
    ]
    return "\n\n".join(parts) + "\n"


def paragraph(text: str) -> str:
    return f"$$\n{formula(text)}\n$$" if text.startswith((" ", "minimise")) else prose(text)


def prose(text: str) -> str:
    """A paragraph on one line, with Markdown's signs escaped outside its code."""
    escaped = re.sub(r"(`+.*?`+)|[*_|$\[]", lambda found: found[1] or "\\" + found[0], text)
    return escaped.replace("\n", " ")


def formula(text: str) -> str:
    """LaTeX for lines such as "subject to  Ω ⪰ 0,  tr Ω = 1". Two spaces end a line's label."""
    rows = []
    for line in text.splitlines():
        label, rest = re.fullmatch(r"\s*(?:([a-z ]+?)\s{2,})?(\S.*)", line).groups()
        parts = map(latex, re.split(r"\s{2,}", rest))
        rows.append(rf"&\text{{{label or ''}}} && " + r" \quad ".join(parts))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def latex(text: str) -> str:
    """Small letters become scripts, Σ with a subscript is a sum, and words are set upright."""

    def word(found: re.Match[str]) -> str:
        if (name := found[0].strip()) in OPERATORS:
            return rf"\operatorname{{{name}}}"
        return rf"\text{{{found[0]}}}".replace("_", r"\_")

    def script(sign: str, found: re.Match[str]) -> str:
        return f"{sign}{{{unicodedata.normalize('NFKC', found[0])}}}"

    text = re.sub(r" ?[a-z][a-z_]+ ?", word, text)
    text = re.sub(f"Σ(?=[{SUBSCRIPTS}])", r"\\sum", text)
    text = re.sub(f"[{SUBSCRIPTS}]+", lambda found: script("_", found), text)
    text = re.sub(f"[{SUPERSCRIPTS}]+", lambda found: script("^", found), text)
    for symbol, command in SYMBOLS.items():
        text = text.replace(symbol, command)
    return text
