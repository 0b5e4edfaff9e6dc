from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.web.services import case_downloads


@member_view(Permission.SEE_RESULTS, shows="A case's timeline")
@require_POST
def timeline_data(request: HttpRequest, member: Member) -> HttpResponse:
    content = case_downloads.export(member, request.POST.get("signed", ""))
    return download(content, "timeline", "csv", "text/csv; charset=utf-8")
