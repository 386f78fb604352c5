"""The command that asks an expert how the tasks are related."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from .console import say
from .options import DataOptions, Method, ModelOptions, Overwrite

if TYPE_CHECKING:
    from ..interview import Strategy


class StrategyName(StrEnum):
    AUTO = "auto"
    INCONSISTENCY = "inconsistency"
    RANDOM = "random"


def interview(
    source: DataOptions,
    model_options: ModelOptions,
    questions: Annotated[int, typer.Option(help="How many questions to ask.", min=1)] = 20,
    batch: Annotated[
        int | None,
        typer.Option(help="The questions between two refits.", min=1, show_default="a list, or 5"),
    ] = None,
    strategy: Annotated[StrategyName, typer.Option(help="How to choose them.")] = StrategyName.AUTO,
    write_sheet: Annotated[
        Path | None, typer.Option(help="Write the questions to a spreadsheet instead of asking.")
    ] = None,
    read_sheet: Annotated[
        Path | None, typer.Option(help="Take the answers from a filled spreadsheet.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save the refitted model.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Answer questions about which tasks are related, to improve the fit.

    Each answer is added at once to the --knowledge file (knowledge.csv by default), which `fit`
    reads. Run the command again to go on.
    """
    from ..fits import PosteriorFit
    from ..interview import Interview
    from ..interview.refitting import taking_knowledge
    from ..storage import kinds
    from ..storage.answer_file import AnswerFile
    from ..storage.atomic import atomic_group
    from ..storage.question_sheet import write_questions
    from .dialogue import NONE_LEFT, Dialogue, add_sheet_answers
    from .fitting import fit_table, solve_options
    from .outputs import check_outputs

    record = AnswerFile(model_options.knowledge or Path("knowledge.csv"))
    inputs = source.table, source.task_table, read_sheet, model_options.omega, model_options.graph
    # These two files are appended to, so they may exist already.
    check_outputs(
        [(record.path, kinds.KNOWLEDGE), (record.skip_path, kinds.QUESTIONS)], inputs, True
    )
    outputs = (write_sheet, kinds.QUESTIONS), (out, kinds.MODEL)
    check_outputs(outputs, [*inputs, record.path, record.skip_path], overwrite)
    if write_sheet and write_sheet.exists() and not overwrite:
        raise InputError(f"{write_sheet} exists, and may hold answers. Name a new file.")
    known = record.path if record.path.exists() else None
    fitted = fit_table(source, replace(_as_kmtrl(model_options), knowledge=known))
    estimator, options = fitted.estimator, solve_options(model_options)
    is_mixed = isinstance(fitted.require_one_problem(), PosteriorFit)
    # The mixed model estimates its variances again at each refit, so it needs unscaled data.
    model, data = (estimator.model, fitted.unscaled) if is_mixed else (fitted.model, fitted.data)
    choosing = estimator.choose_options(estimator.encoder_)
    session = Interview(
        model, data, _soft_strategy(strategy), model_options.seed, choosing=choosing, **options
    )
    for answer in record.open(data.names):
        session.answer(answer.question, answer.reply)

    if read_sheet:
        add_sheet_answers(session, record, read_sheet)
    elif not write_sheet:
        Dialogue(session, record).run(questions, batch)
    asked = session.ask(questions) if write_sheet else []
    if out:
        informed = taking_knowledge(estimator.requested_model())
        estimator.model = informed.replace(constraints=session.knowledge)
        fitted.fit()
    with atomic_group():
        if write_sheet:
            if not asked:
                raise InputError(NONE_LEFT)
            write_questions(asked, write_sheet)
        if out:
            fitted.save(out)
    if write_sheet:
        say(f"Wrote {len(asked)} questions to {write_sheet}. Read it back with --read-sheet.")
    if out:
        say(f"Saved the model to {out}.")


def _as_kmtrl(model_options: ModelOptions) -> ModelOptions:
    """Name the model that `fit` will make of these options once there are answers."""
    from ..interview.refitting import taking_knowledge
    from ..models import KMTRL
    from .choosing import model_name, named_model

    if model_options.method == Method.PAPER:
        raise InputError("The paper's algorithm cannot use soft answers. Leave out --method.")
    model = taking_knowledge(named_model(model_options.model, "squared"))
    return (
        replace(model_options, model=model_name(model))
        if isinstance(model, KMTRL)
        else model_options
    )


def _soft_strategy(strategy: StrategyName) -> "Strategy":
    """The strategy, with answers as penalties: constraints could conflict, and stop `fit`."""
    from ..interview import Inconsistency, Informative, RandomQuestions

    return {
        StrategyName.AUTO: Informative(),
        StrategyName.INCONSISTENCY: Inconsistency(hard=False),
        StrategyName.RANDOM: RandomQuestions(hard=False, triples=True),
    }[strategy]
