import sys
import threading

import click
import pytest

from voxseal.cli import progress, prompts
from voxseal.cli.main import main
from voxseal.cli.output import tell

BUSY = "\r\x1b[KWorking ...\n"


def timers():
    return [t for t in threading.enumerate() if getattr(t, "function", None) is progress._print_busy]


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs `work` as a command of the whole process. Returns its result, standard output and standard error."""

    def run(work, delay, *, terminal=True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
        monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
        monkeypatch.setitem(main.commands, "work", click.Command("work", callback=work))
        result = main(["work"], standalone_mode=False)
        return result, *capsys.readouterr()

    return run


def test_a_slow_command_says_that_it_is_working_and_a_quick_one_does_not(run):
    assert run(lambda: [timer.join() for timer in timers()], 0)[1:] == ("", BUSY)
    assert run(lambda: len(timers()), 30) == (1, "", "")
    assert not timers()


def test_nothing_appears_without_a_terminal(run):
    def work():
        for timer in timers():
            timer.join()
        progress.show_progress("Exporting")

    assert run(work, 0)[2] == f"{BUSY}Exporting ...\n"
    assert run(work, 0, terminal=False)[2] == ""


def test_a_command_that_has_printed_something_needs_no_indicator(run):
    assert run(lambda: tell("Say 1 2 3") or len(timers()), 30) == (0, "", "Say 1 2 3\n")


def test_it_never_interrupts_a_prompt(run, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: not timers())
    monkeypatch.setattr(click, "prompt", lambda *_, **__: len(timers()))

    def ask():
        prompts.confirm("Erase?", yes=False)
        return prompts.ask_passphrase(False), len(timers())

    assert run(ask, 30)[0] == ("0", 1)
