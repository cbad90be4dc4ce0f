"""A JSON Schema of workflow files, for editors."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from engine.language.dialect import Dialect
from engine.language.schema.nodes import KINDS
from engine.language.schema.workflow import WorkflowSpec


class _Generator(GenerateJsonSchema):
    """In the models, None and blank text stand for a key that is left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, ""):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(dialect: Dialect) -> dict[str, Any]:
    models: list[type[BaseModel]] = [WorkflowSpec, *dialect.kinds.values()]
    references, schema = models_json_schema(
        [(model, "validation") for model in models],
        schema_generator=_Generator,
    )
    definitions = schema["$defs"]
    workflow, node = definitions.pop("WorkflowSpec"), definitions["NodeSpec"]
    for kind, model in dialect.kinds.items():
        node["properties"][kind] = references[model, "validation"]
    node["oneOf"] = [{"required": [kind]} for kind in (*KINDS, *dialect.kinds)]
    for section in (workflow, *definitions.values()):
        if "properties" in section:
            section.setdefault("additionalProperties", False)
    for section in (workflow, node):
        section["properties"]["provider"]["enum"] = sorted(dialect.providers)
    return {
        "$schema": _Generator.schema_dialect,
        **workflow,
        "title": "Workflow",
        "required": ["name", "description", "nodes"],
        "$defs": definitions,
    }
