"""Reads a page's forms as a browser does, and sends them."""

import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode, urljoin, urlsplit

import lxml.html
from django.urls import resolve

# A browser empties these boxes when their value is in any other format.
FORMATS = {
    "date": ["%Y-%m-%d"],
    "month": ["%Y-%m"],
    "time": ["%H:%M", "%H:%M:%S"],
    "datetime-local": ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"],
}
NUMBER = re.compile(r"-?(\d+|\d*\.\d+)([eE][-+]?\d+)?")


@dataclass
class Form:
    """A form with one of its buttons pressed."""

    method: str
    url: str
    button: str  # Its text. Empty for a form that has none.
    values: dict[str, list]  # What is sent if nobody touches it.
    controls: list  # Its enabled elements that have a name, buttons apart.
    multipart: bool

    @property
    def match(self):
        """The route that it is sent to."""
        return resolve(urlsplit(self.url).path)

    def send(self, client, changes=(), **options):
        """A change is a value, or a list of them. An empty list unticks a box."""
        values = self.values | {
            name: value if isinstance(value, list) else [value] for name, value in dict(changes).items()
        }
        if self.method == "get":
            return client.get(urlsplit(self.url).path, values, **options)
        if self.multipart:
            for file in (value for sent in values.values() for value in sent if hasattr(value, "seek")):
                file.seek(0)
            return client.post(self.url, values, **options)
        body = urlencode(values, doseq=True)
        return client.post(self.url, body, content_type="application/x-www-form-urlencoded", **options)


def forms_of(response):
    """Each way of sending each form of the page that the test client was given."""
    page, url = lxml.html.document_fromstring(response.text), response.wsgi_request.get_full_path()
    elements = [
        element
        for element in page.iter("input", "select", "textarea", "button")
        if not element.xpath("@disabled | ancestor::fieldset[@disabled] | ancestor::template")
    ]
    found = []
    for form in page.xpath("//form[not(@hidden or ancestor::template)]"):
        own = [element for element in elements if _owner(element) is form]
        buttons = [element for element in own if _type(element) == "submit"]
        found += [_pressed(form, own, button, url) for button in buttons or [None]]
    return found


def form_with(response, button):
    """The first form that has a button with this text."""
    forms = forms_of(response)
    matching = [form for form in forms if form.button == button]
    assert matching, f"No button “{button}” among {[form.button for form in forms]}"
    return matching[0]


def _pressed(form, elements, button, page_url):
    def attribute(name, default=""):
        return (button is not None and button.get(f"form{name}")) or form.get(name) or default

    named = [element for element in elements if element.get("name")]
    controls = [element for element in named if _type(element) not in ("submit", "button", "reset")]
    values = {}
    for element in named:
        if element is button or element in controls:
            for value in _values(element):
                values.setdefault(element.get("name"), []).append(value)
    return Form(
        method=attribute("method", "get").lower(),
        url=urljoin(page_url, attribute("action")).partition("#")[0],
        button="" if button is None else _text(button) or button.get("value", ""),
        values=values,
        controls=controls,
        multipart=attribute("enctype") == "multipart/form-data",
    )


def _owner(element):
    if name := element.get("form"):
        return next(iter(element.xpath("//form[@id=$name]", name=name)), None)
    return next(element.iterancestors("form"), None)


def _type(element):
    usual = {"input": "text", "button": "submit"}.get(element.tag)
    return element.get("type", usual).lower() if usual else element.tag


def _text(element):
    return " ".join(element.text_content().split())


def _values(element):
    kind, value = _type(element), element.get("value", "")
    if kind == "select":
        return [option.get("value", _text(option)) for option in _chosen(element)]
    if kind == "textarea":
        return [re.sub(r"\r\n?|\n", "\r\n", re.sub(r"\A\r?\n", "", element.text or ""))]
    if kind in ("checkbox", "radio"):
        return [element.get("value", "on")] if "checked" in element.attrib else []
    if kind == "file":
        return []
    if kind in FORMATS:
        return [value if any(_has_format(value, format) for format in FORMATS[kind]) else ""]
    if kind == "number":
        return [value if NUMBER.fullmatch(value) else ""]
    return [value if kind in ("hidden", "submit") else re.sub(r"[\r\n]", "", value)]


def _chosen(select):
    """A list of one choice shows its first when none is marked."""
    enabled = select.xpath(".//option[not(@disabled or parent::optgroup[@disabled])]")
    marked = select.xpath(".//option[@selected]")
    if "multiple" not in select.attrib:
        marked = marked[-1:] or enabled[:1]
    return [option for option in marked if option in enabled]


def _has_format(value, format):
    try:
        return datetime.strptime(value, format).strftime(format) == value
    except ValueError:
        return False


def posting_forms(page):
    is_html = page.get("Content-Type", "").startswith("text/html") and page.text
    return [form for form in forms_of(page) if form.method == "post"] if is_html else []
