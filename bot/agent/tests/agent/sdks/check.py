"""Reads a file of [format, body] pairs, and prints for each what its vendor's SDK finds wrong, or null."""

import collections.abc
import functools
import json
import sys
import types
import typing
import warnings
from typing import NotRequired, Required, get_args, get_origin

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import (
    get_type_hints,
    is_typeddict,
)


class GeminiRequest(gemini._common.BaseModel):
    contents: list[gemini.Content]
    system_instruction: gemini.Content | None = None
    tools: list[gemini.Tool] | None = None
    generation_config: gemini.GenerationConfig | None = None


TYPED_DICTS = {
    "anthropic": MessageCreateParamsStreaming,
    "openai": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
}


@functools.cache
def fields_of(kind):
    return get_type_hints(kind, include_extras=True)


def problem(value, kind, path):
    """Pydantic would pass over unknown keys and the contents of an Iterable, so these types are walked here."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, typing.Annotated):
        return problem(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        problems = [problem(value, choice, path) for choice in arguments]
        return max(problems, key=len) if all(problems) else None
    if is_typeddict(kind) and isinstance(value, dict):
        fields = fields_of(kind)
        required = {name for name, field in fields.items() if get_origin(field) is Required}
        if wrong := (value.keys() - fields.keys()) | (required - value.keys()):
            return f"{path}: unknown or missing {sorted(wrong)}"
        parts = ((item, fields[name], f"{path}.{name}") for name, item in value.items())
    elif origin is dict and isinstance(value, dict):
        parts = ((item, arguments[1], f"{path}.{name}") for name, item in value.items())
    elif origin is not dict and isinstance(origin, type) and issubclass(origin, collections.abc.Iterable):
        if not isinstance(value, list):
            return f"{path}: no list"
        parts = ((item, arguments[0], f"{path}[{at}]") for at, item in enumerate(value))
    else:
        choices = arguments if origin is typing.Literal else ()
        is_choice = any(type(value) is type(choice) and value == choice for choice in choices)
        return None if is_choice or kind is object or type(value) is kind else f"{path}: wrong value"
    return next(filter(None, (problem(*part) for part in parts)), None)


def complaint(api, body):
    if api in TYPED_DICTS:
        return problem(body, TYPED_DICTS[api], "body")
    with warnings.catch_warnings():
        # This SDK only warns of a value that is not in an enum.
        warnings.simplefilter("error", UserWarning)
        try:
            GeminiRequest.model_validate_json(json.dumps(body))
        except (ValueError, UserWarning) as error:
            return str(error)
    return None


with open(sys.argv[1], encoding="utf-8") as requests:
    print(json.dumps([complaint(api, body) for api, body in json.load(requests)]))
