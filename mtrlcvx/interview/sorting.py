"""Questions that build a picture of all the tasks, by sorting them into ever smaller groups.

Two unlike tasks of a group serve as its *anchors*, and each other member is asked which of them it
is more related to. That splits the group in three: those that go with the first anchor, those that
go with the second, and those that go with neither, for which the reply was "same" or "skip". Each
part is then sorted in turn. This is the comparison tree of Haghiri, Ghoshdastidar and von Luxburg
(2017), with a third branch, and with anchors from the fit.

The tree is rebuilt from the answers whenever questions are wanted. So it follows an undone answer,
and a later interview goes on from a knowledge file.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data import TaskIndex
from .questions import Question
from .strategy import InterviewState

SMALLEST_GROUP = 6
"""Smaller groups are left whole. Sorting them tells less than questions about near ties do."""
PATIENCE = 5
"""If the first replies are this many ties, the anchors are alike, and others are tried. More wastes
questions on such anchors, and fewer drops good ones that many tasks go with neither of."""


class Group(NamedTuple):
    """Tasks that the answers have not told apart, by position, in the order of asking."""

    members: list[int]
    n_failures: int = 0  # The pairs of anchors that did not split it.
    n_waiting: int = 0  # The sortings of it that have been asked for, and not yet answered.

    @property
    def urgency(self) -> tuple[int, float]:
        """Large groups come first, but each failure makes it likelier that a group is uniform."""
        return -self.n_waiting, len(self.members) / 2**self.n_failures


def sorting_questions(interview: InterviewState) -> Iterator[Question]:
    """The questions that are still open, a group at a time."""
    names, known, pending = interview.data.names, interview.known, set(interview.pending)
    begun = _sortings_begun(interview)
    # The order must not depend on the targets. Otherwise the first answers would be a biased
    # sample, on which the marginal likelihood would misjudge them all.
    groups = [Group(np.lexsort([interview.rng.random(len(names)), interview.data.mass]).tolist())]
    while groups := [group for group in groups if len(group.members) >= SMALLEST_GROUP]:
        groups.remove(group := max(groups, key=lambda group: group.urgency))
        if not (anchors := _earlier_anchors(group, begun) or _new_anchors(group, interview)):
            continue
        a, b = anchors
        questions = {k: Question.at((k, a, k, b), names) for k in group.members if k not in anchors}
        sides = {
            k: known.side(question)
            for k, question in questions.items()
            if question not in pending and not known.is_open(question)
        }
        if len(sides) >= PATIENCE and not any(sides.values()):
            groups.append(group._replace(members=[*questions], n_failures=group.n_failures + 1))
        elif len(sides) < len(questions):
            yield from questions.values()
            # If yet more are wanted before these are answered, as for a sheet, the group is
            # sorted again by other anchors.
            groups.append(group._replace(n_waiting=group.n_waiting + 1))
        else:
            sides |= {a: 1, b: -1}
            groups += [Group([k for k in group.members if sides[k] == s]) for s in (1, -1, 0)]


def _sortings_begun(interview: InterviewState) -> dict[tuple[int, ...], set[int]]:
    """Each pair of anchors so far, from the earliest, with the tasks that were held against it."""
    tasks, begun = TaskIndex(interview.data.names), defaultdict(set)
    for question in interview.known.asked:
        for subject in question.subject:
            begun[tuple(sorted(tasks[name] for name in question.anchors))].add(tasks[subject])
    return begun


def _earlier_anchors(group: Group, begun: dict[tuple[int, ...], set[int]]) -> tuple[int, ...]:
    """Take out of `begun` the first pair that has served two members of the group, if any has."""
    members = set(group.members)
    for anchors, subjects in begun.items():
        if members.issuperset(anchors) and len(members & subjects) > 1:
            del begun[anchors]
            return anchors
    return ()


def _new_anchors(group: Group, interview: InterviewState) -> tuple[int, ...]:
    """The members at the two ends of a principal axis of the group's coefficients.

    It is the first axis that no waiting sorting has used. There are none if the axes run out.
    """
    members = np.sort(group.members)
    points = interview.fit.W.T[members]
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).U.T
    if group.n_waiting >= len(axes):
        return ()
    return tuple(sorted(members[np.argsort(axes[group.n_waiting])[[0, -1]]].tolist()))
