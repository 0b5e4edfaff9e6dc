"""A person at a site, through its pages."""

import re
import time
from typing import Any
from urllib.parse import urlsplit

import lxml.html
import requests

from benchmarks.site.deployment import TIMEOUT_SECONDS, until
from mining.engines.logs.writing import log_table
from mining.engines.synthetic.surgery import surgical_log

EMAIL = "first@hospital.example"
PASSWORD = "a password for benchmarks"
HOME = "/h/1"
POLL_SECONDS = 0.08


def log_file(cases: int) -> bytes:
    return log_table(surgical_log(cases, 1)).write_csv().encode()


class Visitor:
    def __init__(self, url: str) -> None:
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False  # No proxy comes between.

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Send a request, and raise an OSError unless the site answered well."""
        headers = {"X-CSRFToken": self.session.cookies.get("csrftoken") or ""} | options.pop("headers", {})
        response = self.session.request(
            method,
            self.url + path,
            headers=headers,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            **options,
        )
        response.raise_for_status()
        return response

    def get(self, path: str) -> requests.Response:
        return self.request("GET", path)

    def post(self, path: str, data: Any = None, **options: Any) -> str:
        """Post, and return the path that the site sent us on to, which is how it acknowledges a change."""
        response = self.request("POST", path, data=data, **options)
        if not response.is_redirect or "/sign-in/" in response.headers["Location"]:
            errors = re.findall(r'class="errorlist.*', response.text)
            raise OSError(f"{path} did not take the form. {errors}")
        return urlsplit(response.headers["Location"]).path

    def submit(self, path: str, **changes: str) -> str:
        """Send the page's main form as it is shown, apart from the changes. An empty one unticks a box."""
        page = lxml.html.fromstring(self.get(path).text or "<p>")
        if not (forms := page.xpath("//main//form[@method='post' and not(@action)]")):
            raise OSError(f"{path} shows no form.")
        for empty in page.xpath("//input[@type='radio' and @value='']"):
            empty.drop_tree()  # lxml would send "on".
        shown = [(name, value) for name, value in forms[0].form_values() if name not in changes]
        return self.post(path, [*shown, *(change for change in changes.items() if change[1])])

    def create_first_account(self, link: str) -> None:
        person = {
            "name": "First account",
            "email": EMAIL,
            "hospital_name": "Test hospital",
        }
        self.submit(urlsplit(link).path, **person, timezone="UTC", password=PASSWORD, repeated=PASSWORD)

    def sign_in(self) -> None:
        self.submit("/sign-in/", login=EMAIL, password=PASSWORD)

    def upload(self, name: str, content: bytes, into: int | None = None) -> str:
        path = f"{HOME}/data/{f'{into}/' if into else ''}upload/log/"
        return self.post(path, {"name": name}, files={"file": ("log.csv", content)})

    def import_log(self, name: str, content: bytes) -> int:
        """Upload and import a log, and return the dataset's id."""
        page = self.upload(name, content)
        self.wait_for_job(page)
        self.confirm_import(page)
        return self.dataset_from(page)

    def dataset_from(self, page: str) -> int:
        """Wait for the import, and return the dataset's id."""
        return _last_number(self._redirect_from(page))

    def confirm_import(self, page: str) -> None:
        self.submit(page, then_study="")

    def start_study(self, dataset: int, **parameters: str) -> int:
        """Start a study, and return the run's id."""
        return _last_number(self.submit(f"{HOME}/studies/anomaly/new/{dataset}/", **parameters))

    def results_of(self, run: int) -> str:
        """Wait for a run's results, and return their path."""
        return self._redirect_from(f"{HOME}/studies/runs/{run}/")

    def wait_for_job(self, path: str) -> None:
        def has_ended() -> bool:
            time.sleep(POLL_SECONDS)  # Asking more often would take the job's share of the machine.
            return "<progress" not in self.get(path).text

        until(has_ended, f"the job behind {path}")

    def _redirect_from(self, path: str) -> str:
        self.wait_for_job(path)
        if not (response := self.get(path)).is_redirect:
            raise RuntimeError(f"The job behind {path} failed.")
        return response.headers["Location"]


def _last_number(path: str) -> int:
    return int(path.rstrip("/").rpartition("/")[2])
