"""The token's hospital, its people and its audit trail."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts import links, members, timezones
from careweb.accounts.models import Hospital, Link, Member
from careweb.accounts.roles import Permission, Role
from careweb.audit import search
from careweb.audit.models import Entry
from mining.web.api.resource import Resource, operation
from mining.web.services import tokens


class HospitalOut(s.Serializer):
    id = s.IntegerField(source="hospital.pk")
    name = s.CharField(source="hospital.name")
    timezone = s.CharField(source="hospital.timezone")
    roles = s.ListField(child=s.CharField(), help_text="The token's one role.")


class HospitalChange(s.Serializer):
    name = s.CharField(max_length=100)
    timezone = s.ChoiceField(timezones.names())


class Roles(s.Serializer):
    roles = s.ListField(child=s.ChoiceField(Role.choices), min_length=1, max_length=len(Role))


class MemberOut(Roles):
    id = s.IntegerField()
    name = s.CharField(source="user.name")
    email = s.CharField(source="user.email")


class Invitation(Roles):
    id = s.IntegerField()
    email = s.EmailField()
    expires_at = s.DateTimeField()


class AuditQuery(s.Serializer):
    kind = s.ChoiceField(Entry.Kind.choices, required=False)
    actor = s.CharField(required=False, help_text="An email address.")
    pseudonym = s.CharField(required=False, help_text="Entries that concern this patient.")
    text = s.CharField(required=False, help_text="In the person's name or address, or in what they did.")
    since = s.DateTimeField(required=False)
    until = s.DateTimeField(required=False)


class AuditEntry(s.Serializer):
    at = s.DateTimeField()
    actor = s.CharField()
    kind = s.CharField()
    what = s.CharField()
    path = s.CharField()


class Hospitals(Resource):
    @operation(Permission.SEE_RESULTS, "The token's hospital", gives=HospitalOut, paged=True)
    def get(self, member: Member) -> list[Member]:
        return [member]


class OneHospital(Resource):
    @operation(Permission.MANAGE_MEMBERS, "Change the hospital", takes=HospitalChange, gives=HospitalOut)
    def patch(self, member: Member, id: int, body: dict[str, Any]) -> Member:
        hospital = get_object_or_404(Hospital.objects.filter(pk=member.hospital_id), pk=id)
        members.change_hospital(actor=member, **{"name": hospital.name, "timezone": hospital.timezone} | body)
        member.hospital.refresh_from_db()
        return member


class Members(Resource):
    @operation(Permission.ASSIGN_REVIEWS, "Members", gives=MemberOut, paged=True)
    def get(self, member: Member) -> QuerySet[Member]:
        return member.hospital.members.select_related("user").order_by("pk")


class OneMember(Resource):
    @operation(Permission.MANAGE_MEMBERS, "Take roles from a member", takes=Roles)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> None:
        """Send the roles that stay. One that the member lacks gets 403: only the pages give roles."""
        colleague = get_object_or_404(member.hospital.members, pk=id)
        members.set_roles(actor=member, member=colleague, roles=sorted(set(body["roles"])))

    @operation(Permission.MANAGE_MEMBERS, "Remove a member")
    def delete(self, member: Member, id: int) -> None:
        """Their tokens stop working, and so do the invitations and password links that they made."""
        members.remove_member(actor=member, member=get_object_or_404(member.hospital.members, pk=id))


class Invitations(Resource):
    @operation(Permission.MANAGE_MEMBERS, "Open invitations", gives=Invitation, paged=True)
    def get(self, member: Member) -> QuerySet[Link]:
        """Only the pages make one, so that a token cannot become an account."""
        return links.invitations_to(member.hospital).order_by("pk")


class OneInvitation(Resource):
    @operation(Permission.MANAGE_MEMBERS, "Withdraw an invitation")
    def delete(self, member: Member, id: int) -> None:
        links.withdraw_invitation(
            actor=member, link=get_object_or_404(links.invitations_to(member.hospital), pk=id)
        )


class OwnToken(Resource):
    @operation(Permission.SEE_RESULTS, "Revoke the token that makes this request")
    def delete(self, member: Member) -> None:
        tokens.revoke_token(actor=member, token=self.request.auth)


class Audit(Resource):
    @operation(Permission.READ_AUDIT, "The audit trail", query=AuditQuery, gives=AuditEntry, paged=True)
    def get(self, member: Member, query: dict[str, Any]) -> QuerySet[Entry]:
        """Newest first."""
        pseudonyms = [query.pop("pseudonym").upper()] if "pseudonym" in query else None
        return search.entries(member.hospital, pseudonyms=pseudonyms, **query).defer("patients")


urlpatterns = [
    path("hospitals/", Hospitals.as_view(), name="hospitals"),
    path("hospitals/<int:id>/", OneHospital.as_view(), name="hospital"),
    path("members/", Members.as_view(), name="members"),
    path("members/<int:id>/", OneMember.as_view(), name="member"),
    path("invitations/", Invitations.as_view(), name="invitations"),
    path("invitations/<int:id>/", OneInvitation.as_view(), name="invitation"),
    path("token/", OwnToken.as_view(), name="token"),
    path("audit/", Audit.as_view(), name="audit"),
]
