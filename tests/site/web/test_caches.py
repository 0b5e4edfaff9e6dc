import threading
import weakref

from mining import caches


class Held:
    pass


def test_a_result_is_reused_and_the_least_recently_used_goes_first():
    calls = []
    cached = caches.expiring_cache(2)(calls.append)
    for key in "abacab":
        cached(key)
    assert calls == list("abcb")


def test_an_idle_process_drops_what_it_held(monkeypatch):
    monkeypatch.setattr(caches, "IDLE_SECONDS", 0.01)
    cached, dropped = caches.expiring_cache(2)(lambda key: Held()), threading.Event()
    for key in "ab":  # The second finds no timer running.
        dropped.clear()
        weakref.finalize(cached(key), dropped.set)
        assert dropped.wait(30)
