import threading

import click
import pytest

from voxseal.cli import notice, options
from voxseal.cli.main import main
from voxseal.cli.output import tell


def waiting():
    return [
        t for t in threading.enumerate() if isinstance(t, threading.Timer) and t.function is notice._write
    ]


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs `work` as a command of the whole process, and returns what that printed."""

    def run(work, seconds):
        monkeypatch.setattr(notice, "SECONDS", seconds)
        monkeypatch.setitem(main.commands, "work", click.Command("work", callback=work))
        result = main(["work"], standalone_mode=False)
        return result, *capsys.readouterr()

    return run


def test_a_slow_command_says_that_it_is_working_and_a_quick_one_does_not(run):
    assert run(lambda: [timer.join() for timer in waiting()], 0)[1:] == ("", "Working ...\n")
    assert run(lambda: len(waiting()), 30) == (1, "", "")
    assert not waiting()


def test_a_command_that_has_spoken_needs_no_notice(run):
    assert run(lambda: tell("Say 1 2 3") or len(waiting()), 30) == (0, "", "Say 1 2 3\n")


def test_it_never_interrupts_a_question(run, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: not waiting())
    monkeypatch.setattr(click, "prompt", lambda *_, **__: len(waiting()))

    def ask():
        options.confirm("Erase?", yes=False)
        return options.ask_passphrase(False), len(waiting())

    assert run(ask, 30)[0] == ("0", 1)
