"""What the reference page fills in for someone who tries a request."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tests.site.api.client import Api


def bodies(client):
    document = client.get(reverse("api:schema")).json()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield path, body, document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]


def test_an_upload_works_as_it_is_filled_in(ward, client):
    [schema] = [schema for path, _, schema in bodies(client) if path == "/api/uploads/"]
    filled = {name: it.get("default", it.get("example", 0)) for name, it in schema["properties"].items()}
    file = SimpleUploadedFile("ward.csv", b"case,activity,time\n1,Triage,2024-01-31\n")
    assert Api(ward.admin)("post", "uploads", body=filled | {"file": file})["dataset"] is None
    assert ward.hospital.uploads.get().name == "ward"


def test_no_optional_field_gets_a_made_up_value(client):
    checked = [it for it in bodies(client) if it[0] != "/api/uploads/"]
    assert len(checked) > 20
    for path, body, schema in checked:
        assert body["example"].keys() >= {*schema.get("required", ())}, path
        for name in body["example"].keys() - schema.get("required", ()):
            assert body["example"][name] == schema["properties"][name]["default"], path
