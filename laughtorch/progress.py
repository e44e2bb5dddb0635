"""How a task tells what happens: its notes and problems, and its progress."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from laughtorch.errors import InputError


class Log:
    """Collects a task's `notes` and `problems`, each once, and gives each to `echo` as it comes.

    A problem, such as a damaged file, raises `InputError`, unless the task is to `keep_going` as a
    command does. With `progress`, a terminal gets a progress bar on stderr.
    """

    def __init__(
        self,
        echo: Callable[[str], object] | None = None,
        progress: bool = False,
        keep_going: bool = False,
    ) -> None:
        self.echo, self.progress, self.keep_going = echo, progress, keep_going
        self.notes, self.problems = list[str](), list[str]()
        self._told: dict[str, bool] = {}  # each line so far, and whether it was a problem

    def note(self, line: str) -> None:
        if line not in self._told:
            self.notes.append(line)
            self._tell(line, False)

    def problem(self, error: str | InputError) -> None:
        if not self.keep_going:
            raise error if isinstance(error, InputError) else InputError(error)
        if not self._told.get(line := str(error)):
            self.problems.append(line)
            self._tell(line, True)

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Make an `InputError` inside a problem, so that one bad input need not stop the others."""
        try:
            yield
        except InputError as error:
            self.problem(error)

    def bar(self, task: str, total: float) -> AbstractContextManager[Callable[..., None]]:
        return progress_bar(task, total, shown=self.progress)

    def _tell(self, line: str, is_problem: bool) -> None:
        if self.echo and line not in self._told:
            self.echo(line)
        self._told[line] = is_problem


def count_of(number: int, noun: str) -> str:
    """Count a `noun`, as in "1 laugh" or "1,500 laughs"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_of(names: Sequence[object]) -> str:
    """Name the first of `names` and count the rest, as in "a.wav (and 2 more)"."""
    return f"{names[0]}" + f" (and {len(names) - 1:,} more)" * (len(names) > 1)


@contextmanager
def progress_bar(
    task: str, total: float, done: int = 0, shown: bool = True, logged: bool = False
) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`, for a `task` of which `done` out of `total` is done.

    If it is to be `shown`, a terminal gets a bar on stderr. If it is also to be `logged`, anything
    else gets a line at each quarter.
    """
    if not (shown and total and sys.stderr.isatty()):
        so_far = float(done)

        def quarters(amount: float) -> int:
            return int(4 * amount / total + 1e-9)

        def log(amount: float = 1, note: str = "") -> None:
            nonlocal so_far
            before, so_far = so_far, so_far + amount
            if shown and logged and total and quarters(so_far) > quarters(before):
                print(f"{task}: {so_far / total:.0%} {note}".rstrip(), file=sys.stderr)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        *Progress.get_default_columns(),
        "{task.fields[note]}",
        console=Console(stderr=True, soft_wrap=True, highlight=False),
        transient=not logged,
        redirect_stdout=sys.stdout.isatty(),  # results then scroll by above the bar
    ) as bar:
        handle = bar.add_task(task, total=total, completed=done, note="")
        yield lambda amount=1, note="": bar.update(handle, advance=amount, note=note)
