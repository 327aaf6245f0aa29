"""The command line: the only code that prints, exits or sets JAX's globals."""

import os
import sys
import warnings
from collections.abc import Sequence

from lossopt.cli.arguments import parser
from lossopt.errors import InputError
from lossopt.report import stand_ins
from lossopt.support.wording import printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 2 bad input or usage, 1 anything else."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors=stand_ins.ERRORS)
    given = parser().parse_args(arguments)
    from lossopt.cli import commands

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            getattr(commands, f"{given.command}_command")(given)
    except InputError as error:
        return _fail(f"error: {error}", 2)
    except KeyboardInterrupt:
        return _fail("interrupted. Earlier results are untouched; run it again to resume.", 1)
    except BrokenPipeError:  # as in `lossopt list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        return _fail(f"error: {str(error) or 'out of memory; try data.stream: true'}", 1)
    return 0


def _fail(message: str, status: int) -> int:
    _say(message)
    return status


def _say(message: str) -> None:
    print(f"lossopt: {printable(message)}", file=sys.stderr)
