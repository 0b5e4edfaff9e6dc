"""Who may use each route, and what it answers.

Every module here has `expectations(ward)`, giving route name to `Expect`: a page, unless it is made by
`form_page` or `action`.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module

from tests.site.html_forms import Form, posting_forms

ADMIN, RESEARCHER, PHYSICIAN = {"admin"}, {"researcher"}, {"physician"}
EVERY_ROLE = ADMIN | RESEARCHER | PHYSICIAN
AREAS = [module.name for module in pkgutil.iter_modules(__path__)]


@dataclass
class Expect:
    roles: set[str]
    arguments: list = field(default_factory=list)  # Those after the hospital's.
    shows_patients: bool = False  # Then the audit entry must list them.
    get: int = 200
    post: int | None = None  # The same as for GET, unless given.
    body: dict = field(default_factory=dict)  # Typed into the page's own form, if it has one.
    writes: bool = False  # Whether that POST changes the database.
    # Given the member, brings about the state that the route needs. It may return more of the body.
    prepare: Callable = lambda member: None

    def prepared_body(self, member):
        more = self.prepare(member)
        return self.body | (more if isinstance(more, dict) else {})

    def form_on(self, page):
        """The form that a POST to this page sends."""
        url = page.wsgi_request.path
        own = [form for form in posting_forms(page) if form.url == url and self.post]
        return own[0] if own else Form("post", url, "", {}, [], multipart=False)


def form_page(roles, arguments=(), body=(), **others):
    """A page whose form does its work and redirects."""
    return Expect(roles, list(arguments), body=dict(body), **{"post": 302, "writes": True} | others)


def action(roles, arguments=(), body=(), **others):
    """A route that takes only POST."""
    return form_page(roles, arguments, body, get=405, **others)


def expectations(area, ward):
    return import_module(f"{__name__}.{area}").expectations(ward)


def all_expectations(ward):
    return {name: expect for area in AREAS for name, expect in expectations(area, ward).items()}
