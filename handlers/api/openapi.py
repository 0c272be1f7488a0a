"""The OpenAPI description. `python -m handlers.api.openapi` prints it, for docs/openapi.json."""

import json
import re
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from handlers.api import inputs, login, operations, outputs
from handlers.api.operations import Operation

Json = dict[str, Any]
OPERATIONS = (*operations.OPERATIONS, *login.OPERATIONS)
_SCHEMAS = "#/components/schemas/{model}"
_ALWAYS = (400, 401, 403, 422, 500, 503)
_ERRORS = {
    400: "Not a JSON object, or a name is given twice.",
    401: "No token, or an unknown one.",
    403: "The policy does not let this caller ask for that.",
    404: "This token has no such thing.",
    409: "It clashes with what is already so.",
    413: "The body is over 8 MB.",
    422: "A field is not usable.",
    429: "This token is over a limit.",
    500: "A fault in the bot.",
    503: "Redis or Slack is unavailable. The call is safe to send again.",
}
_WEBHOOKS = {"request.decided": outputs.RequestDecided, "run.finished": outputs.RunFinished}


@cache
def description() -> Json:
    models: list[type[BaseModel]] = [outputs.Error, inputs.Listing, *_WEBHOOKS.values()]
    models += [op.takes for op in OPERATIONS if issubclass(op.takes, inputs.Body)]
    models += [op.gives for op in OPERATIONS if op.gives]
    _, schemas = models_json_schema([(m, "validation") for m in models], ref_template=_SCHEMAS)
    paths: Json = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "nodgate",
            "version": "1",
            "description": "Ask for approval in Slack. A token sees only its own, and can never "
            "approve. Answers may gain fields.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "webhooks": {name: {"post": _webhook(model)} for name, model in _WEBHOOKS.items()},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                str(status): {"description": text, **_content(outputs.Error)}
                for status, text in _ERRORS.items()
            },
            "schemas": schemas["$defs"],
        },
    }


def _operation(operation: Operation) -> Json:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    described: Json = {"operationId": operation.handle.__name__, "summary": operation.summary}
    if operation.handle is login.begin_login:
        described["security"] = []
    errors = [*_ALWAYS, *operation.errors]
    if issubclass(operation.takes, inputs.Body):
        required = any(field.is_required() for field in operation.takes.model_fields.values())
        described["requestBody"] = {"required": required, **_content(operation.takes)}
        errors.append(413)
    else:
        fields = operation.takes.model_json_schema(ref_template=_SCHEMAS)["properties"]
        parameters += [{"name": n, "in": "query", "schema": s} for n, s in fields.items()]
    responses = {
        str(status): {"description": text, **_content(operation.gives)}
        for status, text in operation.successes.items()
    }
    responses |= {str(n): {"$ref": f"#/components/responses/{n}"} for n in sorted(errors)}
    return described | {"parameters": parameters, "responses": responses}


def _webhook(model: type[BaseModel]) -> Json:
    return {
        "summary": "Signed as Standard Webhooks specifies, and sent at least once",
        "security": [],
        "parameters": [
            {"name": f"webhook-{n}", "in": "header", "required": True, "schema": {"type": "string"}}
            for n in ("id", "timestamp", "signature")
        ],
        "requestBody": {"required": True, **_content(model)},
        "responses": {"2XX": {"description": "Taken. Anything else is retried for a day."}},
    }


def _content(model: type[BaseModel] | None) -> Json:
    if model is None:
        return {}
    return {
        "content": {"application/json": {"schema": {"$ref": _SCHEMAS.format(model=model.__name__)}}}
    }


if __name__ == "__main__":
    print(json.dumps(description(), indent=2))
