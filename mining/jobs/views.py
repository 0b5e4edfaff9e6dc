from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django_htmx.http import HttpResponseClientRefresh

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission


@member_view(Permission.SEE_RESULTS)
def progress(request: HttpRequest, member: Member, job: int) -> HttpResponse:
    found = get_object_or_404(member.hospital.jobs, pk=job)
    if found.is_active:
        return render(request, "components/progress_bar.html", {"job": found})
    return HttpResponseClientRefresh()
