"""What an operator corrects when they review an adopted block: where it runs, and its script."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator
from functools import cached_property

from runsheets import runbook as runbooks
from runsheets.engine import consent, inputs
from runsheets.engine.approval_exchange import ApprovalExchange
from runsheets.engine.identity import Operator
from runsheets.errors import InputError, RunError, TargetError
from runsheets.runbook import Block, Placeholder, SeenTarget
from runsheets.targets import TargetSet, substitute
from runsheets.variable_names import mentioned

HERE, THAT_HOST, BY_HAND = "here", "host", "hand"
_WORDS = {
    HERE: "on this machine",
    THAT_HOST: "on this machine, which is that host, and so do the other blocks for it",
    BY_HAND: "by hand",
}


class Reviews(ApprovalExchange):
    """Nothing here outlasts the run, or an edit of the block in its file."""

    last_target = ""  # As it was typed.

    @cached_property
    def _places(self) -> dict[Hashable, runbooks.Place]:
        """By block, and by the shell elsewhere that several blocks share."""
        return {}

    @cached_property
    def _edits(self) -> dict[Hashable, str]:
        return {}

    def reviewed(self, block: Block, *, here: bool = False) -> Block:
        """The block as it would now run. With `here`, on this machine whatever was chosen."""
        if not (block.adoption and (self._places or self._edits)):
            return block
        original = self._as_written(block)
        script = self._edits.get(self._key(original))
        now = runbooks.corrections.edited(original, script) if script else original
        place = self._places.get(self._key(block))
        if place is None and not runbooks.corrections.logs_in(now):
            place = self._place_of_shell(block)
        return runbooks.corrections.placed(now, place) if place and not here else now

    def is_for_another_host(self, block: Block) -> bool:
        return self._shell_of(block) is not None

    def _shell_of(self, block: Block) -> Hashable:
        """With its values: after `ssh <host>`, another host is another shell."""
        shell = runbooks.corrections.shell_of(self._as_written(block))
        if isinstance(shell, SeenTarget):
            return shell, *map(self._filled_in, (shell.name, *shell.options, shell.container or ""))
        return shell

    def _place_of_shell(self, block: Block) -> runbooks.Place | None:
        return self._places.get(self._shell_of(block)) if self._places else None

    def _above(self, block: Block) -> list[Block]:
        """As they would now run."""
        blocks = self.runbook.blocks.values()
        return [self.reviewed(each) for each in blocks if each.adoption and each.line < block.line]

    def ran_otherwise(self, block: Block) -> str | None:
        """How its last execution differed from what would run now."""
        attempts, now = self.state.attempts(block.id) if block.adoption else (), self.reviewed(block)
        if not (attempts and attempts[-1].execution and now.adoption):
            return None
        entry = attempts[-1].entry
        if entry.get("set") != (now.on and now.on.text):
            return f"it last ran on {entry.get('set', 'this machine')}"
        is_edited = "unedited" in entry or now.adoption.unedited is not None
        return "it last ran with another script" if is_edited and entry["digest"] != now.digest else None

    def is_needless(self, block: Block) -> str | None:
        """Why a block that only logs in or out need not be run."""
        if (place := self._place_of_shell(block)) is None or self._key(block) in self._places:
            return None
        if not runbooks.corrections.only_logs_in_or_out(self.reviewed(block)):
            return None
        if isinstance(place, TargetSet):
            return f"each block logs in to {place.text}, and out again, by itself"
        return "the blocks for that host run on this machine"

    def offered_target(self, block: Block) -> str:
        """It may lack its name, as in `ssh:`."""
        on, seen = self.reviewed(block).on, block.adoption and block.adoption.target
        tried = (each.entry["set"] for each in reversed(self.state.attempts(block.id)) if "set" in each.entry)
        if text := on.text if on else next(tried, ""):
            return text.partition(" ")[0]
        return runbooks.corrections.offer_of(seen, self._filled_in) if seen else self.last_target

    def needed_for_target(self, block: Block) -> list[Placeholder]:
        seen = block.adoption and block.adoption.target
        needed = runbooks.corrections.needed_to_reach(seen, self.runbook) if seen else ()
        return [each for each in needed if not self.variables.filled.get(each.name)]

    def cautions(self, block: Block) -> Iterator[str]:
        """What makes the place differ from the one that the author had in mind. Code is in backticks."""
        now, place = self.reviewed(block), self._place_of_shell(block)
        seen = block.adoption and block.adoption.target
        if reason := self.is_needless(block):
            yield f"You can leave this block out: {reason}."
        elif runbooks.corrections.logs_in(now) and isinstance(place, TargetSet):
            yield f"The blocks after it run on `{place.text}`. This one logs in by itself, so it is not sent."
        if seen and seen.doubt and (now.on or not now.executable):
            yield f"Check the target before you use one: {seen.doubt}."
        if now.executable and (command := runbooks.corrections.goes_on_after(self._as_written(now))):
            yield f"As written, the lines after `{command}` are for another shell than those before it."
        if now.executable and (reason := self.ran_otherwise(block)):
            yield f"Mind that {reason}."
        if not now.on:
            return
        if seen and not seen.is_direct:
            yield "The runbook goes by another shell, or as another user. This goes straight there."
        shell = self._shell_of(block)
        there = (
            each
            for each in self._above(block)
            if each.on == now.on or (shell and self._shell_of(each) == shell)
        )
        if command := runbooks.corrections.state_set_by(there):
            yield f"Each block starts afresh there, so the earlier `{command}` does not hold."
        for each in now.placeholders:
            if each.text.startswith("$") and self.variables.filled.get(each.name) == each.text:
                yield f"`{each.text}` is kept as written, so it is blank unless the target sets it."

    def choose_place(
        self, id: str, place: str, *, digest: str | None = None, by: Operator | None = None
    ) -> None:
        """`place` is `here`, `host`, `hand`, or a target. Call it without the session's lock."""
        with self._acting(digest):
            block = self._correctable(id, digest)
            if place == THAT_HOST and not self.is_for_another_host(block):
                raise InputError(f"block {id} does not seem to be for another host")
            on = None if place in _WORDS else self._target(block, place)
        if on:
            self.resolve(on, use="current", by=by)
        with self._acting(digest):
            block = self._correctable(id, digest)
            words = f"on {on.text}" if on else _WORDS[place]
            self._write({**self._line(by), "type": "place", "step": block.step, "block": id, "place": words})
            self._log("info", f"at review: block {id} runs {words}", block.step, by=by)
            own, shell = self._key(block), self._shell_of(block)
            is_shared = shell and (on or place == THAT_HOST)
            self._places.pop(own, None)
            self._places[shell if is_shared else own] = on or ("hand" if place == BY_HAND else "here")
            self.last_target = place.strip() if on else self.last_target
            self._values_changed()

    def edit_script(
        self, id: str, script: str | None, *, digest: str | None = None, by: Operator | None = None
    ) -> None:
        """None goes back to the script that was made from the file."""
        with self._acting(digest):
            block = self._correctable(id, digest)
            script = None if script is None else self._checked_script(script)
            if script is None or script == block.code:
                self._edits.pop(self._key(block), None)
            else:
                self._edits[self._key(block)] = runbooks.corrections.edited(block, script).code
            self._log("info", f"at review: the script of block {id} was edited", block.step, by=by)
            self._values_changed()

    def _require_fit_for_its_place(self, block: Block) -> None:
        if not (block.adoption and (self._places or self._edits)):
            return
        if block.adoption.unedited is not None:
            self._checked_script(block.code)  # Again, as a secret may have become known since.
        elif block.on and (command := runbooks.corrections.goes_on_after(self._as_written(block))):
            raise RunError(f"block {block.id} has lines after `{command}`, which would never run on a target")
        apart = [each for each in self._above(block) if block.on or each.on]
        names = runbooks.corrections.set_only_by(apart, block)
        if names := [name for name in names if block.on or self.variables.value(name) is None]:
            why = f"an earlier block's variables do not {'reach' if block.on else 'come back from'} a target"
            raise RunError(f"block {block.id} needs {', '.join(names)}, and {why}")

    def _require_as_reviewed(self, block: Block, digest: str | None) -> None:
        if digest and digest != self.runbook.fingerprint(self.reviewed(block)):
            raise RunError(f"the script or the place of block {block.id} has been changed; review it again")

    def _correctable(self, id: str, digest: str | None) -> Block:
        block = self._block(id, digest)
        self._require_as_reviewed(block, digest)
        if not (block.adoption and block.command and not block.disabled):
            raise InputError(f"block {id} is not one that is reviewed")
        if self.runbook.needs_approval(self.runbook.documents[block.step]):
            raise RunError(f"step {block.step} needs approval, so its blocks run only as they are written")
        return block

    def _block(self, id: str, digest: str | None) -> Block:
        """The runbook's own block. `digest` may be of that, or of what a review has made of it."""
        runbook = self._as_seen(digest)
        block = consent.find_block(runbook, id, None)
        if not (block.adoption and digest == runbook.fingerprint(self.reviewed(block))):
            consent.find_block(runbook, id, digest)
        return block

    def _as_written(self, block: Block) -> Block:
        return self.runbook.blocks.get(block.id, block)

    def _key(self, block: Block) -> Hashable:
        return self.state.tracker.blocks.get(block.id), self._as_written(block).digest

    def _target(self, block: Block, text: str) -> TargetSet:
        assert block.adoption
        if block.kind == "background":
            raise TargetError(f"block {block.id} runs in the background, which it cannot do on a target")
        found = runbooks.corrections.target_named(text, block.adoption.target, self._filled_in)
        if self._context.secrets.found_in(found.text):
            raise TargetError("a target goes on record, and this one holds a secret")
        return found

    def _filled_in(self, word: str) -> str:
        for block in self.runbook.blocks.values():
            for each in (each for each in block.placeholders if not each.secret):
                word = word.replace(each.text, self.variables.filled.get(each.name) or each.text)
        known = {name: self.variables.value(name) or self.values.get(name) for name in mentioned(word)}
        values = {name: value or os.environ.get(name) or f"${name}" for name, value in known.items()}
        return word if self._context.secrets.found_in(text := substitute(word, values)) else text

    def _checked_script(self, script: str) -> str:
        self._require_commands()
        if not script.strip():
            raise InputError("the script is empty; to run nothing, leave the block out")
        script = inputs.clean_value("the script", script.replace("\r\n", "\n").removesuffix("\n")) + "\n"
        if self._context.secrets.found_in(script) or any(runbooks.secrets_in(script)):
            raise InputError("a script goes on record, so it cannot hold a secret; use an unplanned command")
        return script
