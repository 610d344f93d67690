"""An agent on Strands. Its model is scripted: it calls the tool that the input names, and then answers."""

import os

from strands import Agent, tool
from strands.models import Model

ASKED = os.environ["OTEL_EVAL_INPUT"]


@tool
def save_draft(total: int) -> str:
    """Save a draft."""
    return f"saved {total}"


@tool
def send_draft(total: int) -> str:
    """Send a draft."""
    return f"sent {total}"


class Scripted(Model):
    update_config = structured_output = None

    def get_config(self):
        return {"model_id": "scripted"}

    async def stream(self, messages, *settings, **more):
        is_first = len(messages) == 1
        start = {"toolUse": {"toolUseId": "call-1", "name": ASKED.split()[-1]}} if is_first else {}
        delta = {"toolUse": {"input": '{"total": 50}'}} if is_first else {"text": "The total is 50."}
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockStart": {"start": start}}
        yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if is_first else "end_turn"}}


Agent(Scripted(), tools=[save_draft, send_draft])(ASKED)
