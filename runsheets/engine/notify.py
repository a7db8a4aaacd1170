"""The user's `notify` command, which is told of an event and can neither delay a run nor fail it."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping

from runsheets import clock, humanize, limits
from runsheets.errors import cause
from runsheets.record.outline import words_in
from runsheets.record.state import RunState
from runsheets.redact import Secrets, is_secret
from runsheets.runbook import Step


def event_for(
    kind: str, state: RunState, why: str, step: Step | None, details: Mapping[str, object], secrets: Secrets
) -> dict[str, object]:
    """It has no value, no output and no error's text. `text` is what a chat webhook shows."""
    run, name = state.data, f"{state.data['runbook']}/{state.data['id']}"
    what = f"{run['title']} in {state.environment}" if state.environment else run["title"]
    holder, why = state.tracker.people.holder, humanize.clip(why)
    if kind == "run_ended":
        news = f"the run has ended, {str(details['verdict']).replace('_', ' ')}"
        news += ", with an approval overridden" if details["approval_overridden"] else ""
    else:
        news = f"step {step.slug}" if step else "a step"
        wanted = f"needs approval: {shlex.join(['runsheets', 'approve', name])}"
        news += f" {'has failed' if kind == 'step_failed' else wanted}"
    event = {
        "event": kind,
        "at": clock.stamp(),
        "text": f"{what} ({holder}, {why}): {news}",
        "runbook": run["runbook"],
        "title": run["title"],
        "run": name,
        "environment": state.environment,
        "operator": holder,
        "why": why,
        "step": step.slug if step else None,
        **details,
    }
    return {key: secrets.redact(value) if isinstance(value, str) else value for key, value in event.items()}


def send(
    command: str,
    event: Mapping[str, object],
    secrets: Secrets,
    secret_inputs: Collection[str],
    warn: Callable[[str], None],
) -> None:
    """It has a session of its own, so that news of a run's end outlives runsheets."""
    wanted = set(words_in(command)) - set(secret_inputs)  # The command's own token, as for a webhook.
    env = {
        name: value
        for name, value in os.environ.items()
        if name in wanted or not (name in secret_inputs or is_secret(name, value) or secrets.found_in(value))
    }
    try:
        with tempfile.TemporaryFile() as stdin:  # Not a pipe, which a command that reads nothing would fill.
            stdin.write(json.dumps(event).encode() + b"\n")
            stdin.seek(0)
            process = subprocess.Popen(
                ["sh", "-c", command],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=home if os.path.isdir(home := os.path.expanduser("~")) else "/",  # Never a project's.
                env=env,
                start_new_session=True,
            )
        threading.Thread(target=_see_out, args=[process, warn], name="runsheets-notify", daemon=True).start()
    except (OSError, ValueError, RuntimeError) as error:
        warn(f"notify could not start: {cause(error) if isinstance(error, OSError) else error}")


def _see_out(process: subprocess.Popen[bytes], warn: Callable[[str], None]) -> None:
    try:
        if status := process.wait(limits.NOTIFY_SECONDS):
            warn(f"notify failed: exit {status}")
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)  # Not reaped, so the group is still its own.
        process.wait()
        warn(f"notify was ended after {limits.NOTIFY_SECONDS}s")
