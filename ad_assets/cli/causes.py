"""Why days need attention, as `status` and `sync` print it."""

from collections.abc import Iterator, Sequence

from ad_assets.engine.questions import TableStatus, questions
from ad_assets.engine.states import State
from ad_assets.lake.findings import listed


def causes(troubled: Sequence[TableStatus]) -> Iterator[str]:
    """Each cause once. Days that a person can settle come with the commands, each on a line of its own."""
    for question in questions(troubled):
        answers = (f"{case}, run\n  {command}" for case, command in question.answers.items())
        yield "\n".join([*question.reasons, *answers])
    if lost := sorted({each.account for _, each in troubled if each.state is State.LOST} - {""}):
        yield f"Accounts: {listed(lost, ', ')}"
    yield from dict.fromkeys(each.reason for _, each in troubled if each.reason and not each.is_in_question)
