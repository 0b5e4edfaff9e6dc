"""A monitor goes on watching while what it has learnt, or its settings, are replaced."""

from mining.models.monitors import Tuning
from mining.services.logs.storage import load_log
from mining.services.monitors import learning, setup
from tests.site.monitoring import SEVERE, heart_monitor, send


def relearn(monitor, cases):
    log = load_log(learning.version_of(monitor)).take(range(cases))
    setup.swap_learning(monitor, learning.learn(monitor, log, None))


def raised(ward, monitor, case):
    return {alert.source for alert in send(ward, monitor, case, SEVERE[:1], now=9000).alerts}


def test_it_stays_on_with_new_learning_and_watches_time_limits_with_none(ward):
    monitor = heart_monitor(ward)
    relearn(monitor, 79)
    assert (monitor.is_on, monitor.summary["cases"]) == (True, 79)
    assert raised(ward, monitor, "P") == {"limit", "silence"}
    relearn(monitor, 29)
    assert (monitor.is_on, monitor.summary, Tuning.objects.exists()) == (True, None, False)
    assert raised(ward, monitor, "Q") == {"limit"}
