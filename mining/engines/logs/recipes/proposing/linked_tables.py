"""Proposes the recipe of several tables: how each links to the case, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.log_builder import places_in
from mining.engines.logs.readers.statuses import status_column
from mining.engines.logs.recipes.keys import joint_keys, matching
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.attributes import facts_of, lists_of
from mining.engines.logs.recipes.proposing.case_tables import CaseChoice
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.events import events_of, is_the_activity, label_of, milestones
from mining.engines.logs.recipes.proposing.links import Link, Links
from mining.engines.logs.recipes.proposing.profiles import Moment, Profile, mean, same_day
from mining.engines.logs.recipes.proposing.stays import stay_events, stay_of, stray_days
from mining.engines.logs.recipes.recipe import Attribute, EventStep, Lookup, Recipe, TableRecipe
from mining.engines.time_units import DAY

MAX_HOPS = 3
MOSTLY_WITHIN = 0.7


@dataclass(eq=False)
class Draft:
    """A table's recipe while it is worked out."""

    profile: Profile
    case: str = ""
    patient: str = ""
    link: Link | None = None  # The first step on its way to the case.
    through: "Draft | None" = None  # The table by whose rows it reaches the case.
    closeness: float | None = None
    lookups: list[Lookup] = field(default_factory=list)
    brought: list[Column] = field(default_factory=list)
    status: str = ""
    events: list[EventStep] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)

    @property
    def taken(self) -> set[str]:
        """Return the columns that only link its rows or choose among them."""
        return {
            self.case,
            self.patient,
            self.status,
            *(name for each in self.lookups for name in each.columns),
        }

    def looks_up(self, other: "Draft") -> bool:
        return any(lookup.table == other.profile.name for lookup in self.lookups)

    def recipe(self) -> TableRecipe:
        parts = ("case", "patient", "lookups", "status", "events", "attributes")
        about = {"name": self.profile.name, "columns": self.profile.table.columns}
        return TableRecipe.checked(about | {name: getattr(self, name) for name in parts})


