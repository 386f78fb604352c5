import pytest

import mtrlcvx as mx
from mtrlcvx import knowledge
from mtrlcvx.storage.knowledge_file import append_knowledge, read_knowledge, write_knowledge

NAMES = ["007", "=sum", "Zoë, Ltd", "total"]
A, B, C, D = NAMES
PRIOR = [[2, 0, 0, -0.5], [0, 1, 0.1, 0], [0, 0.1, 1, 0], [-0.5, 0, 0, 3]]
EVERY_KIND = [
    mx.Order((A, B), (A, C)),
    mx.Order((A, B), (C, D), margin=1e-8, confidence=0.15),
    mx.Similar((A, B), (C, D), tolerance=0.125),
    mx.Sign((A, B), -1, margin=0),
    mx.Bound((A, A), lower=-0.25, upper=1 / 3),
    mx.Independent((B, D), confidence=2),
    mx.MustLink((C, D), 0.01),
    mx.Ranking([(A, B), (A, C), (A, D)], confidence=1.5),
    mx.Ranking([(B, C), (B, D)]),
    mx.Clusters([[A, C], [B, D]]),
    mx.EqualVariances(),
    mx.EqualVariances([A, B]),
    mx.NearPrior(PRIOR, 0.2, NAMES),
    mx.Decay(NAMES),
]
HEADER = "kind,task1,task2,task3,task4,confidence\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "knowledge.csv"


def test_the_list_above_has_every_kind():
    kinds = {getattr(mx, name) for name in knowledge.__all__ if hasattr(mx, name)}
    assert set(map(type, EVERY_KIND)) == kinds


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_every_kind_comes_back(path, suffix):
    write_knowledge(EVERY_KIND, path.with_suffix(suffix))
    assert read_knowledge(path.with_suffix(suffix), NAMES) == EVERY_KIND


def test_appending_one_at_a_time(path):
    write_knowledge([], path)
    assert read_knowledge(path) == []
    for statement in EVERY_KIND:
        append_knowledge([statement], path)
    assert read_knowledge(path) == EVERY_KIND


def test_a_file_as_a_person_types_it(path):
    path.write_text(
        "What we know\n\nKind;Task1;Task2;Task3;Task4;Distance;Confidence;Why\n"
        "Order;7;b;7;c;;0,5;same owner\nMust link;b;c;;;0,1\n;;;;;;;only a remark\n"
        "ranking;b;c;;;;2\n;7;c;;;;2\n"
    )
    expected = [
        mx.Order(("007", "b"), ("007", "c"), confidence=0.5),
        mx.MustLink(("b", "c"), 0.1),
        mx.Ranking([("b", "c"), ("007", "c")], confidence=2),
    ]
    assert read_knowledge(path, ["007", "b", "c"]) == expected

    added = mx.Sign(("b", "c"), -1, confidence=0.25)
    append_knowledge([added], path)
    assert read_knowledge(path, ["007", "b", "c"]) == [*expected, added]
    assert "What we know" in path.read_text()
    assert "same owner" in path.read_text()


def test_orders_by_the_papers_indices(path):
    path.write_text("i1,j1,i2,j2\n0,1,2,1\n")
    append_knowledge([mx.Independent((0, 2))], path)
    assert read_knowledge(path, range(3)) == [mx.Order((0, 1), (2, 1)), mx.Independent((0, 2))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEADER + "order,north,south,north,eats",
            "row 2: Unknown task 'eats'. Did you mean 'east'",
        ),
        (HEADER + "\noder,north,south,north,east", "row 3: Unknown kind 'oder'. Did you mean"),
        (HEADER + "order,north,south,north", "row 2: This order statement needs a task4"),
        (HEADER + "sign,north,south,east", "no use for the task3 'east'"),
        (HEADER + "must-link,north,south", "needs a distance"),
        (HEADER + "sign,north,south\n,north,east", "row 3: The kind is empty"),
        (HEADER + "sign,north,south,,,high", "row 2, column 'confidence': 'high' is not a number"),
        (HEADER + "sign,north,south,,,-1", "row 2: The confidence must not be negative"),
        (HEADER + "order,north,east,east,north", "row 2: .* compared with itself"),
        (HEADER + "decay,north\ndecay,south\ndecay,east", "leave the kind empty"),
        (HEADER + "ranking,north,east\n,north,south,,,2", "confidence '2' on its row 2 of 2"),
        ("kind,task1,task2,confidance\nsign,north,east,1", "rename the column 'confidance'"),
        ("shop,sales\nnorth,1", "Unknown column 'kind'"),
    ],
)
def test_faults_are_named(path, text, message):
    path.write_text(text)
    with pytest.raises(mx.InputError, match=message):
        read_knowledge(path, ["north", "south", "east"])


def test_code_cannot_be_written(path):
    with pytest.raises(mx.InputError, match="Only built-in"):
        write_knowledge([lambda omega: []], path)
