"""The results of a pattern study of a log: its findings first, and every pattern a click away."""

from django.http import HttpRequest, HttpResponse

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.patterns.results.logs import LogResults
from mining.patterns.views.results import _listing, _page
from mining.studies.lookups import results_or_404


@member_view(Permission.SEE_RESULTS)
def log_results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = LogResults(results_or_404(member, run, "log_patterns"))
    leading = found.leading() if found.has_findings_marked else []
    context = {
        "findings": [it for it in leading if it.pattern.is_finding],
        "others": [it for it in leading if not it.pattern.is_finding],
        "is_cut": found.is_cut,
        "is_matched": found.is_matched,
        "unmatched": found.unmatched if found.has_findings_marked else 0,
        "listed": len(found),
        "list_is_open": not leading or bool(request.GET or request.POST),
    }
    return _page(request, "log_results", found, **context, **_listing(request, found))
