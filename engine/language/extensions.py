"""Nodes of the kinds that the host registered."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, RootModel, ValidationError

from engine.language.document import Place
from engine.language.draft import Draft
from engine.language.model import Extension
from engine.language.validation import explain, keys_of, unknown_keys


def extension(draft: Draft, kind: str) -> Extension | None:
    model, place = draft.compiler.dialect.kinds[kind], draft.place[kind]
    data = place.value
    if isinstance(data, dict) and not issubclass(model, RootModel):
        unknown_keys(place, tuple(keys_of(model)), draft.report)
        data = {key: value for key, value in data.items() if key in keys_of(model)}
    try:
        settings = model.model_validate(data, extra="forbid")
    except ValidationError as failure:
        for error in failure.errors(include_url=False):
            draft.report.error(*explain(error, place, f"`{kind}`"))
        return None
    return Extension(kind=kind, settings=_templated(draft, settings, None, place))


def _templated(draft: Draft, value: Any, annotation: Any, place: Place) -> Any:
    """The value as `model_dump` gives it, with templates for the strings that are free text."""
    if isinstance(value, RootModel):
        return _templated(draft, value.root, type(value).model_fields["root"].annotation, place)
    if isinstance(value, BaseModel):
        return {
            name: _templated(draft, getattr(value, name), f.annotation, place[f.alias or name])
            for name, f in type(value).model_fields.items()
        }
    if isinstance(value, dict):
        return {key: _templated(draft, each, annotation, place[key]) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_templated(draft, each, annotation, place[n]) for n, each in enumerate(value)]
    if isinstance(value, str) and not _is_choice(value, annotation):
        return draft.template(value, place)
    return value


def _is_choice(value: str, annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return value in get_args(annotation)
    return any(_is_choice(value, argument) for argument in get_args(annotation))
