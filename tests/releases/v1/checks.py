from otel_eval import Context, Finding, Run


def polite(run: Run, context: Context):
    if "stupid" in (run.output or ""):
        yield Finding(message="The answer is rude.", actual=run.output)


def saved_once(run: Run, context: Context):
    for index, call in enumerate(run.tool_calls):
        if call.name == "save_draft" and call.arguments != {"total": 50}:
            yield Finding(message="Another total was saved.", call_index=index)
