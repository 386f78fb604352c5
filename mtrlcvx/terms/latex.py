"""Escape users' words for LaTeX, and turn the LaTeX of a term's `formula` into Unicode text.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

import re
import unicodedata

ESCAPES = {
    **{letter: "\\" + letter for letter in "{}$#%&_"},
    **{"\\": r"\backslash", "^": r"\wedge", "~": r"\sim", "<": r"\lt", ">": r"\gt"},
}
SIGNS = {
    **{"sum": "Σ", "ell": "ℓ", "lambda": "λ", "le": "≤", "ge": "≥", "cdot": "·", "top": "T"},
    **{"preceq": "⪯", "succeq": "⪰", "|": "‖", " ": " "},
}
SCRIPTS = {
    "_": str.maketrans("0123456789ijkl+", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗ₊"),
    "^": str.maketrans("0123456789-T", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ"),
}
WORDS = re.compile(r"\\text\{([^}]*)\}|\{(" + "|".join(map(re.escape, ESCAPES.values())) + r")\}")


def text(words: str) -> str:
    """LaTeX for any words. MathJax reads no escapes within \\text, so they stand outside it."""
    pieces = re.split(f"([{re.escape(''.join(ESCAPES))}])", " ".join(words.splitlines()))
    return "".join(f"{{{ESCAPES[x]}}}" if x in ESCAPES else rf"\text{{{x}}}" for x in pieces if x)


def plain_text(latex: str) -> str:
    r"""Unicode for a formula.

    Examples
    --------
    >>> plain_text(r"\frac{\lambda_1}{2} \|W\|^2")
    '(λ₁/2) ‖W‖²'
    """
    letters = {escape: letter for letter, escape in ESCAPES.items()}
    pieces = WORDS.split(latex)
    mathematics, words, escapes = pieces[::3], [*pieces[1::3], ""], [*pieces[2::3], None]
    # Words are set aside as private characters, so that nothing in them is read as mathematics.
    marks = [chr(0xF0000 + at) for at in range(len(words))]
    marked = "".join(part + mark for part, mark in zip(mathematics, marks, strict=True))
    found = (letters[e] if e else w for w, e in zip(words, escapes, strict=True))
    return _unicode(marked).translate(dict(zip(map(ord, marks), found, strict=True)))


def _unicode(latex: str) -> str:
    """Replace commands, subscripts, superscripts and fractions."""
    latex = re.sub(r"\\operatorname\{(\w+)\}", r"\1", latex)
    latex = re.sub(r"\\(?!frac)([A-Za-z]+|[| ])", lambda found: _sign(found[1]), latex)
    latex = re.sub(r"([_^])(?:\{([^{}]*)\}|(.))", _script, latex)
    return re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1/\2)", latex).replace(" - ", " − ")


def _sign(command: str) -> str:
    """A command that is neither listed nor a Greek letter, such as \\log, reads as its name."""
    try:
        case = "CAPITAL" if command[0].isupper() else "SMALL"
        return SIGNS.get(command) or unicodedata.lookup(f"GREEK {case} LETTER {command}")
    except KeyError:
        return command


def _script(found: re.Match[str]) -> str:
    """A subscript or superscript in Unicode's small letters, or in brackets if it lacks one."""
    kind, letters = found[1], found[2] or found[3] or ""
    if all(ord(letter) in SCRIPTS[kind] for letter in letters):
        return letters.translate(SCRIPTS[kind])
    return (
        kind + letters if len(letters) == 1 else f"[{letters}]" if kind == "_" else f"^({letters})"
    )
