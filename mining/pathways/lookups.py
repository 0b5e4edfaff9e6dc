"""Finds a pathway, a version or a part of a map for a member. Another hospital's is simply not found."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.models.pathways import HospitalPathway, PathwayVersion
from mining.pathways.results.maps import Map
from mining.pathways.services import library


def pathway_or_404(member: Member, pk: int) -> HospitalPathway:
    return get_object_or_404(library.pathways_of(member), pk=pk)


def version_or_404(member: Member, pathway: int, number: int) -> PathwayVersion:
    return get_object_or_404(pathway_or_404(member, pathway).versions, number=number)


KINDS = ("pathway", "conformance")


def part_or_404(shown: Map, name: str) -> tuple[dict[str, Any], list[int]]:
    """Return a step, arrow, detour or variant, and the positions of its patients."""
    if not (figures := shown.variants.get(name) or shown.parts.get(name) or shown.detours.get(name)):
        raise Http404
    return figures, shown.positions(name)
