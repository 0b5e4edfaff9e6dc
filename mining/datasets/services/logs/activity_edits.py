"""Proposing and saving a log's activity settings. Saving makes the next version, so no result changes."""

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.datasets.services import uploads
from mining.datasets.services.logs import activities, versions
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import load_traces
from mining.datasets.services.upload_kinds import UploadKind
from mining.engines.logs.activities import columns
from mining.engines.logs.activities.repeats import with_repeats_proposed
from mining.engines.logs.activities.settings import OTHER, RESOURCE, ActivitySettings, Group
from mining.engines.logs.event_log import STILL_OPEN, EventLog
from mining.engines.parameters import InvalidParameter
from mining.engines.words import quoted
from mining.models.datasets import Dataset, Version
from mining.models.uploads import Upload

MAX_SAMPLED_EVENTS = 500_000


def proposal(member: Member, version: Version) -> ActivitySettings:
    """Propose settings. Researchers see the names of groups, so no unshared column gives any."""
    member.require(Permission.MANAGE_DATA)
    return activities.proposed(_sample(version), version.dataset.shared_attributes)


def columns_of(version: Version) -> dict[str, str]:
    """Return the columns by which events can be grouped, each with its name in the file."""
    vocabulary, read_as = version.vocabulary, version.source.get("options", {}).get("resource")
    resource = {RESOURCE: read_as or "Who did it"} if vocabulary.resources else {}
    return resource | {name: name for name in vocabulary.event_attributes if name != STILL_OPEN}


def grouped_by(member: Member, version: Version, settings: ActivitySettings, column: str) -> ActivitySettings:
    """Return the settings with a group for each common value of the column, in place of their own groups."""
    member.require(Permission.MANAGE_DATA)
    replaced = [it.name for it in settings.groups if it.values or it.other_values or (column and it.is_mixed)]
    settings = settings.without_groups(replaced).changed(column=column, placed_by=())
    if not column:
        return settings
    log = _sample(version)
    taken = {*(group.name for group in settings.groups), *settings.singled_out}
    if not (groups := columns.groups_by_value(log, column, {*taken, OTHER})):
        raise InvalidParameter(
            "column", "No value of that column is shared by enough patients to make a group."
        )
    others = [] if OTHER in taken else [Group(name=OTHER, other_values=True)]
    return with_repeats_proposed(log, settings.changed(groups=[*settings.groups, *groups, *others]))


def save(
    *, actor: Member, dataset: Dataset, settings: ActivitySettings, based_on: Version | None = None
) -> Upload:
    """Queue the version that has these settings. They must not undo a colleague's since `based_on`."""
    actor.require(Permission.MANAGE_DATA)
    version = dataset.version
    if based_on and activities.settings_of(based_on) != activities.settings_of(version):
        raise Refusal("The activity settings have changed since that page was shown. Open it again.")
    if settings.column and settings.column not in {*columns_of(version), *version.vocabulary.attributes}:
        raise InvalidParameter("column", f"The log has no column {quoted(settings.column)} to group by.")
    return uploads.start_edit(actor=actor, dataset=dataset, kind=ACTIVITY_SETTINGS, options=settings)


def _store(dataset: Dataset, settings: ActivitySettings) -> Version:
    notes = ["Changed what the activities mean."]
    return versions.edit_log(dataset, lambda log: log, notes, **{activities.KEY: settings.as_json()})


def _sample(version: Version) -> EventLog:
    size = max(1, version.case_count * MAX_SAMPLED_EVENTS // version.event_count)
    return load_traces(version.vocabulary, traces_at(version, slice(size))).compact()  # In random order.


ACTIVITY_SETTINGS = UploadKind(
    name="activities",
    title="new activity settings",
    explanation="",
    dataset_kind=Dataset.Kind.LOG,
    options=ActivitySettings,
    column_options=(),
    read=lambda upload, path, settings, progress: lambda dataset: _store(dataset, settings),
    takes_file=False,
    starts_dataset=False,
)
