"""An agent on Google's ADK. Its model is scripted: it calls the tool that the input names, and then answers."""

import asyncio
import os

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

ASKED = os.environ["OTEL_EVAL_INPUT"]


def save_draft(total: int) -> dict:
    """Save a draft."""
    return {"saved": total}


def send_draft(total: int) -> dict:
    """Send a draft."""
    return {"sent": total}


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        call = types.Part.from_function_call(name=ASKED.split()[-1], args={"total": 50})
        part = call if len(llm_request.contents) == 1 else types.Part(text="The total is 50.")
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


agent = LlmAgent(name="invoices", model=Scripted(model="scripted"), tools=[save_draft, send_draft])
asyncio.run(InMemoryRunner(agent).run_debug(ASKED))
