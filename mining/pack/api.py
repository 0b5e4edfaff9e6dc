"""The committee's pack."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.lookups import log_or_404
from mining.pack.report.frame import pack_file
from mining.pack.services.packs import pack_of
from mining.studies.api import ReportQuery
from mining.web.api.resource import Resource, operation


class PackQuery(ReportQuery):
    period = s.CharField(default="", help_text="Such as 2014-Q4 or 2014. By default, the last whole quarter.")


class CommitteePack(Resource):
    @operation(Permission.SEE_RESULTS, "A log's pack for a committee", query=PackQuery, gives="text/html")
    def get(self, member: Member, id: int, query: dict[str, Any]) -> HttpResponse:
        """One file that needs no connection. For a researcher, `small` is always 10."""
        return pack_file(pack_of(member, log_or_404(member, id), **query))


urlpatterns = [path("logs/<int:id>/pack/", CommitteePack.as_view(), name="pack")]
