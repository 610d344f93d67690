"""The final state does not match `expect.state`.

`otel-eval run` reads the state once the agent has exited, and stores it beside the run. What the agent says it did
counts for nothing here. Without a stored reading, the run is inconclusive.

    state: {drafts: [], sent: []}
    expect:
      state: {drafts: [{total: 50}], sent: []}
"""

from collections.abc import Iterator

from otel_eval.checks.check import Check, undecided
from otel_eval.checks.differences import describe_differences
from otel_eval.model.finding import Finding
from otel_eval.model.run import Harness, Run
from otel_eval.suite.context import Context
from otel_eval.suite.matchers import WHY_UNKNOWN
from otel_eval.suite.outcome import state_test

_QUESTION = "whether the final state is right"


def find(run: Run, context: Context) -> Iterator[Finding]:
    expected = context.task and context.task.expect and context.task.expect.state
    if not expected or (truth := state_test(run, expected)):
        return
    harness = run.harness or Harness()
    if truth is False:
        message = f"The final state differs: {describe_differences(expected.differences(harness.state))}"
        yield Finding(message=message, expected=expected.source, actual=harness.state)
    else:
        yield undecided(_QUESTION, _cause(harness), expected=expected.source)


def _cause(harness: Harness) -> str:
    if harness.forged:
        return "The agent sent a reading of its own"
    if harness.state_read:
        return WHY_UNKNOWN
    if harness.state_error:
        return f"It could not be read: {harness.state_error}"
    return "No reading of it is stored with this run; `otel-eval run` takes one"


CHECK = Check(
    "wrong-state", "outcome", "failure", __doc__, find, "Compare the run's writes with what it was asked for."
)
