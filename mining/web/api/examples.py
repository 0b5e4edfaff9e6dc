"""The values that the reference page fills in when someone tries a request."""

from typing import Any

from drf_spectacular.generators import SchemaGenerator

Schema = dict[str, Any]
_PLACEHOLDERS = {"array": [], "object": {}, "boolean": False, "integer": 0, "number": 0, "string": "string"}


class GeneratorWithExamples(SchemaGenerator):
    """A schema generator whose examples leave each optional field out, or at its default.

    Swagger UI would make up a value, such as id 0.
    """

    def get_schema(self, request: Any = None, public: bool = False) -> Schema:
        document: Schema = super().get_schema(request, public)
        for operation in (it for path in document["paths"].values() for it in path.values()):
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                schema = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                if media_type == "multipart/form-data":
                    _blank_optional_fields(schema)
                else:
                    body["example"] = _example_of(schema)
        return document


def _blank_optional_fields(schema: Schema) -> None:
    """Make optional fields empty. A form has a box for each, and an empty one counts as not sent."""
    for name, field in schema["properties"].items():
        if name not in schema.get("required", ()) and "default" not in field:
            field["example"] = ""


def _example_of(schema: Schema) -> dict[str, object]:
    return {
        name: field["default"] if "default" in field else _placeholder(field)
        for name, field in schema["properties"].items()
        if "default" in field or name in schema.get("required", ())
    }


def _placeholder(field: Schema) -> object:
    if "enum" in field:
        return field["enum"][0]
    kind = field.get("type", "object")
    return field.get("minimum", _PLACEHOLDERS[kind[0] if isinstance(kind, list) else kind])
