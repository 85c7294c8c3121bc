"""How a job declares what it reads, what it writes and its scope."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict

# input:  depends on the input alone, so every city and run with the same files and date shares its output.
# run:    picks the cities of one run.
# models: learns from every city.
# city:   works for each of the run's cities apart.
Scope = Literal["input", "run", "models", "city"]


class Output(BaseModel):
    """What a job hands on. With its defaults, it is what a job that was skipped hands on."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    TABLES: ClassVar[tuple[str, ...]] = ()  # The engine's tables that go with it.


@dataclass(frozen=True)
class Job:
    run: Callable[..., Output]
    name: str
    title: str
    scope: Scope
    reads: tuple[type[Output], ...]
    writes: type[Output]
    runs_when_blocked: bool
    reads_every_city: bool


def job(
    title: str, scope: Scope, *, runs_when_blocked: bool = False, reads_every_city: bool = False
) -> Callable[[Callable[..., Output]], Job]:
    """Declares a job. It reads the outputs that its parameters after the context name, and writes what it returns."""

    def declare(run: Callable[..., Output]) -> Job:
        _, *reads, writes = get_type_hints(run).values()
        return Job(
            run,
            run.__name__,
            title,
            scope,
            tuple(reads),
            writes,
            runs_when_blocked or scope in ("input", "run"),
            reads_every_city or scope != "city",
        )

    return declare
