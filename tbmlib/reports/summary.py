"""The first screen: five short answers for a manager, and one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tbmlib.notebook.outputs import current_run
from tbmlib.reports import events, figures, sections, words
from tbmlib.reports.drive import Drive
from tbmlib.reports.page import SIMULATED, Block, Page
from tbmlib.reports.periods import DAY, HOUR, Period
from tbmlib.reports.zones import SHORTEST, of_rows

LATEST = 50  # rings to compare with as many before them, where there are no dates
MOST_DRIVES = 3
SIGNS = {
    events.CLOGGING: "signs of clogging or of harder ground, as ",
    events.WEAK: "signs of weak ground, as ",
}


def new_page(drive: Drive, source: Any, name: str | None, about: str | None) -> Page:
    """A page named after its file, unless it is given a name."""
    path = Path(source[0] if isinstance(source, list) else source)
    simulated = False
    if path.is_file():
        with path.open("rb") as file:
            simulated = file.readline(40).startswith(b"Simulated export")
    stem = path.parent.resolve().name if set("*?") & set(path.name) else path.resolve().stem
    period = words.period(drive.period) if drive.period else "The whole file, which has no dates"
    default = "Simulated example" if simulated else stem
    page = Page(default if name is None else str(name), period, about, simulated)
    if "reduced" in current_run().caveat.lower():
        page.stamps.append("Made at a reduced budget, so any model here is weaker than usual.")
    return page


def source_of(page: Page) -> str:
    """What a model that is fitted for this page should say that it learned from."""
    return SIMULATED if page.simulated else page.name


def provenance(page: Page, drive: Drive, training: dict[str, Any]) -> str:
    """What a saved model learned from. One that knows only the example gets the page stamped."""
    source = training.get("source")
    if source == SIMULATED:
        page.stamps.append(
            "The saved model was fitted on the simulated example, so its answers say nothing of "
            "a real drive."
        )
    if not source and not training.get("first_time") and not training.get("rings"):
        return "The saved model does not record what it learned from, which may be simulated data."
    details = []
    if labels := training.get("labels"):
        details.append(f"{words.count(sum(labels.values()), 'ring')} of {words.joined(labels)}")
    if minutes := training.get("minutes"):
        details.append(f"{words.duration(minutes / 60)} of boring")
    first, last = (pd.Timestamp(training.get(end)) for end in ("first_time", "last_time"))
    if pd.notna(first):
        details.append(words.days(first, last))
    origin = SIMULATED if source == SIMULATED else f"“{source}”" if source else "an unnamed drive"
    text = f"The saved model learned from {origin} ({'; '.join(details)})."
    elsewhere = source == SIMULATED and not page.simulated
    if elsewhere or (drive.period and last.tz_localize(None) < drive.period.start):
        return text
    return f"{text} If that includes this period, its score is too kind."


def first_screen(
    drive: Drive,
    zones: pd.DataFrame,
    found: pd.DataFrame,
    *,
    ground: str = "",
    attention: str = "",
    trust: str = "",
    strips: pd.DataFrame | None = None,
    classes: Sequence[Any] = (),
) -> list[Block]:
    """The keywords are what a model adds: sentences, and strips of ground for the picture."""
    answers = {
        "Progress": progress(drive),
        "The ground now": ground or ground_now(drive, zones),
        "What changed": what_changed(drive),
        "Needs attention": f"{needs_attention(drive, found)} {attention}",
        "How far to trust it": f"{trust} {_limits(drive, bool(ground))}",
    }
    blocks: list[Block] = [{head: text.strip() for head, text in answers.items()}]
    steps = drive.steps.assign(event=events.flagged(found[found["size"] > 0], drive.steps))
    names = []
    if len(zones):
        steps["zone"] = of_rows(steps, zones)
        names.append("zone")
    if strips is not None:
        steps, names = steps.join(strips), [*names, *strips]
    # An idle period is shown by the drive up to it.
    shown = steps[steps["in_period"]] if steps["in_period"].any() else steps
    if len(shown):
        blocks.append(figures.plot_drive(shown, drive.pictured, names, classes))
    return blocks


def progress(drive: Drive) -> str:
    built, steps = drive.rings.query("in_period"), drive.steps.query("in_period")
    if steps.empty and built.empty:
        text = "Nothing was built in this period."
        if len(drive.steps):
            last = words.day(drive.steps["time"].max())
            text += f" The last boring was on {last}, and the picture shows the drive until then."
        return text
    sentences = [_built(drive, built) if len(built) else "No ring was finished." * drive.numbered]
    if drive.spans is not None and drive.period:
        boring, total = drive.totals([drive.period])["boring_hours"][0], drive.period.length / HOUR
        spent = f"{boring:,.1f} of {round(total, 1):,g} hours"
        spent = spent if total >= 1 else words.duration(boring)
        sentences.append(f"The log shows boring for {spent} ({words.share(boring / total)}).")
    if len(typical := steps[drive.pictured].median().dropna()):
        levels = (f"{words.name(c)} {words.amount(value, c)}" for c, value in typical.items())
        sentences.append(f"Typically: {words.joined(levels)}.")
    return " ".join(filter(None, sentences))


def _built(drive: Drive, built: pd.DataFrame) -> str:
    parts = []
    for name, own in built.groupby("drive", sort=False):
        part = words.extent(own["ring"].min(), own["ring"].max(), " to ") + words.of_drive(name)
        if len(chainage := own.get("chainage", pd.Series()).dropna()) > 1:
            part += f" (chainage {chainage.iloc[0]:,.0f} to {chainage.iloc[-1]:,.0f} m)"
        parts.append(part)
    text, numbers = f"{words.count(len(built), 'ring')} built", words.joined(parts, MOST_DRIVES)
    if not drive.numbered:
        return f"{text}, if each row is a ring. They are numbered here from {numbers}."
    skipped = sections.missing(drive)[1]
    gaps = f" The data skips {words.count(skipped, 'ring number')}." * bool(skipped)
    return f"{text}, numbered {numbers}.{gaps}"


def ground_now(drive: Drive, zones: pd.DataFrame) -> str:
    """The zone, and the latest boring too, since a zone takes several rings to show."""
    last, latest = 3, "The last three rings were"
    if drive.spans is not None:
        last, latest = 60 // drive.pace, "In the last hour of boring, the ground was"
    sentences = []
    for name, steps in list(drive.steps.groupby("drive", sort=False))[-MOST_DRIVES:]:
        own, who = zones[zones["drive"] == name], f"Drive {name}" if name else "The machine"
        if len(own) > 1:
            zone = own.iloc[-1]
            logged = f", logged as {named}," if (named := sections.zone_name(zone)) else ""
            ring = f"{zone['first_ring']:.10g}"
            sentences.append(f"{who} entered zone {zone['zone']}{logged} at ring {ring}.")
        elif own["length"].sum() >= 2 * SHORTEST:
            sentences.append(f"{who} has met no clear change of ground.")
        if len(own) == 1 and (named := sections.zone_name(own.iloc[0])):
            sentences.append(f"The ground is logged as {named}.")
        if len(effort := steps.get("FPI", pd.Series()).dropna()) >= 2 * last:
            level = sections.resistance(effort.tail(last).median() / effort.median())
            than = " than most of the drive" if level.endswith("er") else ""
            sentences.append(f"{latest} {level} to bore{than}.")
    return " ".join(sentences) or "There is too little data to tell one ground from another."


def what_changed(drive: Drive) -> str:
    period, steps = drive.period, drive.steps
    # Dates alone cannot halve a day.
    brief = period and drive.spans is None and not period.chosen and period.length < 2 * DAY
    if period is None or drive.extent is None or brief:
        size = min(LATEST, steps["drive"].value_counts().min() // 2)
        back = steps.groupby("drive").cumcount(ascending=False) // max(size, 1)
        text = f"In the last {size} rings, against the {size} before"
        moved = _moved(drive, steps[back == 1], steps[back == 0])
        return f"{text}, {'; '.join(moved)}." if size > 1 else "More rings would show that."
    earlier, later = period.compared()
    if later.length < HOUR / 2:
        return "The period is too short to compare."
    if earlier.end <= drive.extent.start:
        return "The data holds nothing earlier to compare with."
    length = words.length(later)
    text = "Against" if period.chosen else f"In the last {length}, against"
    text += f" the {length} before"
    clauses = _moved(drive, *(steps[part.holds(steps["time"])] for part in (earlier, later)))
    if earlier.start < drive.extent.start.normalize():
        text += " (which the data covers only in part)"
    else:
        totals = drive.totals([earlier, later]).filter(["rings_built", "boring_hours"])
        went = [_went(name, *values) for name, values in totals.dropna(axis=1).items()]
        clauses.insert(0, words.joined(went))
    return f"{text}, {'; '.join(clauses) or 'there is no boring to compare'}."


def _went(column: str, *values: float) -> str:
    old, new = (f"{round(value, 1):,g}" for value in values)
    how = f"stayed at {new}" if old == new else f"went from {old} to {new}"
    return f"{words.name(column)} {how}"


def _moved(drive: Drive, before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """A clause for each drive that bored in both."""
    old, new = (steps.groupby("drive")[drive.pictured].median() for steps in (before, after))
    clauses = []
    for name in new.index.intersection(old.index)[-MOST_DRIVES:]:
        moved = words.changes(old.loc[name], new.loc[name]) or ["the sensors held steady"]
        clauses.append(f"on drive {name} " * bool(name) + words.joined(moved))
    return clauses


def needs_attention(drive: Drive, found: pd.DataFrame) -> str:
    found = found[found["kind"] != events.OTHER_GROUND]
    if not drive.steps["in_period"].any():
        return "No boring is logged in the period."
    if found.empty and events.too_short(drive):
        return "There is too little boring to tell what is unusual."
    if found.empty:
        return "No sensor stood out from the boring before it."
    largest = found.loc[found["size"].idxmax()]
    opening = "One event" if len(found) == 1 else f"{len(found):,} events. The largest"
    reason = largest["reason"][0].lower() + largest["reason"][1:]
    text = f"{opening} ({_where(largest)}): {SIGNS.get(largest['kind'], '')}{reason}"
    others = found.drop(largest.name)
    ongoing = others[others["last_row"] >= len(drive.steps) - events.rules_for(drive).window]
    stuck = others.drop(ongoing.index).query("kind == @events.STUCK")
    for lead, some in {"Still under way at the end": ongoing, "Also": stuck}.items():
        if len(some):
            event = some.loc[some["size"].idxmax()]
            text += f" {lead}: {event['kind']} ({_where(event)})."
    return text


def _where(event: pd.Series) -> str:
    where = [words.days(event["start"], event["end"])] if "start" in event else []
    if "first_ring" in event:
        rings = words.rings(event["first_ring"], event["last_ring"])
        where.append(rings + words.of_drive(event["drive"]))
    if pd.notna(event.get("first_chainage")):
        where.append(f"from chainage {event['first_chainage']:,.0f} m")
    return ", ".join(where)


def _limits(drive: Drive, modelled: bool) -> str:
    period, extent, sentences = drive.period, drive.extent, []
    if len(drive.steps) and not (modelled or drive.rings.filter(["ground"]).count().sum()):
        sentences.append("No logged ground confirms what the sensors show.")
    if period and drive.spans is not None:
        unlogged = drive.totals([period])["unlogged_hours"][0] * HOUR / period.length
        if unlogged > 0.05:
            share = words.capital(words.share(unlogged))
            sentences.append(f"{share} of the period is unlogged, and counts as no boring.")
    covered = extent and Period(extent.start.normalize(), extent.end.ceil("D"))
    if period and covered and (period.start < covered.start or period.end > covered.end):
        sentences.append(f"The data covers only {words.period(covered)}.")
    return " ".join([*sentences, sections.NO_SAFETY_SYSTEM])
