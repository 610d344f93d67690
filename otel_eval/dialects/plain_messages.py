"""A short cut for the commonest payload: GenAI messages with nothing in them but text, calls and results.

It gives just what the reader of any shape would, several times as fast, and declines whatever else it meets.
"""

from typing import Literal

import msgspec
from msgspec import Struct

from otel_eval.dialects.envelopes import read_result
from otel_eval.dialects.text_actions import has_action
from otel_eval.model.step import Arguments, ChatMessage, Request
from otel_eval.model.values import Json, is_placeholder

# What frameworks tell a model in the user's role: what other agents did, or why its answer was sent back.
NOT_FROM_THE_USER = (
    "For context:",
    "Your previous response failed the application's validation",
    "Validation feedback:\n",
)


class _Part(Struct, tag_field="type", forbid_unknown_fields=True, gc=False):
    pass


class _Text(_Part, tag="text"):
    content: str


class _Call(_Part, tag="tool_call"):
    id: str
    name: str
    arguments: dict[str, Json]


class _Response(_Part, tag="tool_call_response"):
    id: str
    response: Json


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: Literal["system", "user", "assistant", "tool"]
    parts: list[_Text | _Call | _Response]
    finish_reason: str | None = None


_decode = msgspec.json.Decoder(list[_Message]).decode


def read_plain_messages(payload: str) -> list[ChatMessage] | None:
    try:
        listed = _decode(payload)
    except (msgspec.DecodeError, RecursionError):
        return None
    messages = []
    for message in listed:
        if len(message.parts) != 1 or message.finish_reason == "error":
            return None
        part = message.parts[0]
        if type(part) is _Text:
            text = part.content
            if message.role == "tool" or not text or text[-1] == ")" or text.startswith(NOT_FROM_THE_USER):
                return None
            if has_action(text) or is_placeholder(text):
                return None
            messages.append(ChatMessage(message.role, text))
        elif (
            type(part) is _Call and part.id and part.name and not (is_placeholder(part.id) or is_placeholder(part.name))
        ):
            messages.append(ChatMessage("assistant", None, (Request(part.id, part.name, Arguments(part.arguments)),)))
        elif type(part) is _Response and part.id and not is_placeholder(part.id):
            messages.append(ChatMessage("tool", None, (), (read_result(part.response, None, part.id),)))
        else:
            return None
    return messages
