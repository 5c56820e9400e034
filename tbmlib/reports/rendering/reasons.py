"""Each event's figures as a sentence, which says what moved and nothing of why."""

from typing import Any

import pandas as pd

from tbmlib.data.mechanics import UNITS
from tbmlib.reports.rendering import words


def with_reasons(events: pd.DataFrame, changes: pd.DataFrame, step: str) -> pd.DataFrame:
    """The events with a `reason`. A `step` is what their lengths count, such as "minute"."""
    figures = {event: list(own.itertuples()) for event, own in changes.groupby("event")}
    rows = (row.dropna() for _, row in events.iterrows())
    events = events.copy()
    events.insert(2, "reason", [_reason(e, figures.get(e["event"], []), step) for e in rows])
    return events


def _reason(event: pd.Series, figures: list[Any], step: str) -> str:
    lasted = words.count(event["length"], step)
    moves = words.joined(words.moved(f.channel, f.before, f.during) for f in figures)
    if event["pattern"] == "zone":
        beside = f" Against the zone before, {moves}." if moves else ""
        return f"Zone {words.label(event['zone'])} begins.{beside}"
    if event["pattern"] == "stall":
        loads = _levels([f for f in figures if pd.notna(f.during)], "during")
        return f"The head turned under load with no advance for {lasted}{loads and f': {loads}'}."
    if not event["pattern"].endswith("shift"):
        return _sentence(_fault(event["pattern"], figures[0], lasted), figures[0].channel)

    sentences = [_sentence(moves, figures[0].channel)]
    if gap := _gap(event):
        sentences = [f"Across a gap of {gap}, {moves}."]
    if event["pattern"] == "resumed shift":
        old = words.joined(words.number(f.before) for f in figures)
        now = _levels(figures, "during")
        sentences = [f"The alarm before went on after a break, with {now}, against {old}."]
    if event["began_earlier"]:
        sentences.append("It began before the period.")
    if event["under_way"] and (latest := [f for f in figures if pd.notna(f.latest)]):
        sentences.append(f"It is still under way, lately with {_levels(latest, 'latest')}.")
    if "ground_to" in event:
        old, new = (words.ground(event[end]) for end in ("ground_from", "ground_to"))
        at = f"{step} {words.label(event['ground_ring'])}"
        sentences.append(f"The logged ground changes from {old} to {new} at {at}.")
    return " ".join(sentences)


def _sentence(text: str, first_channel: str) -> str:
    """A user's header keeps its case, since pH is not PH."""
    return f"{words.capital(text) if first_channel in UNITS else text}."


def _levels(figures: list[Any], which: str) -> str:
    return words.joined(
        f"{words.name(f.channel)} at {words.amount(getattr(f, which), f.channel)}" for f in figures
    )


def _fault(pattern: str, figures: Any, lasted: str) -> str:
    name, highest = words.name(figures.channel), words.amount(figures.highest, figures.channel)
    before = "" if pd.isna(figures.before) else f", from about {words.number(figures.before)}"
    return {
        "frozen": f"{name} did not move from {highest} for {lasted}",
        "silent": f"{name} read zero or nothing for {lasted}",
        "erratic": f"{name} jumped about between {words.number(figures.lowest)} and {highest}",
        "spike": f"{name} spiked to {highest}{before}",
    }[pattern]


def _gap(event: pd.Series) -> str:
    sizes = {
        f"{words.number(event.get('gap_days'))} days": event.get("gap_days", 0) > 1,
        words.count(event.get("gap_rings", 0), "ring"): event.get("gap_rings", 0) > 0,
        f"{words.fixed(event.get('gap_metres'), 0)} m": event.get("gap_metres", 0) > 5,
    }
    return words.joined(text for text, notable in sizes.items() if notable)
