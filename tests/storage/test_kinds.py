import openpyxl
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.errors import InputError
from mtrlcvx.storage.table_file import write_table

FRAME = pd.DataFrame({"task": list("abc"), "value": -0.5})


def test_knowledge_replaces_neither_data_nor_other_sheets(tmp_path):
    write_table(FRAME, data := tmp_path / "data.csv")
    mx.write_knowledge([mx.Sign(("a", "b"))], workbook := tmp_path / "book.xlsx")
    mx.write_knowledge([mx.Sign(("a", "c"))], workbook)
    book = openpyxl.load_workbook(workbook)
    book.create_sheet("notes")
    book.save(workbook)
    for path in (data, workbook):
        with pytest.raises(InputError, match="holds something else"):
            mx.write_knowledge([], path)
        mx.write_knowledge([], path, overwrite=True)
        assert mx.read_knowledge(path) == []
