"""Fifty people review and browse on loopback while a study runs."""

import json
import re
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Any

import numpy as np

from benchmarks.harness import Bench, report
from benchmarks.site.deployment import Deployment, deployed
from benchmarks.site.visitor import HOME, Visitor, log_file
from careweb.local.launcher import WORKER_QUEUES

USERS = 50
MAX_SECONDS = 180
# Between one page and the next. A physician takes far longer over a case.
PAUSE_SECONDS = (1, 5)
SIGN_IN = """
import json
from django.test import Client
from careweb.accounts.models import Member, User
sessions = []
for number in range({}):
    user = User.objects.create(email=f"user{{number}}@hospital.example", name=f"User {{number}}")
    Member.objects.create(user=user, hospital_id=1, roles=["researcher" if number % 4 == 3 else "physician"])
    (client := Client()).force_login(user)
    sessions.append(client.session.session_key)
print(json.dumps(sessions))
"""
VERDICTS = "SELECT note FROM mining_verdict"
SECONDS_STUDYING = """
    SELECT extract(epoch FROM sum(least(coalesce(finished_at, now()), to_timestamp(%s)) - started_at))
    FROM mining_job WHERE kind = 'run' AND started_at BETWEEN to_timestamp(%s) AND to_timestamp(%s)
"""


class User(Visitor):
    def __init__(self, url: str, session: str, number: int) -> None:
        super().__init__(url)
        self.session.cookies.set("sessionid", session)
        self.number, self.random = number, Random(number)
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.verdicts: list[str] = []
        self.errors = 0

    def work(self, results: str, pages: list[str], steps: int) -> None:
        case, gives_up_at = "", time.time() + MAX_SECONDS
        for _ in range(steps):
            if time.time() > gives_up_at:
                break
            time.sleep(self.random.uniform(*PAUSE_SECONDS))
            began = time.perf_counter()
            try:
                if self.number % 2:
                    what = "Browsing"
                    self.open(self.random.choice(pages))
                else:
                    what = "A verdict and the next case" if case else "Browsing"
                    case = (
                        self.judge(case) if case else self.get(f"{results}review/next/").headers["Location"]
                    )
                    self.open(case)
            except OSError:
                self.errors += 1
            else:
                self.seconds[what].append(time.perf_counter() - began)

    def open(self, path: str) -> None:
        if self.get(path).status_code != 200:
            raise OSError(f"{path} is not a page.")

    def judge(self, case: str) -> str:
        note = f"Verdict {len(self.verdicts)} of user {self.number}"
        following = self.post(case, {"kind": "justified", "note": note})
        self.verdicts.append(note)
        return following


def run(bench: Bench) -> None:
    cases, steps = (3000, 3) if bench.quick else (20_000, 20)
    with deployed() as site:
        first = Visitor(site.url)
        first.create_first_account(
            site.start(WORKER_QUEUES[:2] if bench.quick else WORKER_QUEUES).split()[-1]
        )
        dataset = first.import_log("Log", log_file(cases))
        results = first.results_of(first.start_study(dataset, cases=str(cases // 10)))
        pages = _pages(first, dataset, results)
        sessions = json.loads(site.python("manage.py", "shell", "--no-imports", "-c", SIGN_IN.format(USERS)))
        began, web_cpu = time.time(), _web_cpu_seconds(site)
        users = [User(site.url, session, number) for number, session in enumerate(sessions)]
        with ThreadPoolExecutor(USERS) as pool:
            working = [pool.submit(user.work, results, pages, steps) for user in users]
            while not all(each.done() for each in working):
                if not site.sql("SELECT 1 FROM mining_job WHERE state IN ('queued', 'running')"):
                    first.start_study(dataset, method="paper")
                time.sleep(0.2)
        ended, web_cpu = time.time(), _web_cpu_seconds(site) - web_cpu
        for each in working:
            each.result()
        [(studying,)] = site.sql(SECONDS_STUDYING, ended, began, ended)
        _report(users, site.sql(VERDICTS), f"{USERS} users, {cases:,} cases")
        report("The web server's use of one core, which is all that it can use", web_cpu / (ended - began))
        report("Share of the time in which a study ran", float(studying or 0) / (ended - began))


def _web_cpu_seconds(site: Deployment) -> float:
    command = ["ps", "-o", "time=", "-p", str(site.services["web"].child.process.pid)]
    parts = subprocess.check_output(command, text=True).split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))


def _pages(person: Visitor, dataset: int, results: str) -> list[str]:
    log = f"{HOME}/data/logs/{dataset}/"
    lists = [f"{HOME}/", f"{HOME}/studies/", log, f"{log}cases/", f"{log}cases/?page=20", results]
    case_links = r'<a class="case" href="([^"]+)"'
    return lists + [
        link for page in lists[3::2] for link in re.findall(case_links, person.get(page).text)[:3]
    ]


def _report(users: list[User], stored: list[Any], load: str) -> None:
    for what in ("Browsing", "A verdict and the next case"):
        times = [1000 * each for user in users for each in user.seconds[what]]
        for percentile in (50, 95) if times else ():
            report(
                f"{load}: {what.lower()}, p{percentile} of {len(times):,}",
                float(np.percentile(times, percentile)),
                "ms",
            )
    counts = Counter(note for (note,) in stored)
    report("Errors", sum(user.errors for user in users), at_most=0)
    report(
        "Verdicts lost or doubled",
        sum(counts[note] != 1 for user in users for note in user.verdicts),
        at_most=0,
    )
