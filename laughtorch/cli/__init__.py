"""The `laughtorch` command. Each subcommand parses, calls one function, and prints."""

import argparse
import atexit
import gc
import io
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NoReturn

import laughtorch
from laughtorch.errors import InputError
from laughtorch.progress import Log

COMMANDS = (
    "detect",
    "highlights",
    "transcribe",
    "review",
    "cut",
    "evaluate",
    "compare",
    "stream",
    "stories",
    "train",
    "export",
)
# How `train` spells the keywords that a message may name.
SETTINGS = {
    "encoding": "data.encoding",
    "label_column": "data.label_column",
    "laugh": "data.classes.laughter",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line; returns 0, 1 when some input was unusable, or 130 after an interrupt."""
    if argv is None:  # the process is ours
        gc.freeze()  # which also lets `import_torch` do so
        atexit.register(_exit_quickly)
        if isinstance(sys.stdout, io.TextIOWrapper):  # `> out.csv` gets the bytes of `-o out.csv`
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    words = list(sys.argv[1:] if argv is None else argv)
    keywords = vars(_parse(words))
    tell = partial(print_message, training=words[0] == "train")
    log = Log(tell, progress=True, keep_going=True)
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that half-written files are removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if on_main_thread else None
    try:
        keywords.pop("run")(keywords, log)
        sys.stdout.flush()
        return 1 if log.problems else 0
    except InputError as error:
        tell(error)
        return 1
    except KeyboardInterrupt:
        print_message("interrupted")
        return 130
    except BrokenPipeError:  # as in `laughtorch detect ... | head`
        _drop_stdout()
        return 141
    except OSError as error:
        print_message(f"{error.filename or 'input or output'}: {error.strerror or error}")
        _drop_stdout()
        return 1
    finally:
        if previous is not None:
            signal.signal(signal.SIGTERM, previous)


def print_message(message: object, training: bool = False) -> None:
    """Print one line on stderr, with each `keyword=value` spelt as a flag, or as `train` has it."""

    def spelt(found: re.Match[str]) -> str:
        name, value = found[1], found[2].removeprefix("True")
        if training:
            return f"{SETTINGS[name]}={value}" if name in SETTINGS else found[0]
        flag = {"output": "-o", "mode": f"--{value}"}.get(name, f"--{name.replace('_', '-')}")
        return flag if name == "mode" else f"{flag} {value}".strip()

    line = re.sub(r"`([a-z_]+)=([^`]*)`", spelt, " ".join(str(message).splitlines()))
    print("laughtorch:", line, file=sys.stderr)


def _exit_quickly() -> None:
    """Spare the exit a search of torch's objects for garbage."""
    if "triton" not in sys.modules:  # which reports whatever is not collected as leaked
        gc.freeze()


def _parse(words: list[str]) -> argparse.Namespace:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            last = words[words.index("--labels") + 1 :][:1] if "--labels" in words else []
            if last and "required" in message and not last[0].startswith("-"):
                message = f"no recording is given, since --labels took {last[0]} as its label file"
                message += "; if that is the recording, put --labels after it"
            super().error(message)

    parser = Parser(
        prog="laughtorch", description="Find laughter in recordings, and stories in transcripts."
    )
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    if words and _is_path(words[0]):
        path = shlex.quote(words[0])
        advice = f"`laughtorch detect {path}` lists the laughs"
        print_message(
            f"give a command: {advice}, and `laughtorch highlights {path}` the best moments"
        )
        parser.exit(2)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # A command that is being run does not wait for the others' imports.
    for name in words[:1] if words and words[0] in COMMANDS else COMMANDS:
        module = import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").splitlines()[0]
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    if not words:
        parser.exit(2, parser.format_help())
    return parser.parse_args(words)


def _is_path(word: str) -> bool:
    """Tell whether `word`, which should be a command, seems to name a file or a folder instead."""
    if word in COMMANDS or word.startswith("-"):
        return False
    return os.path.lexists(word) or bool({".", "/", os.sep} & set(word))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("laughtorch", laughtorch.__version__)
        parser.exit()


def _drop_stdout() -> None:
    """Discard what stdout cannot take, or Python fails again when it flushes on exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
