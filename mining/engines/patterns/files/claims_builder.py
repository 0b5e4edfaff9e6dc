"""Builds claims from their files, of which any may be missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.patterns.catalogue import Catalogues
from mining.engines.patterns.claims import NEVER, Claims, People, Periods, Records
from mining.engines.patterns.codes import ATC, ICD_10, Hierarchy, canonical
from mining.engines.patterns.files import french
from mining.engines.patterns.files.cells import distinct_texts
from mining.engines.patterns.files.roles import OF_PATIENTS, RECORDS
from mining.engines.patterns.knowledge import Drug, Knowledge
from mining.engines.words import counted

_NO_RECORDS = {"patient": pl.String, "day": pl.Int32, "code": pl.String}
_OPEN_END = 3_000_000  # Past the year 9999.


def build_claims(parts: Iterable[tuple[str, pl.DataFrame]]) -> Claims:
    """Build claims from (kind, table) pairs. Tables of one kind add up; the later holds for a code."""
    by_kind = _by_kind(parts)
    frames, patients = _joined(by_kind), _patients(by_kind)
    delivered, diagnosed = (_records(frames[kind], patients) for kind in RECORDS)
    periods = _periods(frames["periods"], patients) if "periods" in frames else None
    knowledge = _knowledge(frames, by_kind["codes"], delivered.codes)
    last_day = max(int(it.day.max(initial=0)) for it in (delivered, diagnosed))
    people = _people(frames["patients"], patients, last_day) if "patients" in frames else None
    return Claims(
        patients.to_list(), delivered, diagnosed, periods, knowledge, _stays(frames, patients), people
    )


def tally(records: pl.DataFrame) -> pl.DataFrame:
    """Return deliveries or diagnoses as a row a code, with its `count` and any label."""
    label = [pl.col("label").drop_nulls().mode().min()] if "label" in records else []
    is_concept = [pl.col("is_concept").any()] if "is_concept" in records else []
    return records.group_by("code").agg(*label, *is_concept, count=pl.len()).sort("code")


def catalogues(parts: Iterable[tuple[str, pl.DataFrame]]) -> Catalogues:
    """Build catalogues from the parts of `build_claims`, with tallies in place of the records."""
    by_kind = _by_kind(parts)
    drugs, diagnoses = Counter[str](), Counter[str]()
    for counts, kind in zip((drugs, diagnoses), RECORDS, strict=True):
        for table in by_kind[kind]:
            counts.update(dict(table.select("code", "count").iter_rows()))
    frames = _joined(by_kind)
    return Catalogues(_knowledge(frames, by_kind["codes"], sorted(drugs)), drugs, diagnoses)


def _by_kind(parts: Iterable[tuple[str, pl.DataFrame]]) -> dict[str, list[pl.DataFrame]]:
    by_kind = defaultdict(list)
    for kind, frame in parts:
        by_kind[kind].append(frame)
    return by_kind


def _joined(by_kind: Mapping[str, Sequence[pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    frames = {kind: _stacked(tables) for kind, tables in by_kind.items() if tables}
    return dict.fromkeys(RECORDS, pl.DataFrame(schema=_NO_RECORDS)) | frames


def _stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join the tables of one kind. Those of large files have categories, each its own, in place of text."""
    if len(tables) > 1 and any(table.select(cs.categorical()).width for table in tables):
        shared = pl.Categorical(pl.Categories.random())
        tables = [table.cast({cs.categorical() | cs.string(): shared}) for table in tables]
    return pl.concat(tables, how="diagonal")


def _knowledge(
    frames: Mapping[str, pl.DataFrame], lists: Sequence[pl.DataFrame], delivered: Sequence[str]
) -> Knowledge:
    drugs = _drugs(frames, delivered)
    named = {canonical(code): label for code, label in _own_labels(frames["deliveries"]).items()}
    classes = _hierarchy(lists, _substances(drugs) | named, of_drugs=True)
    diagnoses = frames["diagnoses"]
    concepts = diagnoses.filter("is_concept")["code"].unique() if "is_concept" in diagnoses else ()
    return Knowledge(drugs, classes, _hierarchy(lists, _own_labels(diagnoses), concepts, of_drugs=False))


