"""Serializer fields for criteria, whose OpenAPI schemas are generated from the criteria's classes."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.plumbing import ResolvedComponent
from pydantic.json_schema import models_json_schema
from rest_framework import serializers

from mining.engines.criteria.base import KINDS, Criteria, Criterion
from mining.engines.criteria.cohorts import Definition
from mining.engines.parameters import Parameters

_REFERENCE = "#/components/schemas/{model}"


class DefinitionField(serializers.DictField):
    """A cohort's definition, which `Definition.checked` validates."""


class _CriteriaList(Parameters):
    criteria: Criteria


class CriteriaListField(serializers.JSONField):
    """A list of criteria. Its validated value is a tuple of them, still to be given to `check_allowed`."""

    def to_internal_value(self, data: Any) -> Any:
        return _CriteriaList.checked({"criteria": super().to_internal_value(data)}).criteria


class DefinitionSchema(OpenApiSerializerFieldExtension):
    target_class: Any = DefinitionField

    def map_serializer_field(self, auto_schema: Any, direction: str) -> dict[str, Any]:
        _register_schemas(auto_schema.registry)
        return _reference(Definition)


class CriteriaListSchema(OpenApiSerializerFieldExtension):
    target_class: Any = CriteriaListField

    def map_serializer_field(self, auto_schema: Any, direction: str) -> dict[str, Any]:
        _register_schemas(auto_schema.registry)
        return {"type": "array", "items": _reference(Criterion)}


def _register_schemas(registry: Any) -> None:
    if ResolvedComponent(Criterion.__name__, ResolvedComponent.SCHEMA, object=Criterion.__name__) in registry:
        return
    models = [(model, "validation") for model in (Definition, *KINDS.values())]
    schemas = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            for key in ("choices", "advanced"):  # These are for forms.
                field.pop(key, None)
    for criterion in KINDS.values():
        schemas[criterion.__name__].setdefault("required", []).append("kind")
    mapping = {kind: _reference(criterion)["$ref"] for kind, criterion in KINDS.items()}
    schemas[Criterion.__name__] = {
        "description": "A statement that is true or false of each case.",
        "oneOf": [{"$ref": reference} for reference in mapping.values()],
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }
    for name, schema in schemas.items():
        registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name))


def _reference(model: type) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}
