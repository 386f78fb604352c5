"""Programs straight from the compiler, with nothing inlined, eliminated or reused."""

from mtrlcvx.compiler.compile import compile_parts, decomposed


def compile_form(form, given, name):
    return compile_parts(decomposed(form, {each.variable.id for each in given}), given, name)
