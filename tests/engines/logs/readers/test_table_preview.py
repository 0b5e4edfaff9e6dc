from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.table_preview import TrialImport, preview_table


class DrugOptions(TableOptions):
    drug: str = "drug"


def test_a_table_that_is_no_log_has_a_preview_with_its_own_options(file):
    def attempt(table, options):
        faults = RowErrors(table)
        faults.add(table.frame[options.drug].is_null(), "it has no drug")
        faults.refuse_unless(options.skip_bad_rows)
        return TrialImport(options, faults.first_rows(), faults.count, {"notes": ["Tried."]})

    shown = preview_table(file("drug,atc\n1,N03\n,N02\n"), DrugOptions(), ["drug"], attempt).model_dump(
        mode="json"
    )
    assert shown["options"] == {"drug": "drug", "skip_bad_rows": False, "encoding": None, "sheet": None}
    assert (shown["bad_rows"], shown["notes"]) == ([[3, "it has no drug"]], ["Tried."])
    assert shown["problem"]["field"] == "skip_bad_rows"
