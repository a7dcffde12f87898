"""The entry to the `liveau` command. It imports next to nothing, so that it answers Ctrl-C from the first moment."""

import signal
import sys

_INTERRUPTED = 130


def main() -> None:
    """Run the command. Ctrl-C, a user's mistake and a damaged install each end in one line."""
    interrupts: list[KeyboardInterrupt] = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(KeyboardInterrupt())
        raise interrupts[-1]

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run()
        return
    except SystemExit as ending:
        if ending.code != _INTERRUPTED:  # Typer makes that of a KeyboardInterrupt
            raise
    except KeyboardInterrupt:
        pass
    except Exception as error:
        if not interrupts:  # a library that is stopped while it loads may raise any error
            if module := _failed_import(error):
                cause = " ".join(str(error).split()) or type(error).__name__
                sys.exit(f"liveau: {module} cannot be imported ({cause}): install liveau and its dependencies again")
            raise
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    print("Stopped.", *(note for own in interrupts for note in getattr(own, "__notes__", ())), file=sys.stderr)
    sys.exit(_INTERRUPTED)


def _run() -> None:
    from liveau.cli.commands import app
    from liveau.cli.messages import complain
    from liveau.errors import LiveauError

    try:
        app(prog_name="liveau")
    except LiveauError as error:
        complain(error)
        sys.exit(1)


def _failed_import(error: Exception) -> str | None:
    """The package that was being imported when this error arose, if any was. A library's name goes before ours."""
    from traceback import walk_tb

    frames = [frame for frame, _ in walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"]
    modules = [str(frame.f_globals["__name__"]) for frame in frames]
    if isinstance(error, ImportError | SyntaxError):
        modules.append(getattr(error, "name", None) or "a module")
    packages = [module.partition(".")[0] for module in modules]
    return next((name for name in packages if name != "liveau"), modules[-1] if modules else None)
