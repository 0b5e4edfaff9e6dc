from datetime import timedelta

from django.utils import timezone

from careweb.operations import heartbeat
from careweb.operations.models import Worker
from tests.site.ward import Ward, client_of


def test_workers_queues_and_only_the_hospitals_own_failures(ward):
    other = Ward("Other hospital")
    for each in (ward, other):
        job = each.start("anomaly").job
        job.state, job.error = "failed", f"A cause at {each.hospital}"
        job.save()
    other.start("anomaly")
    heartbeat.beat(["quick"])
    admin = client_of(ward.admin)

    page = admin.get(ward.url("operations"))
    assert [(queue.workers, queue.queued) for queue in page.context["queues"]] == [(1, 0), (0, 1)]
    assert "No worker serves the studies queue" in page.text
    assert "A cause at Test hospital" in page.text
    assert "Other hospital" not in page.text
    assert not page.context["active"]

    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    page = admin.get(ward.url("operations"))
    assert "Silent since" in page.text
    assert "No worker serves the quick queue" in page.text
