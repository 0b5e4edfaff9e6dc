from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.web.services import case_downloads


@member_view(Permission.SEE_RESULTS, shows="A case's timeline")
@require_POST
def timeline_data(request: HttpRequest, member: Member) -> HttpResponse:
    return HttpResponse(
        case_downloads.export(member, request.POST.get("signed", "")),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="timeline.csv"'},
    )
