"""Questions about tasks whose names a file or a spreadsheet could mangle."""

import mtrlcvx as mx

NAMES = ["oak", "=ash", "Ülm", "007", "002", "1"]
QUESTIONS = [
    mx.Question(("oak", "=ash"), ("oak", "Ülm")),
    mx.Question(("Ülm", "007"), ("Ülm", "002")),
    mx.Question(("oak", "007"), ("oak", "1")),
    mx.Question(("oak", "002"), ("Ülm", "1")),
]
