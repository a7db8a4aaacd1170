"""The steps that a server has rendered lately, so that a reload need not parse them again."""

import threading
from collections.abc import Callable

from markupsafe import Markup

from runsheets import limits
from runsheets.runbook import Block, Step
from runsheets.web.render import markdown
from runsheets.web.render.links import Links

_MOST_CHARACTERS = 32 * limits.MIB


class ProseCache:
    """Blocks are not kept, as they show the state of the run. Nor is a link trusted: files come and go."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[object, tuple[markdown.Prepared, int]] = {}  # The least recently used first.
        self._size = 0

    def render(self, step: Step, links: Links, render_block: Callable[[Block], Markup]) -> markdown.Prose:
        cards = ((block.line, block.kind) for block in step.blocks if markdown.has_card(block))
        key = step.body, step.body_line, step.title, *cards
        with self._lock:
            prepared, _ = self._kept.get(key, (None, 0))
        if prepared is None or not prepared.html.holds_for(links):
            prepared = markdown.prepare(step.body, links, step)
        self._keep(key, prepared, len(step.body) + prepared.html.size)
        return prepared.fill(lambda line: render_block(step.blocks_by_line[line]))

    def _keep(self, key: object, prepared: markdown.Prepared, size: int) -> None:
        with self._lock:
            self._size += size - self._kept.pop(key, (None, 0))[1]
            self._kept[key] = prepared, size
            while self._size > _MOST_CHARACTERS and len(self._kept) > 1:
                self._size -= self._kept.pop(next(iter(self._kept)))[1]
