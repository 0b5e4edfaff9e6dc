"""The pages that list and edit a log's review rules."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted, refusals_into
from mining.cases.services import blinding
from mining.cases.views.cohorts import count_context
from mining.datasets.lookups import log_or_404
from mining.engines.criteria.cohorts import Definition
from mining.models.review import ReviewRule
from mining.review.forms import RuleForm
from mining.review.lookups import rule_or_404
from mining.review.services import rules, under_review


@member_view(Permission.SEE_RESULTS, shows="A log's review rules")
def rule_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    runs = [] if blinding.blinding_round(member, log) else under_review.runs(member, log)
    context = {"dataset": log, "rules": rules.applied_to(log.version, member), "runs": runs}
    return render(request, "rules/list.html", context)


@member_view(Permission.ASSIGN_REVIEWS)
def new(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    return _edit(request, member, ReviewRule(dataset=log_or_404(member, dataset)))


@member_view(Permission.ASSIGN_REVIEWS)
def change(request: HttpRequest, member: Member, rule: int) -> HttpResponse:
    return _edit(request, member, rule_or_404(member, rule))


@member_view(Permission.ASSIGN_REVIEWS)
@require_POST
def delete(request: HttpRequest, member: Member, rule: int) -> HttpResponse:
    found = rule_or_404(member, rule)
    rules.delete(actor=member, rule=found)
    messages.success(request, f"Deleted the rule “{found}”. Verdicts on its cases stay.")
    return redirect("rule:list", member.hospital_id, found.dataset_id)


def _edit(request: HttpRequest, member: Member, rule: ReviewRule) -> HttpResponse:
    """Show or save the form. It also posts itself to be counted."""
    log, counting = rule.dataset, "count" in request.POST
    form = RuleForm(posted(request), member, rule, counting=counting)
    context = {"dataset": log, "rule": rule, "form": form, "chosen": "meet the rule"}
    if counting:
        if form.is_valid():
            with refusals_into(form):
                definition = Definition.checked({"criteria": form.cleaned_data["criteria"]})
                context |= count_context(member, log, definition)
        return render(request, "cohorts/count.html", context)
    if form.is_valid():
        with refusals_into(form):
            rules.save(actor=member, rule=rule, **form.cleaned_data)
            messages.success(request, f"Saved the rule “{rule}”.")
            return redirect("rule:list", member.hospital_id, log.pk)
    return render(request, "rules/form.html", context)