class LinkedTables:
    def __init__(self, profiles: Sequence[Profile], links: Links, cases: CaseChoice) -> None:
        self.links, self.cases = links, cases
        self.drafts = {profile.name: Draft(profile) for profile in profiles}
        self.main = self.drafts[cases.table.name]

    def recipe(self) -> Recipe:
        self._link_directly()
        for _ in range(MAX_HOPS):
            self._link_through_others()
        drafts = sorted(self.drafts.values(), key=lambda draft: draft is not self.main)
        linked = [draft for draft in drafts if draft.case or draft.patient or draft is self.main]
        others = [draft for draft in drafts if draft not in linked]
        for draft in linked:
            if draft.profile is not self.cases.rows:
                self._look_up_codes(draft, others)
            self._fill(draft)
        if self.cases.rows:
            own = Draft(self.cases.rows, self.main.case)
            self._look_up_codes(own, [each for each in others if not self.main.looks_up(each)])
            self._fill(own)
            self.main.events += own.events
            self.main.lookups += own.lookups
            self.main.status = self.main.status or own.status
        self._name_attributes_apart()
        lists_cases = self.cases.lists_cases
        return Recipe(
            case_table=self.main.profile.name if lists_cases else "",
            stay=stay_of(self.main.profile, has_parts=self.cases.rows is self.main.profile)
            if lists_cases
            else None,
            tables=tuple(draft.recipe() for draft in self.drafts.values()),
        )

    def _link_directly(self) -> None:
        key, patient = self.cases.key, self.cases.patient
        self.main.case, self.main.patient = key.name if key else "", patient.name if patient else ""
        for draft in self.drafts.values():
            if draft is self.main:
                continue
            by_case = self._link(draft.profile, key)
            by_patient = self._link(draft.profile, patient)
            if by_case and by_patient and (by_case.column is by_patient.column or draft.profile.lists_people):
                is_case = by_case.score > by_patient.score and not draft.profile.lists_people
                by_case, by_patient = (by_case, None) if is_case else (None, by_patient)
            if by_case:
                draft.case, draft.link, draft.closeness = by_case.column.name, by_case, by_case.closeness
            if by_patient and (not by_case or (draft.profile.moments and _agree(by_case, by_patient))):
                draft.patient, draft.link = by_patient.column.name, draft.link or by_patient

    def _link(self, profile: Profile, key: Column | None) -> Link | None:
        """Return the column that holds the same keys, whichever table has more of them."""
        if key is None:
            return None
        found = [self.links.best(profile, self.cases.table, key)]
        if found[0] and found[0].is_close:
            return found[0]
        for own in profile.key_columns:
            if link := self.links.of(self.cases.table, key, profile, own):
                found.append(Link(link.key, key, link.score - 0.01, link.closeness))
        return max(filter(None, found), key=lambda link: link.score, default=None)

    def _link_through_others(self) -> None:
        """Link the tables that refer to rows of a linked table, as results do to their order."""
        linked = [
            draft
            for draft in self.drafts.values()
            if (draft.case or (draft.patient and draft.profile.moments)) and not draft.profile.lists_people
        ]
        for draft in self.drafts.values():
            if draft.case or draft.lookups or draft is self.main or draft.profile.lists_people:
                continue
            usable = [other for other in linked if other.case or not (draft.patient or other is self.main)]
            found = [
                (link, other) for other in usable if (link := self.links.best(draft.profile, other.profile))
            ]
            found = [(link, other) for link, other in found if link.column.name != draft.patient]
            found = [(link, other) for link, other in found if not link.column.is_unique or link.score > 2.5]
            if found:
                link, other = max(found, key=lambda each: each[0].score)
                self._look_up(
                    draft,
                    other,
                    (link.column.name,),
                    (link.key.name,),
                    with_columns=not draft.profile.moments,
                )
                prefix, draft.link, draft.through = f"{other.profile.name}.", link, other
                draft.case, draft.closeness = other.case and prefix + other.case, link.closeness
                if other.patient and other is not self.main:
                    draft.patient = draft.patient or prefix + other.patient

    def _look_up_codes(self, draft: Draft, others: Sequence[Draft]) -> None:
        """Look up each code in the unlinked table that fits it best."""
        found = [
            (link, other)
            for other in others
            if not other.profile.moments
            or other.profile.lists_people
            or draft.profile.height > other.profile.height
            for link in self.links.to(
                draft.profile,
                other.profile,
                [key for key in other.profile.key_columns if key.distinct >= 0.8 * key.count],
            )
        ]
        for link, other in sorted(found, key=lambda each: -each[0].score):
            if draft.looks_up(other) or link.column.name in draft.taken:
                continue
            pairs = [(link.column.name, link.key.name)]
            if link.key.distinct < link.key.count:  # A code may be unique only with its version.
                own = {key_of(name): name for name in draft.profile.columns if name != link.column.name}
                shared = [
                    each
                    for each in other.profile.key_columns
                    if key_of(each.name) in own and each.distinct <= 5
                ]
                pairs += [(own[key_of(each.name)], each.name) for each in shared[:1]]
            columns, keys = zip(*pairs, strict=True)
            self._look_up(draft, other, columns, keys)
            if other.profile.lists_people:
                draft.attributes += facts_of(other.profile, keys, f"{other.profile.name}.")

    def _look_up(
        self,
        draft: Draft,
        other: Draft,
        columns: tuple[str, ...],
        keys: tuple[str, ...],
        with_columns: bool = True,
    ) -> None:
        draft.lookups.append(Lookup(columns=columns, table=other.profile.name, keys=keys))
        if not with_columns or other.profile.lists_people:
            return
        theirs = other.profile.table.frame.with_columns(joint_keys(other.profile.table.frame, keys).alias(""))
        theirs = theirs.drop_nulls("").unique("", keep="first", maintain_order=True)
        rows = matching(joint_keys(draft.profile.table.frame, columns), theirs[""])
        for column in other.profile.columns.values():
            if column.name not in {*keys, *other.taken}:
                # A sample of a long table may hold few of the codes, so its own rows stand in.
                cells = theirs[column.name].gather(
                    rows if other.profile.share == 1 else _cycle(rows, theirs.height)
                )
                draft.brought.append(Column(cells.rename(f"{other.profile.name}.{column.name}")))

    def _fill(self, draft: Draft) -> None:
        profile = draft.profile
        draft.status = (
            status_column(each.cells for each in profile.columns.values() if each.name not in draft.taken)
            or ""
        )
        if draft is self.main and self.cases.lists_cases:
            has_parts = self.cases.rows is profile
            draft.events = [] if has_parts else stay_events(profile, is_alone=False)
            is_kept = draft.patient and not profile.columns[draft.patient].is_words  # Never a name.
            patient = [Attribute(name=draft.patient, column=draft.patient)] if is_kept else []
            draft.attributes += patient
            draft.attributes += [] if has_parts else [*facts_of(profile, draft.taken), *self._labels(draft)]
            return
        own = draft.link.column if draft.link else profile.columns[draft.case]
        is_one_row = own.distinct >= 0.98 * own.count and (bool(draft.case) or not profile.moments)
        if profile.lists_people or (is_one_row and not (draft.case or draft.through)):
            draft.status = ""
            draft.attributes += [*facts_of(profile, draft.taken), *self._labels(draft)]
            draft.events = milestones(profile, self._personal_moments(draft), is_alone=False)
        elif profile.moments or self._take_times_of_lookup(draft):
            if is_the_activity(
                draft.status, profile, own.keys, draft.taken | self._other_keys(draft), draft.brought
            ):
                draft.status = ""
            # What it repeats on all of a case's rows, such as the admission, is for the table of cases.
            parts = profile.split(own) if self.cases.lists_cases and own.name == draft.case else None
            steps = events_of(
                parts[1] if parts else profile,
                own.keys,
                draft.taken | self._other_keys(draft),
                draft.brought,
                is_alone=False,
            )
            # Steps that have a column each are a pathway of their own, which may go on after the stay.
            draft.events = steps if len(steps) > 1 else [self._held_to_stay(draft, steps[0])]
            if is_one_row and draft.link and draft.link.key is self.cases.key:
                used = {name for step in steps for name in (*step.activity, step.unit, step.resource)}
                draft.attributes += facts_of(profile, draft.taken | used)
        elif is_one_row:
            draft.attributes += [
                *facts_of(profile, draft.taken | self._other_keys(draft)),
                *self._labels(draft),
            ]
        else:
            draft.attributes += lists_of(profile, own, draft.taken | self._other_keys(draft), draft.brought)
        if not (draft.events or draft.attributes):
            draft.status = ""

    def _take_times_of_lookup(self, draft: Draft) -> bool:
        """Give results that have no time of their own that of their order or specimen."""
        through = draft.through
        has_results = any(
            hints.RESULT(each.name) or (each.is_number and not each.is_whole_number)
            for each in draft.profile.columns.values()
        )
        if not (through and through.profile.moments and has_results):
            return False
        first, prefix = through.profile.moments[0], f"{through.profile.name}."
        times = pl.repeat(0, draft.profile.height, dtype=pl.Int64, eager=True)
        draft.profile.add_moment(Moment(prefix + first.column, first.clock and prefix + first.clock, times))
        draft.brought = [each for each in draft.brought if not each.name.startswith(prefix)]
        return True

    def _other_keys(self, draft: Draft) -> set[str]:
        """Return the columns that refer to the patient or to other tables' rows, and so are no results."""
        patient = self._link(draft.profile, self.cases.patient) if draft is not self.main else None
        keys = {
            key_of(key.name)
            for other in self.drafts.values()
            if other is not draft and (other.case or other.patient)
            for key in other.profile.key_columns
            if key.is_unique and not (key.is_words or hints.ANONYMOUS(key.name))
        }
        found = {name for name in draft.profile.columns if key_of(name) in keys and hints.KEY(name)}
        return found | ({patient.column.name} if patient else set())

    def _labels(self, draft: Draft) -> list[Attribute]:
        attributes = []
        for lookup in draft.lookups:
            label = label_of([each for each in draft.brought if each.name.startswith(f"{lookup.table}.")])
            if not self.drafts[lookup.table].profile.lists_people:
                attributes.append(
                    Attribute(name=lookup.columns[0], column=label.name if label else lookup.columns[0])
                )
        return attributes

    def _personal_moments(self, draft: Draft) -> list[Moment]:
        """Return a patient's own moments, such as death, that the table of cases does not give already."""
        moments = sorted(draft.profile.moments, key=lambda moment: -moment.filled)
        moments = [
            moment
            for place, moment in enumerate(moments)
            if not any(same_day(moment.times, other.times) > 0.8 for other in moments[:place])
        ]
        if not self.cases.lists_cases:  # With no stay to end, a death years later would stretch the case.
            return [moment for moment in moments if not hints.DEATH(moment.name)]
        stays, link = self.main.profile, draft.link
        if not (stays.span and link):
            return []
        rows = pl.DataFrame({"key": link.column.keys}).with_row_index().drop_nulls().unique("key")
        own_row = rows["index"].gather(places_in(link.key.keys, rows["key"]))
        optional = [moment for moment in stays.moments if moment not in stays.span]
        return [
            moment
            for moment in moments
            if (
                hints.DEATH(moment.name)
                or mean(moment.times.gather(own_row) > stays.span[0].times - DAY) > 0.9
            )
            and not any(
                same_day(moment.times.gather(own_row), other.times) > 0.8 or hints.DEATH(other.name)
                for other in optional
            )
        ]

    def _held_to_stay(self, draft: Draft, step: EventStep) -> EventStep:
        """Keep the few stray times of a table that belongs within the stay from stretching it."""
        is_within = (
            self.cases.lists_cases and self.cases.table.span and (draft.closeness or 0) >= MOSTLY_WITHIN
        )
        days = stray_days(self.cases.table) if is_within else None
        is_elsewhere = draft.closeness is not None and not is_within and bool(self.cases.lists_cases)
        has_end = bool(step.end or step.end_clock)
        return step.model_copy(update={"within_days": days, "drop_stray_ends": has_end and not is_elsewhere})

    def _name_attributes_apart(self) -> None:
        names: set[str] = set()
        for draft in sorted(self.drafts.values(), key=lambda draft: draft is not self.main):
            for place, attribute in enumerate(draft.attributes):
                if attribute.name in names:
                    name = f"{attribute.name} ({draft.profile.name})"
                    draft.attributes[place] = attribute.model_copy(update={"name": name})
                names.add(attribute.name)


def _agree(by_case: Link, by_patient: Link) -> bool:
    """Return whether the rows that have a case name its patient. Small numbers also match by chance."""
    own = pl.DataFrame({"case": by_case.column.keys, "own": by_patient.column.keys})
    pairs = own.join(
        pl.DataFrame({"case": by_case.key.keys, "listed": by_patient.key.keys}).unique("case"), on="case"
    )
    return pairs.is_empty() or mean(pairs["own"] == pairs["listed"]) > 0.8


def _cycle(rows: pl.Series, count: int) -> pl.Series:
    return rows.fill_null(pl.int_range(len(rows), eager=True) % min(count, 20))
