import signal
import subprocess

from careweb.local.processes import Child, Service, stop, wait_until


def test_a_child_that_ignores_the_request_to_stop_is_killed_with_its_own_children():
    child = Child(["sh", "-c", "trap '' TERM; sleep 60 & echo ready; wait"], stdout=subprocess.PIPE)
    child.process.stdout.readline()
    stop([child], grace=0.1)
    assert child.process.returncode == -signal.SIGKILL
    child.process.communicate(timeout=10)  # Ends only when the grandchild has let go of the pipe.


def test_a_service_that_keeps_dying_is_started_less_and_less_often():
    started = []

    def start():
        started.append(Child(["false"]))
        return started[-1]

    service = Service("worker", start, start())
    assert wait_until(lambda: service.restart_if_dead() or len(started) == 4, 30)
    service.child.kill()
    assert started[2].started_at - started[1].started_at >= 0.5
    assert started[3].started_at - started[2].started_at >= 1