def _patients(by_kind: Mapping[str, Sequence[pl.DataFrame]]) -> pl.Series:
    """Return the patients who have a record, in order."""
    named = {
        kind: [distinct_texts(table["patient"]) for table in by_kind.get(kind, ())] for kind in OF_PATIENTS
    }
    for one, other in combinations(chain(*named.values()), 2):
        check_leading_zeros(one, other)
    with_records = chain(*(named[kind] for kind in RECORDS))
    return pl.concat([pl.Series("patient", [], pl.String), *with_records]).unique().sort()


def check_leading_zeros(patients: pl.Series, others: pl.Series) -> None:
    """Refuse files of which only one writes patients with leading zeros.

    A spreadsheet drops them, which would part some patients' diagnoses from their drugs unnoticed.
    """
    for kept, lost in ((patients, others), (others, patients)):
        padded = kept.filter(kept.str.contains("^0[0-9]+$"))
        if padded.is_empty() or lost.str.contains("^0[0-9]+$").any():
            continue
        bare = padded.str.strip_chars_start("0")
        if count := int((bare.is_in(lost.implode()) & ~bare.is_in(kept.implode())).sum()):
            raise Refusal(
                f"One file writes {counted(count, 'patient')} with leading zeros, as in 007, and another "
                "without, as in 7. Export that column as text, so that every file writes them the same way."
            )


def _numbered(column: pl.Series, names: pl.Series) -> NDArray[np.int32]:
    if column.dtype == pl.String:
        return column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).to_numpy()
    categories = names.cast(column.dtype).to_physical().to_numpy()
    numbers = np.zeros(categories.max(initial=0) + 1, np.int32)
    numbers[categories] = np.arange(len(names))
    return pl.Series(numbers).gather(column.to_physical()).to_numpy()


def _records(frame: pl.DataFrame, patients: pl.Series) -> Records:
    codes = distinct_texts(frame["code"]).sort()
    quantity = frame["quantity"].to_numpy() if "quantity" in frame else np.ones(frame.height, np.int32)
    patient, code = _numbered(frame["patient"], patients), _numbered(frame["code"], codes)
    supply = frame["supply"].fill_null(0).to_numpy() if "supply" in frame else None
    inpatient = frame["inpatient"].fill_null(False).to_numpy() if "inpatient" in frame else None
    return Records(patient, frame["day"].to_numpy(), code, codes.to_list(), quantity, supply, inpatient)


def _people(frame: pl.DataFrame, patients: pl.Series, last_day: int) -> People:
    latest = frame.group_by("patient").agg(pl.all().drop_nulls().last())
    known = patients.to_frame().join(latest, on="patient", how="left", maintain_order="left")
    # A year of two digits is read as from 1969 to 2068, which puts a birth in 1945 long after every record.
    born = pl.col("born")
    earlier = born.cast(pl.Date).dt.offset_by("-100y").cast(pl.Int32)
    known = known.with_columns(pl.when(born > last_day + 365).then(earlier).otherwise(born))
    return People(known["born"].fill_null(NEVER).to_numpy(), known["sex"].fill_null(0).to_numpy())


def _stays(frames: Mapping[str, pl.DataFrame], patients: pl.Series) -> Periods | None:
    """Return the stays of the tables of stays, and of the diagnoses that have a discharge."""
    tables = [frames["stays"]] if "stays" in frames else []
    if "discharge" in (diagnoses := frames["diagnoses"]):
        inpatient = [pl.col("inpatient").fill_null(True)] if "inpatient" in diagnoses else []
        ended = diagnoses.filter(pl.col("discharge") >= pl.col("day"), *inpatient)
        tables.append(ended.select(pl.col("patient").cast(pl.String), first="day", last="discharge"))
    stays = _periods(pl.concat(tables), patients) if tables else None
    return stays if stays and len(stays.patient) else None


