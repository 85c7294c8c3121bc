"""Tries the challenger as a launch would meet it: in a city with little history, and no weights of its own."""

from firstbite.launch.portability import compare_at_launch
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    Challenger,
    CleanTables,
    TestedChallenger,
    Verdicts,
)
from firstbite.pipeline.training import load_model, rivals, training_logs


@job("Check portability", "models")
def portability(
    context: RunContext, clean: CleanTables, verdicts: Verdicts, challenger: Challenger
) -> TestedChallenger:
    if not (attempt := challenger.attempt):
        return TestedChallenger()
    logs, model = training_logs(context, clean, verdicts), load_model(context, attempt.model)
    comparisons = [*attempt.comparisons, *compare_at_launch(logs, model, rivals(context))]
    return TestedChallenger(attempt=attempt.model_copy(update={"comparisons": comparisons}))
