"""The expressions that a user's function returns, read from its source code, for printing."""

import ast
import copy
import inspect
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["cost", "constraint", "other", "definition"]
"""What a piece of a function is, as far as its syntax shows."""
SIGNS = {" <= ": " ≤ ", " >= ": " ≥ ", " == ": " = ", " << ": " ⪯ ", " >> ": " ⪰ ", " * ": " · "}
MODULES = re.compile(r"(?<![\w.])(cp|cvx|cvxpy|np|numpy)\.")


class Piece(NamedTuple):
    role: Role
    text: str


def pieces_of(function: object, symbols: Mapping[str, str] = {}) -> list[Piece] | None:
    """What a function returns, after its local definitions, with these symbols for names.

    It is None if there is no source, or if the body is more than assignments and a return.
    """
    if not inspect.isfunction(function) or (body := _body(function.__code__)) is None:
        return None
    *definitions, result = body
    if not isinstance(result, ast.Return) or result.value is None:
        return None
    if not all(isinstance(line, ast.Assign) for line in definitions):
        return None
    items = result.value.elts if isinstance(result.value, ast.List | ast.Tuple) else [result.value]
    pieces = [Piece("definition", _text(line, symbols)) for line in definitions]
    return pieces + [Piece(_role(item), _text(item, symbols)) for item in items]


@lru_cache(maxsize=256)
def _body(code: CodeType) -> list[ast.stmt] | None:
    """The statements of the innermost function that spans all of this code's instructions."""
    try:
        tree = _parsed("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):  # It was typed at a prompt, or the file has changed.
        return None
    spans = [(a, c, b, d) for a, b, c, d in code.co_positions() if a and b and d and c is not None]
    for node in reversed(list(_around(tree, code.co_firstlineno))):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (
                node.decorator_list[0] if node.decorator_list else node
            ).lineno == code.co_firstlineno:
                return node.body[ast.get_docstring(node) is not None :] or None
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and spans:
            body = node.body
            start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
            if all(start <= span[:2] and span[2:] <= end for span in spans):
                return [ast.Return(body)]
    return None


def _around(tree: ast.AST, line: int) -> Iterator[ast.AST]:
    """The nodes that span this line, with their decorators, each before its children."""
    yield tree
    for node in ast.iter_child_nodes(tree):
        first = getattr([*getattr(node, "decorator_list", []), node][0], "lineno", line)
        if first <= line <= getattr(node, "end_lineno", line):
            yield from _around(node, line)


@lru_cache(maxsize=4)
def _parsed(source: str) -> ast.Module:
    return ast.parse(source)


def _role(item: ast.expr) -> Role:
    match item:
        case ast.Compare() | ast.BinOp(op=ast.LShift() | ast.RShift()):
            return "constraint"
        case ast.BinOp(op=ast.Mult() | ast.Div(), left=left) if not isinstance(left, ast.List):
            return "cost"
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=left):
            return "cost" if _role(left) == "cost" else "other"
        case ast.UnaryOp(op=ast.USub()):
            return "cost"
        case ast.Call(func=ast.Attribute(attr=name)) if name.islower():
            return "cost" if MODULES.match(ast.unparse(item)) else "other"
    return "other"


def _text(node: ast.AST, symbols: Mapping[str, str]) -> str:
    for part in ast.walk(node := copy.deepcopy(node)) if symbols else ():
        if isinstance(part, ast.Name):
            part.id = symbols.get(part.id, part.id)
    text = MODULES.sub("", ast.unparse(node))
    for sign, symbol in SIGNS.items():
        text = text.replace(sign, symbol)
    return text
