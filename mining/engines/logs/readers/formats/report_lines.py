"""Finds the rules, row counts, totals and footers that database clients and spreadsheets add to a table."""

import math
import re
from collections.abc import Sequence

import polars as pl

Row = Sequence[str | None]

_SAMPLE_ROWS = 1000
_FOOTER_ROWS = 20
_LABEL_COLUMNS = 10
_MAX_LENGTH = 300
_NULLS = ("NULL", "null", "-")  # What a query's rollup leaves in the columns that it does not sum.
_RULE = re.compile(r"[-=_+|:─━═┼ ]+")
_ROWS = (
    r"(?:rows?|records?|lignes?|enregistrements?|zeilen?|datens[aä]tze?|filas?|registros?|rig[ah]e?|rij(?:en)?"
    r"|linhas?|wiersz[ey]?|rad(?:er)?|rækker?|строк[аи]?)(?:\(\w+\))?"
)
_COUNT = r"\d[\d.,' ]*"
# What psql, mysql, SQL*Plus, DB2, sqlcmd, SSMS and report writers print on a line of its own.
_STATUS = re.compile(
    "|".join(
        (
            rf"\({_COUNT}(?:{_ROWS}(?: [^()]+)?|行[^()]*)\)",
            rf"{_COUNT}{_ROWS}(?: in set.*|(?: [^\W\d]+(?:\(\w+\))?){{0,2}}\.?)",
            rf"(?:number|no\.?) of {_ROWS} ?[:=] ?{_COUNT}",
            rf"\((?:{_ROWS} \w+|\w+ {_ROWS}): {_COUNT}\)",
            r"(?:page|seite|p[aá]gina) \d+(?: ?(?:of|sur|von|de|di|van|/) ?\d+)?",
            r"(?:completion time|elapsed|time|durée|zeit|abschlusszeit|heure de fin) ?: \d.*",
            r"sql>.*|warning: null value is eliminated.*|commands completed successfully\.",
        )
    ),
    re.IGNORECASE,
)
_FOOTER = re.compile(
    r"\W*(?:end of|printed|generated|exported|extracted|report (?:run|date|generated)|run (?:on|by|date|at)"
    r"|(?:source|notes?|quelle|stand|fuente) ?:|confidential|imprimé|édité|généré|fin d[uel]+ |gedruckt"
    r"|erstellt|impreso|generado|stampato|afgedrukt).*",
    re.IGNORECASE | re.DOTALL,
)
_TOTAL_WORDS = (
    r"(?:(?:grand?|sub|sous)[- ]?)?tota(?:ls?|le|li|ux|al|les|lt)(?: g[eé]n[eé]rale?| geral| complessivo)?"
    r"|eindtotaal|sum|somme|(?:gesamt|zwischen|end)?summe|suma|summa|soma|(?:ins)?gesamt"
    r"|(?:gesamt|teil)?ergebnis|razem|celkem|yhteensä|i alt|toplam|итого|всего|合計|合计|总计|総計"
    r"|^all$|overall|count|average|mean|median|moyenne|mittelwert|anzahl|promedio|gemiddelde"
)
# "Total", "Total: 12", "Total for Ward 2" and, as Excel names a subtotal, "Ward 2 Total".
_TOTAL = re.compile(
    rf"\W*(?:(?P<before>.+?) )??(?:{_TOTAL_WORDS})(?: (?:for |of |pour |de |für )?(?P<after>[^:=]+?))??"
    rf"(?: ?[:=] ?{_COUNT}[^\W\d]*|\W*)",
    re.IGNORECASE,
)
_COUNTED = re.compile(
    rf"(?:number of |\()?(?:{_COUNT})?"
    rf"(?:{_ROWS}|patients?|cases?|events?|costs?|amount|count|visits|stays|admissions)",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(?:[^\w\s]{1,2} ?|[A-Z]{3} )?\d[\d\s.,']*(?:[^\w\s]|[^\W\d]+)?|\d+:\d\d(?::\d\d)?")
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}|(?:19|20)\d\d[01]\d[0-3]\d\d*")
_MAY_BE_ONE = rf"(?i)^[\W_]|^{_COUNT}{_ROWS}|^(?:page|seite|p[aá]gina) |^sql>|: |{_TOTAL_WORDS}"


def is_rule(row: Row) -> bool:
    text = "".join(filter(None, row))
    return bool(_RULE.fullmatch(text)) and any(len(cell or "") > 1 for cell in row) and len(text) > 2


def find_report_lines(frame: pl.DataFrame, numbers: pl.Series) -> list[int]:
    """Return the indices of the rows that are no data. `numbers` has each row's number in the file.

    A total holds nothing but its name and amounts, and leaves empty a column that the data fills.
    """
    if frame.is_empty():
        return []
    frame = frame.rename({name: str(index) for index, name in enumerate(frame.columns)})
    head = frame.head(_SAMPLE_ROWS)
    plain = head.filter(~_labels(head).str.contains(_MAY_BE_ONE).fill_null(True))
    plain = plain.head(max(plain.height - 1, 1)) if plain.height else head.head(1)
    filled = [index for index, cells in enumerate(plain) if cells.count() >= 0.9 * plain.height]
    table = _Table(frame, filled)
    found = {index for index, row in table.suspects() if table.is_report_line(row, index)}
    for rule in {row for row in head[sorted(at for at in found if at < head.height)].rows() if is_rule(row)}:
        is_same = pl.all_horizontal(pl.nth(at).eq_missing(cell) for at, cell in enumerate(rule))
        found.update(frame.select(is_same).to_series().arg_true())
    return sorted(found | table.closing_rows(found, numbers))


class _Table:
    def __init__(self, frame: pl.DataFrame, filled: list[int]) -> None:
        self.frame = frame
        self.filled = filled  # The columns that nearly every row of data fills.
        self._names: dict[int, set[str]] = {}

    def suspects(self) -> list[tuple[int, Row]]:
        """Return the rows whose first cell is suspect, among the first, the last and those with a gap."""
        frame = self.frame
        wanted = ~pl.int_range(pl.len()).is_between(_SAMPLE_ROWS, frame.height - _FOOTER_ROWS)
        gaps = [pl.nth(at).is_null() for at in self.filled if frame[:, at].has_nulls()]
        indices = frame.select(pl.any_horizontal(wanted, *gaps)).to_series().arg_true()
        indices = indices.filter(_labels(frame[:, :_LABEL_COLUMNS][indices]).str.contains(_MAY_BE_ONE))
        return list(zip(indices, frame[indices].rows(), strict=True))

    def is_report_line(self, row: Row, index: int) -> bool:
        cells = _cells(row)
        if is_rule(row):
            return True
        if not cells or max(map(len, cells.values())) > _MAX_LENGTH:
            return False
        if len(cells) < max(len(self.filled), 2) and _STATUS.fullmatch(",".join(cells.values())):
            return True
        (column, label), *others = cells.items()
        if not (total := _TOTAL.fullmatch(label)) or not all(_is_amount(cell) for _, cell in others):
            return False
        for subject in filter(None, total.groups()):  # "Total protein" is a test.
            if not (_COUNTED.fullmatch(subject) or subject in self._names_in(column)):
                return False
        if self._has_gap(cells):
            return label not in self._names_in(column)
        return index == self.frame.height - 1 and self._holds_sums(dict(others), index)

    def closing_rows(self, found: set[int], numbers: pl.Series) -> set[int]:
        """Return the remarks under the table, and a last row of sums that has no name."""
        closing, remarks = set(), set()
        for index in range(self.frame.height - 1, max(self.frame.height - _FOOTER_ROWS, 0), -1):
            cells = _cells(self.frame.row(index))
            text = ",".join(cells.values())[:_MAX_LENGTH]  # The separator may have cut "1,234 rows" in two.
            if index not in found:
                if not self._has_gap(cells) or len(self.filled) < 2:
                    break
                is_named = len(cells) <= 2 and (_FOOTER.fullmatch(text) or _STATUS.fullmatch(text))
                if is_named or (self.filled[0] not in cells and self._holds_sums(cells, index)):
                    closing.add(index)
                elif len(cells) == 1 and " " in text and len(self.filled) > 2:
                    remarks.add(index)
                else:
                    break
            if numbers[index] > numbers[index - 1] + 1:  # Any sentence is a remark, below an empty row.
                closing |= remarks
        return closing

    def _has_gap(self, cells: dict[int, str]) -> bool:
        return any(at not in cells for at in self.filled)

    def _names_in(self, column: int) -> set[str]:
        """Return what the whole rows hold in a column. A test may be called "Count"."""
        if column not in self._names:
            whole = [~pl.nth(at).is_in(_NULLS) for at in self.filled]
            self._names[column] = set(
                self.frame.select(pl.nth(column).filter(pl.nth(column).is_not_null(), *whole).unique())[:, 0]
            )
        return self._names[column]

    def _holds_sums(self, cells: dict[int, str], index: int) -> bool:
        """Return whether each cell is the sum of the several numbers above it."""
        for at, cell in cells.items():
            own = _numbers(pl.Series([cell]))[0]
            if not own:
                return False
            above = _numbers(self.frame[:index, at])
            if (above != 0).sum() < 2 or not math.isclose(above.sum(), own, rel_tol=1e-6):
                return False
        return bool(cells)


def _labels(frame: pl.DataFrame) -> pl.Series:
    """Return each row's first cell that is not empty."""
    cells = (
        pl.when(~pl.nth(at).is_in(_NULLS)).then(pl.nth(at)) for at in range(min(frame.width, _LABEL_COLUMNS))
    )
    return frame.select(pl.coalesce(cells)).to_series()


def _cells(row: Row) -> dict[int, str]:
    return {at: cell for at, cell in enumerate(row) if cell and cell not in _NULLS}


def _is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell)) and not _DATE.fullmatch(cell)


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
