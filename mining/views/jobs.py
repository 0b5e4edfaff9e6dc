from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission


@member_view(Permission.SEE_RESULTS)
def progress(request: HttpRequest, member: Member, job: int) -> HttpResponse:
    """A job that is gone has ended too: the page that waits for it knows what to show next."""
    found = member.hospital.jobs.filter(pk=job).first()
    if found and found.is_active:
        return render(request, "components/progress_bar.html", {"job": found})
    return HttpResponseClientRefresh()
