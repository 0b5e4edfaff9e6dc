"""`pathway`: infers the pathway that a log follows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Unpack

from careweb.analyses.calls import Options, analysis, parameters_from
from careweb.analyses.keywords import PathwayKeywords, Tables
from careweb.analyses.logs import load_log
from careweb.analyses.messages import note, option, warn
from careweb.analyses.pathways import Pathway, extension_of, size_of
from careweb.errors import Refusal
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import DENOISED_DETAIL, FULL_DETAIL, Views
from mining.engines.pathways.model import MAX_NAMED
from mining.engines.words import listed, percent

AUTOMATIC = "auto"
DETAILS = [AUTOMATIC, *map(str, range(1, FULL_DETAIL + 1))]


@analysis(PathwayKeywords)
def pathway(log: Tables, **options: Unpack[PathwayKeywords]) -> Pathway:
    """Infer the pathway that a log follows.

    `detail` goes from 1, the main route, to 7, which every case fits; "auto" leaves out the noise.
    With no `detail` the pathway is the full one, and only its picture is simplified until it is easy to read.
    The log is read as by `read`.
    """
    return infer_and_write(log, options)()


def infer_and_write(log: object, options: Options) -> Callable[[], Pathway]:
    """Infer a pathway, report it and write it to `out`. Return what gives the `Pathway`.

    That may take long, since a simplified picture is drawn without the full pathway.
    """
    asked, out = str(options.get("detail", "")), options.get("out")
    if asked and asked not in DETAILS:
        raise Refusal(f'{option("detail")}: give "{AUTOMATIC}", or a level from 1 to {FULL_DETAIL}.')
    is_picture = out is not None and extension_of(out, "out") == "svg"
    usual_heat = _checked_heat(options["heat"]) if "heat" in options else "patients"
    parameters = parameters_from(options, PathwayParameters)
    loaded = load_log(log, options, for_map=True)
    settings = loaded.settings or ActivitySettings()
    views = Views(Miner(loaded.log, parameters, settings.kept_on_maps, settings.stay_ends))
    detail = views.automatic if asked == AUTOMATIC else int(asked or FULL_DETAIL)

    @cache
    def draw(heat: str | None) -> str:
        from mining.engines.pathways.drawing.heat import picture

        return picture(
            views.at(detail if asked else views.opening), loaded.log, _checked_heat(heat or usual_heat)
        )

    shown = views.opening if is_picture and not asked else detail
    done = "Found" if out is None else f"Wrote {out}"
    if out is not None:
        Pathway(views.at(shown), draw).save(out)
    note(f"{done}: {size_of(views.at(shown))}, at detail {shown} of {FULL_DETAIL}.")
    for care in views.at(shown).background:
        note(f"{care.heading}: {listed(care.activities, MAX_NAMED)}.")
    if shown == DENOISED_DETAIL and views.denoised:
        note(f"It leaves out {percent(views.denoised.wrong_share)} of cases as noise.")
    elif asked == AUTOMATIC and shown != FULL_DETAIL:
        warn("The cases vary too much to tell noise from care, so this shows only the usual care.")
    return lambda: Pathway(views.at(detail), draw)


def _checked_heat(heat: str) -> str:
    from mining.engines.pathways.drawing.heat import MEASURES

    if str(heat) not in MEASURES:
        raise Refusal(f"{option('heat')}: give one of {', '.join(MEASURES)}.")
    return heat
