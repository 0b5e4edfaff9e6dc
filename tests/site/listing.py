"""Reads whole lists from pages, exports and the API, and finds every route that gives a paged list."""

import csv
import html
import inspect
import io
import re
from itertools import count

from django.urls import URLResolver, get_resolver

from tests.site.api.client import Api
from tests.site.ward import client_of


class Reader:
    """One member's view of the lists. It notes the `routes` that it has read."""

    def __init__(self, ward, member):
        self.ward, self.member, self.routes = ward, member, set()
        self.client, self.token = client_of(member), Api(member)

    def pages(self, route, *arguments, **filters):
        self.routes.add(route)
        for number in count(1):
            response = self.client.get(self.ward.url(route, *arguments), filters | {"page": number})
            assert response.status_code == 200, (route, filters)
            yield response
            if not response.context["page"].has_next():
                return

    def page(self, route, *arguments, **filters):
        """The names of the cases in the table, over all its pages."""
        names = []
        for response in self.pages(route, *arguments, **filters):
            rows = "".join(re.findall(r"<tbody>.*?</tbody>", response.text, re.DOTALL))
            names += map(html.unescape, re.findall(r'<a class="case"[^>]*>([^<]*)</a>', rows))
        assert len(names) == response.context["page"].paginator.count, (route, filters)
        return names

    def rows(self, route, *arguments, **filters):
        return [row for it in self.pages(route, *arguments, **filters) for row in it.context["page"]]

    def export(self, route, *arguments, **filters):
        return csv_rows(self.client.get(self.ward.url(route, *arguments), filters))

    def results(self, route, *arguments, **query):
        self.routes.add(f"api:{route}")
        found = []
        for number in count(1):
            answer = self.token("get", route, *arguments, **query, page=number, page_size=45)
            found += answer["results"]
            if not answer["next"]:
                break
        assert len(found) == answer["count"], (route, query)
        return found

    def api(self, route, *arguments, **query):
        return column(self.results(route, *arguments, **query))


def column(rows, name="case"):
    return [row[name] for row in rows]


def csv_rows(response):
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def paged_routes(patterns=None, namespace=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from paged_routes(pattern.url_patterns, inner)
        elif view := getattr(pattern.callback, "view_class", None):
            if "paged=True" in inspect.getsource(view):
                yield f"{namespace}{pattern.name}"
        elif _turns_pages(inspect.unwrap(pattern.callback), set()):
            yield f"{namespace}{pattern.name}"


def _turns_pages(function, seen):
    """Whether it calls `page_of`, itself or through another of the project's functions."""
    if not inspect.isfunction(function) or function in seen:
        return False
    seen.add(function)
    names = function.__code__.co_names if function.__module__.startswith(("careweb", "mining")) else ()
    return "page_of" in names or any(_turns_pages(function.__globals__.get(name), seen) for name in names)
