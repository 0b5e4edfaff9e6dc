import re
from io import StringIO

from django.core.management import call_command
from django.urls import reverse

from careweb.accounts.models import Hospital
from mining.models.jobs import Job
from tests.site.ward import run_jobs


def welcome():
    out = StringIO()
    call_command("welcome", demo=True, stdout=out, stderr=StringIO())
    return re.search(r"Email: +(\S+)\s+Password: (\S+)", out.getvalue()).groups()


def test_the_demo_is_made_once_marked_synthetic_and_has_a_finished_study(ward, client, settings):
    email, password = welcome()
    assert welcome() == (email, password)
    home = client.post(reverse("account_login"), {"login": email, "password": password}, follow=True)
    assert "synthetic" in home.text
    assert "have a strong deviation in care" in home.text
    trends = [shown.reading.trend for shown, _ in home.context["tiles"]]
    assert trends[:3] == ["worse", "better", "better"]
    assert [effect.verdict for _, effect in home.context["closed"]] == ["better"]
    assert all(dataset.is_synthetic for dataset in Hospital.objects.get(is_demo=True).datasets.all())
    run_jobs()
    assert set(Job.objects.values_list("state", flat=True)) == {"done"}
    settings.SECRET_KEY = "another site's"
    assert welcome()[1] != password
