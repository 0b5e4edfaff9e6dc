"""Reads the three tables of the French public drug database (BDPM), which have no header.

CIS_CIP ties each pack (CIP) to a product (CIS); CIS_GENER and CIS_MITM give a product's group and ATC class.
"""

from collections.abc import Mapping

import polars as pl

from mining.engines.logs.readers.tables import Table

TITLES = {
    "french-packs": "French packs (CIS_CIP)",
    "french-groups": "French generic groups (CIS_GENER)",
    "french-classes": "French ATC classes (CIS_MITM)",
}
_CIS = r"^6[0-9]{7}$"
_SIGNATURES = {
    "french-packs": {0: _CIS, 1: r"^[0-9]{7}$", 6: r"^[0-9]{13}$"},
    "french-groups": {0: r"^[0-9]{1,5}$", 2: _CIS, 3: r"^[0-9]$"},
    "french-classes": {0: _CIS, 1: r"^[A-Z][0-9]{2}"},
}
_STRENGTH = r"(?i)\b([0-9]+(?:[ ,.][0-9]+)? ?(?:mg|g|µg|microgrammes?|ui|%)(?:/[0-9, ]*[a-z]+)?)"
_UNITS = r"de ([0-9]{1,4}) (?:comprimé|gélule|capsule|sachet|suppositoire|dose)"
_BOXES = r"^([0-9]{1,3}) "


def kind_of(table: Table) -> str | None:
    if table.columns[0] != "column 1" or table.frame.is_empty():
        return None
    top = table.frame.head(100)
    for kind, signs in _SIGNATURES.items():
        if max(signs) < top.width and all(
            top[:, at].str.contains(sign).sum() > len(top) / 2 for at, sign in signs.items()
        ):
            return kind
    return None


def frame_of(kind: str, table: Table) -> pl.DataFrame:
    if kind == "french-packs":
        boxes = pl.nth(2).str.extract(_BOXES).cast(pl.Int32).fill_null(1)
        packs = table.frame.select(
            product=pl.nth(0),
            short=pl.nth(1),
            long=pl.nth(6),
            units=boxes * pl.nth(2).str.extract(_UNITS).cast(pl.Int32),
        )
        frame = pl.concat(
            packs.select("product", "units", drug=code) for code in ("short", "long")
        ).drop_nulls("drug")
    elif kind == "french-groups":
        # "LEVETIRACETAM 250 mg - KEPPRA 250 mg, comprimé pelliculé." loses its brand.
        label = pl.nth(1).str.replace(r"\s+-\s.*?(, [^,0-9][^,]*)?$", "$1").str.strip_chars_end(". ")
        label = label.str.head(1) + label.str.slice(1).str.to_lowercase()
        # Type 0 is the brand. Types 1, 2 and 4 are kinds of generic.
        generic = pl.nth(3).replace_strict({"0": False, "1": True, "2": True, "4": True}, default=None)
        frame = table.frame.select(product=pl.nth(2), group=pl.nth(0), generic=generic, group_label=label)
        # A half-strength product is also listed, as type 2, in the group whose dose two of it make up.
        frame = frame.with_columns(is_complement=table.frame[:, 3] == "2")
    else:
        frame = table.frame.select(product=pl.nth(0), atc=pl.nth(1).str.to_uppercase(), label=pl.nth(2))
    return frame.filter(pl.col("product").str.contains(_CIS))


def drug_table(frames: Mapping[str, pl.DataFrame]) -> pl.DataFrame | None:
    """Return a row for each code that a delivery may carry: CIP7, CIP13 and CIS."""
    given = [frames[kind] for kind in ("french-groups", "french-classes") if kind in frames]
    packs = frames.get("french-packs")
    if packs is None and not given:
        return None
    texts = dict.fromkeys(("product", "group", "group_label", "atc", "label"), pl.String)
    flags = dict.fromkeys(("generic", "is_complement"), pl.Boolean)
    products = pl.concat([pl.DataFrame(schema=texts | flags), *given], how="diagonal")
    # A product can be in several groups. It is taken in the oldest of its own strength.
    order = "is_complement", pl.col("group").cast(pl.Int64, strict=False), "atc"
    products = products.sort(order, nulls_last=True)
    products = products.group_by("product", maintain_order=True).agg(pl.all().drop_nulls().first())
    # CIS_MITM lists only half the products, but the members of a group share their substance.
    in_group = pl.when(pl.col("group").is_not_null()).then(
        pl.col("atc").drop_nulls().mode().min().over("group")
    )
    is_complement = pl.col("is_complement").fill_null(False)
    products = products.with_columns(
        atc=pl.coalesce("atc", in_group),
        label=pl.coalesce("label", "group_label"),
        strength=pl.coalesce(pl.when(~is_complement).then("group_label"), "label")
        .str.extract(_STRENGTH)
        .str.to_lowercase(),
    ).drop("is_complement")
    tables = [products.with_columns(drug="product")]
    if packs is not None:
        tables.append(packs.join(products, on="product", how="left"))
    return pl.concat(tables, how="diagonal").drop("product")
