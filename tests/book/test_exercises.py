"""Each check accepts its solution and rejects its starter.

These tests read the stored outputs, and `publish.outputs --check` holds the cells to them.
"""

import ast
import builtins
import inspect
import symtable

import pytest

from companion.tutor.answers import check_of, checks_in
from publish.pages import ROOT
from tests.book.chapters import CHAPTERS, split

EXERCISES = [exercise for chapter in CHAPTERS for exercise in split(chapter)[1]]
each_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.label)


def call_in(cell):
    return cell.source.splitlines()[-1]


def verdict_of(cell):
    assert "output-varies" not in cell.metadata.get("tags", [])
    return cell.outputs[-1].data["text/plain"]


def names_in(cells):
    """The global names that the cells set, and those that they use."""
    top = symtable.symtable("\n".join(cell.source for cell in cells), "cells", "exec")
    used, tables = set(), [top]
    for table in tables:
        tables += table.get_children()
        used |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}, used


def test_the_checks_are_those_of_the_exercises():
    written = checks_in(*(path.stem for path in (ROOT / "companion/tutor").glob("*_checks.py")))
    assert sorted(check_of(exercise.label).__name__ for exercise in EXERCISES) == sorted(written)


@each_exercise
def test_the_check_rejects_the_starter_and_accepts_the_solution(exercise):
    (starter,) = exercise.answers
    assert starter.metadata.tags == ["answer", "remove-cell"]
    assert verdict_of(starter).startswith("✗ Not yet")
    (solved,) = (cell for cell in exercise.solution if call_in(cell) == call_in(starter))
    assert verdict_of(solved) == "✓ Right."


@each_exercise
def test_the_check_speaks_of_the_answers_by_their_names(exercise):
    label, *answers = ast.parse(call_in(exercise.answers[0])).body[0].value.args
    assert label.value == exercise.label
    assert [name.id for name in answers] == list(
        inspect.signature(check_of(label.value)).parameters
    )


@each_exercise
def test_an_exercise_stands_alone(exercise):
    taught, _ = names_in(split(exercise.chapter)[0])
    assert names_in(exercise.answers)[0] & taught == set(), "the starter spoils the chapter's names"
    own, used = names_in(exercise.solution)
    assert used - own - taught - set(dir(builtins)) == set(), "it needs another solution"
    assert names_in(exercise.answers)[0] <= own, "the solution would pass on an earlier answer"