def _periods(frame: pl.DataFrame, patients: pl.Series) -> Periods:
    """Return observation periods or stays, with those that touch or overlap merged."""
    frame = frame.filter(pl.col("patient").is_in(patients.implode()))
    frame = frame.with_columns(pl.col("last").fill_null(_OPEN_END)).sort("patient", "first")
    opens = (pl.col("first") > pl.col("last").cum_max().shift().over("patient") + 1).fill_null(True)
    merged = (
        frame.with_columns(period=opens.cum_sum())
        .group_by("patient", "period", maintain_order=True)
        .agg(pl.col("first").min(), pl.col("last").max())
    )
    return Periods(
        _numbered(merged["patient"], patients), merged["first"].to_numpy(), merged["last"].to_numpy()
    )


def _drugs(frames: Mapping[str, pl.DataFrame], delivered: Sequence[str]) -> dict[str, Drug]:
    """Return what is known of the delivered codes, in whichever case the table writes them."""
    known: dict[str, Drug] = {}
    wanted = {code.upper() for code in delivered}
    exact = set(delivered)
    for table in (french.drug_table(frames), frames.get("drugs")):
        for row in [] if table is None else table.iter_rows(named=True):
            code = row.pop("drug")
            if code.upper() in wanted:
                key = code if code in exact else code.upper()
                facts = {name: value for name, value in row.items() if value is not None}
                known[key] = known.get(key, Drug())._replace(**facts)
    # Deliveries may also carry the ATC code itself.
    classed = {
        code: Drug(atc=code.upper()) for code in delivered if ATC.fullmatch(code.upper()) and not known
    }
    return classed | {
        code: drug for code in delivered if (drug := known.get(code) or known.get(code.upper()))
    }


def _substances(drugs: Mapping[str, Drug]) -> dict[str, str]:
    """Name each ATC substance, for want of a code list, by how its products' names most often begin."""
    names: dict[str, Counter[tuple[bool, str]]] = defaultdict(Counter)
    for drug in drugs.values():
        if drug.atc and len(drug.atc) == 7 and (label := drug.group_label or drug.label):
            names[drug.atc][bool(drug.group_label), re.split(r"\s*[\d,]", label)[0].capitalize()] += 1
    best = {
        atc: max(counts, key=lambda name: (name[0], counts[name], name[1])) for atc, counts in names.items()
    }
    return {atc: name for atc, (_, name) in best.items() if name}


def _own_labels(records: pl.DataFrame) -> dict[str, str]:
    if "label" not in records:
        return {}
    uses = records.drop_nulls("label").group_by("code", "label").len().cast({"label": pl.String})
    return dict(uses.sort("len", "label", descending=[False, True]).select("code", "label").iter_rows())


def _hierarchy(
    lists: Sequence[pl.DataFrame], labels: dict[str, str], concepts: Iterable[str] = (), *, of_drugs: bool
) -> Hierarchy:
    parents, concepts = defaultdict(list), set(concepts)
    subject = "drugs" if of_drugs else "diagnoses"
    for table in lists:
        if "subject" in table:
            table = table.filter(pl.col("subject") == subject).drop("subject")
        elif subject_of(table) not in ("both", subject):
            continue
        for code, parent, label in table.iter_rows():
            if parent and parent != code:
                parents[code].append(parent)
            elif parent and code.isdecimal():  # As in CONCEPT_ANCESTOR.
                concepts.add(code)
            if label:
                labels[code] = label
    return Hierarchy(of_drugs, dict(parents), labels, concepts)


def subject_of(code_list: pl.DataFrame) -> str:
    """Return what a code list is about: "drugs", "diagnoses", or "both" for one such as OMOP's."""
    codes = code_list["code"]
    for subject, shape in (("drugs", ATC), ("diagnoses", ICD_10)):
        if codes.str.contains(f"^(?:{shape.pattern})$").sum() > len(codes) / 2:
            return subject
    return "both"
