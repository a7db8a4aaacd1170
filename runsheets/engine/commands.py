"""Unplanned commands: those that an operator types into a run, and that no runbook has."""

from collections.abc import Sequence
from dataclasses import replace

from runsheets import clock, humanize, limits, runbook as runbooks
from runsheets.engine import inputs, launch
from runsheets.engine.actions import Actions
from runsheets.engine.assistant import require_person
from runsheets.engine.execution import Execution
from runsheets.engine.executor import Attempt
from runsheets.engine.identity import Operator
from runsheets.errors import ConfirmationRequired, InputError, TargetError
from runsheets.process import WindowSize
from runsheets.record.entries import Consent
from runsheets.runbook import Block
from runsheets.targets import TargetSet, fold

_CODE = "RUNSHEETS_CODE"
# For code that holds a secret. Its file has the redacted text, and becomes only bash's $0.
_FROM_THE_ENVIRONMENT = ("bash", "-c", f'eval "unset {_CODE}; ${_CODE}"')


class Commands(Actions):
    def execute_command(
        self,
        code: str,
        confirm: str | None = None,
        *,
        timeout: int | None = None,
        window: WindowSize | None = None,
        by: Operator | None = None,
    ) -> Execution:
        """Start a bash command on this machine, and return at once. `window` gives it a PTY."""
        return self._run_command(code, confirm, None, [], timeout, window, by)[0]

    def cut_short(self, reason: str) -> None:
        """Put on record that a blank run did not get to the last of its piped commands."""
        with self._acting():
            reason = humanize.clip(self._context.secrets.redact(reason))
            self._write({"at": clock.stamp(), "type": "cut_short", "reason": reason})
            self._log("error", reason)

    def command_targets(self, on: str, *, by: Operator | None = None) -> list[str]:
        """The list to show before a command is sent to this set. Call it without the session's lock."""
        self._require_commands()
        found = runbooks.set_named(self.runbook, on)
        # Which list a resumed run goes by is a question only for the runbook's own steps.
        is_planned = any(block.on == found for block in self.runbook.blocks.values())
        names = self.resolve(found, use=None if is_planned else "current", by=by)["names"]
        if not (within := list(filter(self.state.tracker.is_within_limit, names))):
            raise TargetError(
                f"the set {found.text} {'has no target within the limit' if names else 'is empty'}"
            )
        return within

    def command_pins(self, on: str) -> dict[str, str]:
        """What the targets of that list share, such as a cluster's context, which their names do not say."""
        found = self.resolved(runbooks.set_named(self.runbook, on))
        return found["pins"] if found else {}

    def execute_command_on(
        self,
        on: str,
        targets: Sequence[str],
        code: str,
        confirm: str | None = None,
        *,
        timeout: int | None = None,
        by: Operator | None = None,
    ) -> list[Execution]:
        """Start it at once on each of `targets`: those of the set's list that the operator has confirmed."""
        if isinstance(targets, str):
            raise TypeError("targets takes a list of names")
        known, names = self.command_targets(on, by=by), list(dict.fromkeys(targets))
        if not names:
            raise InputError(f"confirm the targets of {on} first: {fold(known)}")
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{on} has no target {fold(unknown)} in this run")
        if len(names) > (most := self._context.fanout):
            raise InputError(
                f"a command starts on all its targets at once, and {len(names):,} are more than the fanout "
                f"of {most}; name fewer"
            )
        return self._run_command(
            code, confirm, runbooks.set_named(self.runbook, on), names, timeout, None, by
        )

    def _run_command(
        self,
        code: str,
        confirm: str | None,
        on: TargetSet | None,
        names: list[str],
        timeout: int | None,
        window: WindowSize | None,
        by: Operator | None,
    ) -> list[Execution]:
        require_person(by, "run an unplanned command")
        code, secrets = _checked(code, timeout), self._context.secrets
        with self._acting():
            self._require_commands()
            by = by or self._context.operator
            for name, value in runbooks.secrets_in(code):
                secrets.add_undeclared(name, value)
            block = runbooks.unplanned_block(self.runbook, len(self.state.commands) + 1, code, on)
            if on and not self.resolved(on):
                raise TargetError(f"the targets {on.text} have changed meanwhile; look at their list again")
            self.preview(block).refuse_if_unready()
            launches = [self._launch(block, window, name) for name in names or [None]]  # type: ignore[list-item]
            given = self._confirm_command(block, confirm, [on.text, *names] if on else [], by)
            self._keep_version(block)
            return [
                self._executor.start(Attempt(_as_recorded(each, secrets.redact(code), timeout), given, by))
                for each in launches
            ]

    def _confirm_command(self, block: Block, typed: str | None, where: list[str], by: Operator) -> Consent:
        """The code is for this text in this place, whatever number the command gets."""
        if not block.destructive:
            return {}
        try:
            return {"confirmed": self._codes.confirm(replace(block, id=block.digest), typed, None, by, where)}
        except ConfirmationRequired as required:
            self._log("warn", "an unplanned command that looks destructive needs its code", block.step, by=by)
            danger = runbooks.danger_in(self._context.secrets.redact(block.code)) or "it"
            raise ConfirmationRequired(
                block.id, required.challenge, f"`{danger}` looks destructive"
            ) from None


def _checked(code: str, timeout: int | None) -> str:
    if "\0" in code or not code.strip():
        raise InputError("a command cannot hold a NUL" if code.strip() else "there is no command to run")
    if timeout is not None and not 0 < timeout <= limits.COMMAND_SECONDS:
        raise InputError(f"the timeout must be from 1 to {limits.COMMAND_SECONDS:,} seconds")
    return inputs.clean_value("the command", code.replace("\r\n", "\n").removesuffix("\n")) + "\n"


def _as_recorded(prepared: launch.Launch, redacted: str, timeout: int | None) -> launch.Launch:
    prepared = replace(prepared, timeout=timeout or prepared.timeout)
    if redacted == (block := prepared.block).code:
        return prepared
    shown = replace(block, code=redacted, command=_FROM_THE_ENVIRONMENT)
    # The fingerprint goes too: it is a hash of the real text, from which the secret could be guessed.
    return replace(prepared, block=shown, env={**prepared.env, _CODE: block.code}, fingerprint=shown.digest)
