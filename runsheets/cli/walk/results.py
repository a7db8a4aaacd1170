"""How each stage went, and the summary of them all."""

from dataclasses import dataclass

from runsheets.cli.terminal.console import Screen
from runsheets.cli.walk.plan import Stage

_COLOURS = {"done": "green", "carried": "green", "skipped": "yellow", "failed": "red", "stopped": "red"}


@dataclass
class Result:
    stage: Stage
    outcome: str = "not run"  # Or done, carried, skipped, failed or stopped.
    detail: str = ""
    seconds: float = 0


def show_summary(screen: Screen, results: list[Result]) -> None:
    screen.say()
    screen.say("== summary", bold=True, fg="cyan")
    for result in (result for result in results if not result.stage.only_text):
        outcome = screen.styled(f"{result.outcome:8}", fg=_COLOURS.get(result.outcome))
        detail = f" ({result.detail})" if result.detail else ""
        screen.line(f"  {outcome} {screen.styled(result.stage.step.slug + detail)}")
