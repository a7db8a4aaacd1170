"""A run's inputs once it is open: changing them, answering those that a step asks for, and fetching."""

import os
from collections.abc import Callable, Collection, Mapping

from runsheets.engine import inputs
from runsheets.engine.context import Given
from runsheets.engine.fetch import FetchListener, fetch_request
from runsheets.engine.identity import Operator
from runsheets.engine.target_lists import TargetLists
from runsheets.errors import FetchError, InputError, RunError, cause
from runsheets.process import Running
from runsheets.record.entries import Inputs
from runsheets.record.outline import words_in
from runsheets.redact import is_secret
from runsheets.runbook import Input
from runsheets.variable_names import mentioned

Wait = Callable[[], object]  # Returns after the next change in the session, or raises to give up.


class RunInputs(TargetLists):
    def change_inputs(self, inputs: Mapping[str, object], *, by: Operator | None = None) -> None:
        """A blank secret keeps its value; a plain input left out falls back to environment or default."""
        self._change_inputs(inputs, by)

    def answer(self, name: str, value: str | None = None, *, by: Operator | None = None) -> None:
        """Give the input that a step asks for. With no value, take the one that it has."""
        if name not in self.runbook.asked:
            raise InputError(f"no step of {self.slug} asks for {name}")
        value = self.values[name] if value is None else inputs.check_answer(self.runbook, name, value)
        with self._acting():
            self._set_inputs(self.values | {name: value}, by, answered=[name])

    @property
    def unfetched(self) -> list[str]:
        """The inputs that `fetch` would fetch. One whose command needs an answer waits for that."""
        waiting, due = set(self.unanswered), []
        for name, command in inputs.to_fetch(self.runbook, self.values).items():
            if not waiting.isdisjoint(mentioned(command)):
                waiting.add(name)
            elif name not in self._fetched:
                due.append(name)
        # Secrets come first where they can, so that one is known by the time that a plain value holds it.
        commands, secret = inputs.to_fetch(self.runbook, self.values), inputs.secret_names(self.runbook)
        first = [name for name in due if name in secret and set(due).isdisjoint(mentioned(commands[name]))]
        return [*first, *(name for name in due if name not in first)]

    def to_fetch_for(self, names: Collection[str]) -> list[str]:
        """Those of the unfetched inputs that are named, or that the command of such a one uses."""
        commands, wanted = inputs.to_fetch(self.runbook, self.values), set(names)
        for name in reversed(unfetched := self.unfetched):  # A command uses only what is declared above it.
            wanted.update(mentioned(commands[name]) if name in wanted else ())
        return [name for name in unfetched if name in wanted]

    @property
    def resumed_with_other_values(self) -> bool:
        """Whether a plain value may have been fetched that the plan to resume could not know."""
        return self._resumes and not self._fetched <= inputs.secret_names(self.runbook)

    @property
    def values_before_fetching(self) -> dict[str, str]:
        """As a dry run knows them."""
        return self.values | dict.fromkeys(self._fetched, "")

    def fetch(
        self, names: Collection[str] | None = None, *, wait: Wait | None = None, by: Operator | None = None
    ) -> None:
        """Run the `fetch` commands of these inputs, or of all that wait for theirs.

        Call it without the session's lock. Raise FetchError at the first that fails.
        """
        declared = {each.name: each for each in self.runbook.inputs if each.fetch}
        for name in self.unfetched if names is None else names:
            if name not in declared:
                raise InputError(f"{self.slug} has no input {name} that is fetched")
            self._fetch(declared[name], wait, by)

    def _fetch(self, declared: Input, wait: Wait | None, by: Operator | None) -> None:
        name, listener, child = declared.name, FetchListener(self._values_changed), None
        try:
            with self._acting():
                before, child = self.values, self._start_fetch(declared, listener, by)
            while not listener.done.is_set():
                (wait or listener.done.wait)()
            value = listener.value(declared, self._context.secrets)
            if is_secret(name, value):  # As for a capture: nobody saw it before it would be stored.
                self._context.secrets.add_undeclared(name, value)
            with self._acting():
                if name in self._fetched_with(before):
                    raise FetchError("an input that its command uses was changed meanwhile")
                if self.values.get(name) == before[name]:  # A value that was typed meanwhile stands.
                    self._set_inputs(self.values | {name: value}, by, fetched=[name])
        except FetchError as error:
            message = f"could not fetch {name} with `{declared.fetch}`: {error}"
            with self._acting():
                self.fetch_errors = self.fetch_errors | {name: message}
                self._write({**self._line(by), "type": "fetch_failed", "input": name, "error": str(error)})
                self._log("error", message)
            raise FetchError(message) from None
        finally:
            if child:
                child.stop()
                self.fetching = self._fetcher = None
                self._values_changed()

    def _start_fetch(self, declared: Input, listener: FetchListener, by: Operator | None) -> Running:
        if self.fetching:
            raise RunError(f"{self.fetching} is being fetched; wait for that")
        self._require_still_inputs()
        name, command = declared.name, declared.fetch or ""
        request = fetch_request(declared, self.runbook.dir, self._fetch_environment(declared))
        self._write({**self._line(by), "type": "fetch", "input": name, "command": command})
        self._log("info", f"fetching {name}: {command}", by=by)
        self.fetching = name
        try:
            self._fetcher = child = self._context.supervisor.start(request, listener)
        except OSError as error:
            self.fetching = None
            raise FetchError(cause(error)) from None
        self._values_changed()
        return child

    def _fetch_environment(self, declared: Input) -> dict[str, str]:
        """Another secret goes only to a command that mentions it."""
        command, optional = declared.fetch or "", inputs.optional_names(self.runbook)
        for name in mentioned(command):
            if self.values.get(name) == "" and name not in optional:
                raise FetchError(f"it needs {name}, which is blank")
        withheld = inputs.secret_names(self.runbook) - set(words_in(command))
        env = {**os.environ, **self.values, **self._environment_variable}
        return {name: value for name, value in env.items() if name.isidentifier() and name not in withheld}

    def _fetched_with(self, values: Mapping[str, str]) -> list[str]:
        """The inputs whose commands use a value that differs here, or use such an input."""
        changed = {name for name, value in values.items() if value != self.values.get(name)}
        found: list[str] = []
        for each in self.runbook.inputs:
            if changed.union(self._fetched.intersection(found)).intersection(mentioned(each.fetch or "")):
                found.append(each.name)
        return found

    def _require_still_inputs(self) -> None:
        if self._rolling:
            raise RunError("targets are under way; pause or stop the step before you change the inputs")

    def _change_inputs(self, given: Mapping[str, object], by: Operator | None) -> None:
        inputs.match_ahead(self.runbook, given)
        with self._acting():
            keep = {*inputs.secret_names(self.runbook), *self._fetched, *self._answered}
            values = inputs.resolve_inputs(
                self.runbook, given, {name: self.values.get(name) for name in keep}
            )
            changed = [name for name, value in values.items() if value != self.values.get(name)]
            self._set_inputs(values, by, answered=[name for name in changed if name in self.runbook.asked])
            anew = inputs.given_plainly(self.runbook, {name: given.get(name) for name in changed})
            remembered = self._context.given[self.runbook.environment_name]
            remembered |= {name: Given(value, self.slug) for name, value in anew.items()}
            self._given |= set(anew)

    def _set_inputs(
        self,
        values: dict[str, str],
        by: Operator | None,
        *,
        answered: Collection[str] = (),
        fetched: Collection[str] = (),
    ) -> None:
        self._require_still_inputs()
        inputs.check_inputs(self.runbook, values)
        # The password that was fetched for one host must not go to another.
        outdated = [name for name in self._fetched_with(values) if name in self._fetched]
        values = values | {name: "" for name in outdated if values[name] == self.values[name]}
        changed = [name for name, value in values.items() if value != self.values.get(name)]
        secrets = self._context.secrets
        fields = inputs.for_journal(
            self.runbook, values, secrets, [each for each in self.unanswered if each not in answered]
        )
        entry: Inputs = {**self._line(by), "type": "inputs", "forgotten": changed, **fields}
        if answered:
            entry["answered"] = list(answered)
        if fetched:
            entry["fetched"] = list(fetched)
        self._write(entry)
        self.values = values
        self.variables.forget(changed)
        self._answered = self._answered.union(answered)
        self._fetched = self._fetched.difference(changed).union(fetched)
        self.fetch_errors = {name: text for name, text in self.fetch_errors.items() if not values.get(name)}
        self._values_changed()
        what = "fetched" if fetched else "answered" if answered else "changed"
        self._log("info", f"inputs {what}" + inputs.for_log(self.runbook, values, secrets), by=by)
        self._warn_of_exposed_secrets()
