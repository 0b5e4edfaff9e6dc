"""The pages of the main menu that list the studies of one question. Pathways have theirs in the library."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.hospital.views.steps import review_steps
from mining.studies import menu
from mining.studies.views.listing import studies_under


@member_view(Permission.SEE_RESULTS)
def unusual_care(request: HttpRequest, member: Member) -> HttpResponse:
    context = studies_under(member, menu.UNUSUAL_CARE) | {"next_steps": review_steps(member)}
    return render(request, "hospital/unusual_care.html", context)


@member_view(Permission.SEE_RESULTS)
def patterns(request: HttpRequest, member: Member) -> HttpResponse:
    return render(request, "hospital/patterns.html", studies_under(member, menu.PATTERNS))
