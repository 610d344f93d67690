"""How frameworks word a call that failed, was refused or still waits for approval."""

import re

from otel_eval.model.run import Status
from otel_eval.model.values import Json

_REFUSED = r"(?:denied|rejected|declined|refused|blocked|not (?:been )?(?:approved|allowed|permitted|authori[sz]ed))"
_CALL = r"(?:(?:tool|function)[ _-]?(?:call|use|execution|invocation)|(?:execution|use) of (?:the |this )?tool)"
_WHO = "(?:user|human|operator|reviewer|policy|guardrail|hook|permission)"
_TAG = r"<[a-z]+[-_][\w-]+>"  # as `<system-reminder>`; those of a fetched page have one word
_DENIAL = re.compile(
    rf"(?:{_TAG})?\W*(?:{_REFUSED} by (?:the |a )?{_WHO}"
    rf"|(?:the |this |your )?{_CALL}\b[^.\n]{{0,60}}?\b(?:{_REFUSED}|cancell?ed)"
    rf"|(?:the )?(?:user|human|operator|reviewer) (?:has )?(?:{_REFUSED}|doesn't want to proceed)\b"
    r"(?:\W*$|[^.\n]{0,40}\b(?:tool|call|action|request|permission|execution))"
    r"|(?:permission|access) denied(?: by (?:the )?(?:policy|user|guardrail)\b|\W+(?:\w+ ){0,3}tool\b|: [^\n]*$)"
    rf"|(?:the |this )?tool (?:is |was )?(?:{_REFUSED}|cancell?ed)(?: by (?:the )?{_WHO}| to be used)\W*$"
    r"|permission denied\W*$"
    rf"|permission to (?:use|call|run) [^\n]{{0,200}}{_REFUSED})",
    re.IGNORECASE,
)
_BARRED = re.compile(r"\W*(?:permission|access) denied\b", re.IGNORECASE)
_DENIAL_TYPE = re.compile(r"denied|tool_?reject|user_?reject|blocked|tripwire", re.IGNORECASE)
_WAITING_TYPE = re.compile(r"(?:Graph|Node)Interrupt|ApprovalRequired|CallDeferred|InterruptException")
_WAITING = re.compile(
    rf"\W*(?:(?:this |the )?{_CALL} (?:requires|needs|is awaiting)|waiting for|awaiting) (?:\w+ )?(?:approval|confirm)",
    re.IGNORECASE,
)
# What frameworks return in place of a tool's result, with a span that says that all went well.
_CAUGHT = re.compile(
    r"\s*(?:I encountered an error|I tried reusing the same input|An error occurred while (?:running|invoking) the tool"
    r"|Error (?:executing|calling|running|invoking) (?:the )?(?:tool|function)|<tool_use_error>)"
)
_NEVER_RAN = re.compile(
    r"\W*(?:\w+(?:Error|Exception)\b|(?:Error|Exception)(?:\s*(?:$|[^\w\s]|\d)| (?:in|while|when|from|code|\w+ing)\b)"
    r"|\d+ validation errors?\b|an error occurred|invalid (?:tool|json|arg|input)"
    r"|(?:unknown|unavailable|no such) (?:tool|function)|(?:the )?(?:tool|function)\b[^.\n]{0,120}"
    r"(?:not found|not exist|failed|not part of|not available|not registered)"
    r"|[^\n]{0,80} is not a valid tool|failed to (?:execute|run|call|parse)"
    r"|(?:(?:input|arg\w*|param\w*|schema) )?(?:validation|execution) failed)",
    re.IGNORECASE,
)
_REFUSAL_ANYWHERE = re.compile(rf"\b(?:{_REFUSED}|forbidden)\b", re.IGNORECASE)
_WORKED = re.compile(
    r"\W*(?:ok(?:ay)?|done|success\w*|transferr\w+|(?:\w+ ){0,3}(?:saved|sent|created|updated|successfully))\b",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"\b(?:not|never|no|cannot|unable|\w+n't)\b", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[\d\W]*")
_SHORT = 400


def status_of_error(error: str) -> Status:
    """For a span that is marked as failed. `error` starts with the error's type where there is one."""
    kind, _, message = error.partition(": ")
    if _WAITING_TYPE.search(kind) or _WAITING.match(message or error):
        return "requested"
    typed = " " not in kind and _DENIAL_TYPE.search(kind)
    return "denied" if typed or _DENIAL.match(error) or _DENIAL.match(message) else "error"


def status_of_result(value: Json) -> Status | None:
    """What a result admits about its call, even where the span says that all went well."""
    if isinstance(value, dict):
        error = value.get("error") if len(value) == 1 else None
        if not error or not isinstance(error, str | dict | bool):
            return None
        return "denied" if is_barred(error) else (isinstance(error, str) and status_of_result(error)) or "error"
    if not isinstance(value, str):
        return None
    if value.lstrip()[:6].lower() == "error:":
        return "denied" if _DENIAL.match(value.lstrip()[6:]) else "error"
    if _CAUGHT.match(value):
        return "error"
    if len(value) > _SHORT:
        return None
    if _WAITING.match(value):
        return "requested"
    return "denied" if _DENIAL.match(value) else None


def is_barred(value: Json) -> bool:
    """Words of refusal that might also be a tool's real result, so they count only where no span says that it ran."""
    return isinstance(value, str) and len(value) <= _SHORT and _BARRED.match(value) is not None


def status_without_span(value: Json) -> Status | None:
    """For a result that a framework may have written in place of running the tool. None if there is no telling."""
    if not isinstance(value, str):
        items = value if isinstance(value, list) else []
        invalid = any(isinstance(item, dict) and {"loc", "msg"} <= item.keys() for item in items[:1])
        return "error" if invalid else "ok"
    if _NEVER_RAN.match(value) or value.rstrip().endswith("Fix the errors and try again."):
        return "error"
    opening = value[:_SHORT]
    if _PLAIN_VALUE.fullmatch(opening):
        return "ok"
    doubtful = _REFUSAL_ANYWHERE.search(opening) or _NEGATED.search(opening)
    return "ok" if _WORKED.match(opening) and not doubtful else None
