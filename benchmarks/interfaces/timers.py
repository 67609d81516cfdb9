"""The three kinds of row, and how each is timed. Memory is read from Linux's /proc."""

import inspect
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any
from unittest import mock

import httpx

from benchmarks.interfaces.rows import Row, Sample

_PATIENCE_SECONDS = 300


def peak(pid: int | str = "self") -> float:
    """Resident megabytes. `wait4` would count this process's own, as they were when it started the child."""
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def reset_peak(pid: int | str = "self") -> float:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak(pid)


@dataclass(frozen=True)
class Command(Row):
    """The title is a command line, whose {fields} the inputs fill in. It must exit with 0."""

    repeats: int = field(default=1, kw_only=True)
    note: str = field(default="", kw_only=True)
    serves: bool = field(default=False, kw_only=True)
    """It is timed until it says that it is ready, and then stopped."""
    kind = "command"

    @property
    def names(self) -> list[str]:
        from voxseal.cli.main import main

        words = [word for word in self.title.split() if not word.startswith("VOXSEAL_")]
        is_group = hasattr(main.commands.get(words[0]), "commands")
        return [" ".join(words[: 1 + is_group]) + (self.note and f", {self.note}")]

    def time(self, inputs) -> list[Sample]:
        words = shlex.split(self.title.format_map(inputs))
        env = dict(word.split("=", 1) for word in takewhile(lambda word: word.startswith("VOXSEAL_"), words))
        line = [Path(sys.executable).with_name("voxseal"), *words[len(env) :], "--json"]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as told:
            started = time.perf_counter()
            child = subprocess.Popen(
                line, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=out, stderr=told
            )
            sample = self._watch(child, started, out, told)
            out.seek(0), told.seek(0)
            if child.returncode:
                raise RuntimeError(f"exit status {child.returncode}: {(told.read() or out.read())[-400:]}")
            inputs.made[self.names[0]] = None if "--help" in words else json.load(out)
        return [sample]

    def _watch(self, child, started, out, told) -> Sample:
        megabytes, spoke, ready = 0.0, None, None
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            now, megabytes = time.perf_counter() - started, max(megabytes, peak(child.pid))
            spoke = spoke or (now if os.fstat(told.fileno()).st_size else None)
            if self.serves and not ready and os.fstat(out.fileno()).st_size:
                ready = now
                child.terminate()
            if now > _PATIENCE_SECONDS:
                child.kill()
            time.sleep(0.005)
        seconds, (_, status, usage) = ready or time.perf_counter() - started, ended
        child.returncode = os.waitstatus_to_exitcode(status)
        return Sample(seconds, megabytes, usage.ru_utime + usage.ru_stime, min(spoke or seconds, seconds))


@dataclass(frozen=True)
class Function(Row):
    """The inputs supply each of `call`'s parameters by its name, before the clock starts."""

    call: Callable[..., Any]
    kind = "function"

    def time(self, inputs) -> list[Sample]:
        arguments = self._arguments(inputs)
        before, cpu, started = reset_peak(), time.process_time(), time.perf_counter()
        result = inputs.made[self.title] = self.call(*arguments)
        sample = Sample(time.perf_counter() - started, peak() - before, time.process_time() - cpu)
        if getattr(result, "accepted", None) is False:
            raise RuntimeError(f"the voice was not accepted: {result.outcome}")
        return [sample]

    def _arguments(self, inputs) -> list[object]:
        return [inputs[name] for name in inspect.signature(self.call).parameters]


@dataclass(frozen=True)
class Requests(Function):
    """The title lists endpoints. Of all that `call` does, only its successful requests to those are timed."""

    kind = "endpoint"

    @property
    def names(self) -> list[str]:
        role, routes = self.title.split(": ")
        return [f"{role} {route if ' ' in route else f'POST {route}'}" for route in routes.split(", ")]

    def time(self, inputs) -> list[Sample]:
        arguments, rig = self._arguments(inputs), inputs.fixture.rig
        roles, seen = {node.port: node.role for node in rig.nodes}, defaultdict(list)
        pid = (rig.keepers if self.title.startswith("keeper") else rig.verifiers)[0].process.pid
        send = httpx.HTTPTransport.handle_request

        def timed(transport, request):
            started = time.perf_counter()
            reply = send(transport, request)
            if reply.status_code < 400:
                name = f"{roles.get(request.url.port)} {request.method} {request.url.path}"
                seen[name].append(time.perf_counter() - started)
            return reply

        before = reset_peak(pid)
        with mock.patch.object(httpx.HTTPTransport, "handle_request", timed):
            inputs.made[self.title] = self.call(*arguments)
        if missed := [name for name in self.names if name not in seen]:
            raise RuntimeError(f"no request succeeded for {missed}")
        return [Sample(statistics.median(seen[name]), peak(pid) - before) for name in self.names]
