"""The predicates that rules can read and define. docs/patterns.md explains each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SEQUENCES = frozenset({"seq/3", "neg_seq/3"})
ITEM_FACTS = frozenset({"item/1", "item_is/2", "item_group/2", "item_status/2"})
PATTERN = ITEM_FACTS | {"pat/2", "patlen/1"}
SUPPORT = frozenset({"support/1", "neg_support/1"})
EMBEDDINGS = frozenset({"occ/3", "neg_occ/3"})
HOOKS = frozenset({"no_event/3", "no_step/4", "no_span/3"})
HOOK_DOMAINS = frozenset({"event/3", "step/4", "span/3"})
MINING = PATTERN | SUPPORT | EMBEDDINGS | HOOKS | HOOK_DOMAINS
CONSTANTS = frozenset({"min_support", "min_length", "max_length", "case", "control", "unknown"})
_CONTROL_SIDE = frozenset({"neg_seq/3", "neg_support/1", "neg_occ/3"})

DRUG_KNOWLEDGE = frozenset(
    {"drug/1", "cip_atc/2", "atc_at/3", "drug_class/2", "grs/2", "generic/1", "brand/1", "strength/2",
     "units/2", "is_a/2", "drug_ingredient/2"}
)  # fmt: skip
CLAIMS_DATA = frozenset({"patient/1", "deliv/4", "days_supply/4", "disease/3"})
LOG_DATA = frozenset({"patient/1", "activity/3", "result/4", "milli_result/4", "in_group/1", "form_item/3"})


@dataclass(frozen=True)
class Predicates:
    """The predicates that the rules of one kind of study can read and define."""

    knowledge: frozenset[str]
    data: frozenset[str]
    compares: bool
    # What rules are checked against. A log's own come once it is read.
    units: Mapping[str, int] = field(default_factory=dict)  # The constants for times.
    sizes: Mapping[str, float] = field(default_factory=dict)  # The largest "time", "result" and so on.
    activities: Sequence[str] | None = None
    with_decimals: Sequence[str] = ()  # The activities that have such results.

    @classmethod
    def of_claims(cls, compares: bool) -> "Predicates":
        return cls(DRUG_KNOWLEDGE, CLAIMS_DATA, compares, sizes={"time": 40_000})

    @classmethod
    def of_logs(cls, compares: bool) -> "Predicates":
        return cls(frozenset(), LOG_DATA, compares, {"hour": 3600, "day": 86_400})

    @property
    def readable(self) -> frozenset[str]:
        everything = self.knowledge | self.data | SEQUENCES | MINING
        return everything if self.compares else everything - _CONTROL_SIDE

    @property
    def known(self) -> dict[str, object]:
        """Return what the check of the rules' meaning needs, as JSON."""
        return {
            "is_log": "activity/3" in self.data,
            "predicates": sorted(self.readable),
            "constants": dict.fromkeys(("th", "min_support", "min_length", "max_length"), 0)
            | dict(self.units),
            "sizes": dict(self.sizes),
            "activities": None if self.activities is None else list(self.activities),
            "with_decimals": list(self.with_decimals),
        }

    @property
    def definable(self) -> frozenset[str]:
        return (SEQUENCES | SUPPORT | HOOKS) & self.readable
