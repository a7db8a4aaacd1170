"""The template environment, and the filters with which pages format times, sizes and counts."""

from datetime import datetime

import jinja2
from markupsafe import Markup

from runsheets import clock, humanize
from runsheets.ansi import to_html
from runsheets.engine import to_fetch
from runsheets.history import seconds
from runsheets.record import describe
from runsheets.runbook import set_names
from runsheets.web.render import branches, code, copying, states, targets


def create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runsheets.web"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "ago": ago,
        "clause": code.clause,
        "clip": humanize.clip,
        "counted": humanize.count,
        "entry_of": lambda key, mapping: mapping[key],
        "from_now": from_now,
        "has_unseen": code.has_unseen,
        "highlight": code.highlight,
        "limit": limit,
        "moment": moment,
        "reveal": code.reveal,
        "screen": lambda text: Markup(to_html(text)),
        "size": humanize.size,
        "tone": humanize.tone,
        "span": lambda duration: humanize.span(seconds(duration)),
    }
    environment.globals.update(
        branches=branches,
        copying=copying,
        describe=describe,
        set_names=set_names,
        states=states,
        targets=targets,
        to_fetch=to_fetch,
    )
    return environment


def limit(timeout: float) -> str:
    minutes, rest = divmod(timeout, 60)
    return " ".join(f"{number:.12g}{unit}" for number, unit in ((minutes, "m"), (rest, "s")) if number)


def from_now(duration: float) -> int:
    """In whole seconds, so that a region which holds a deadline is the same each time it is drawn."""
    return round(clock.now().timestamp() + duration)


def moment(time: datetime | str, form: str = "%Y-%m-%d %H:%M") -> Markup:
    time = clock.parse(time) if isinstance(time, str) else time
    return _time(time, time.astimezone().strftime(form))


def ago(time: datetime) -> Markup:
    elapsed = clock.seconds_between(time, clock.now())
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    ages = (f"{humanize.count(int(elapsed // size), unit)} ago" for unit, size in units if elapsed >= size)
    return _time(time, next(ages, "just now"))


def _time(time: datetime, text: str) -> Markup:
    stamp = time.isoformat(timespec="seconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(stamp, text)
