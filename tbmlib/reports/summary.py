"""The first screen: five short answers for a manager, and one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tbmlib.notebook.outputs import current_run
from tbmlib.reports import events, figures, sections, words
from tbmlib.reports.drive import Drive
from tbmlib.reports.page import SIMULATED, Block, Page
from tbmlib.reports.periods import DAY, HOUR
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
    if training.get("minutes"):
        details.append(f"{words.duration(training['minutes'] / 60)} of boring")
    if training.get("first_time"):
        details.append(
            words.days(*map(pd.Timestamp, (training["first_time"], training["last_time"])))
        )
    origin = SIMULATED if source == SIMULATED else f"“{source}”" if source else "an unnamed drive"
    text = f"The saved model learned from {origin} ({'; '.join(details)})."
    last = pd.Timestamp(training.get("last_time")).tz_localize(None)
    elsewhere = source == SIMULATED and not page.simulated
    if elsewhere or (drive.period and last < drive.period.start):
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
        "Progress": [progress(drive)],
        "The ground now": [ground or ground_now(drive, zones)],
        "What changed": [what_changed(drive)],
        "Needs attention": [needs_attention(drive, found), attention],
        "How far to trust it": [
            trust or _unconfirmed(drive),
            _coverage(drive),
            sections.NO_SAFETY_SYSTEM,
        ],
    }
    blocks: list[Block] = [{head: " ".join(filter(None, texts)) for head, texts in answers.items()}]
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
        blocks.append(figures.plot_drive(shown, sections.pictured(drive), names, classes))
    return blocks


def progress(drive: Drive) -> str:
    built, steps = drive.rings.query("in_period"), drive.steps.query("in_period")
    if steps.empty and built.empty:
        last = words.day(drive.steps["time"].max()) if len(drive.steps) else ""
        return "Nothing was built in this period." + f" The last boring was on {last}." * bool(last)
    sentences = [_built(drive, built) if len(built) else "No ring was finished." * drive.numbered]
    if drive.spans is not None and drive.period:
        boring, total = drive.totals([drive.period])["boring_hours"][0], drive.period.length / HOUR
        spent = (
            f"{boring:,.1f} of {round(total, 1):,g} hours" if total >= 1 else words.duration(boring)
        )
        sentences.append(f"The log shows boring for {spent} ({words.share(boring / total)}).")
    if len(typical := steps[sections.pictured(drive)].median().dropna()):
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
        return f"{text}, if each row is a ring. The file numbers none, so here they are {numbers}."
    skipped = sections.missing(drive)[1]
    gaps = f" The data skips {words.count(skipped, 'ring number')}." * bool(skipped)
    return f"{text}, numbered {numbers}.{gaps}"


def ground_now(drive: Drive, zones: pd.DataFrame) -> str:
    if drive.steps.empty:
        return "Nothing is known of it yet."
    if len(drive.rings) < 2 * SHORTEST:
        effort = drive.steps.get("FPI", pd.Series()).dropna()
        if drive.spans is None or len(effort) * drive.pace < 120:
            return "There is too little data to tell one ground from another."
        ratio = effort.tail(60 // drive.pace).median() / effort.median()
        return f"In the last hour of boring it was {_to_bore(ratio)}."
    sentences = []
    for _, zone in zones.groupby("drive", sort=False).tail(1).tail(MOST_DRIVES).iterrows():
        who = f"Drive {zone['drive']}" if zone["drive"] else "The machine"
        if (zones["drive"] == zone["drive"]).sum() == 1:
            text = f"{who} has met no clear change of ground."
        else:
            text = f"{who} entered zone {zone['zone']} at ring {zone['first_ring']:.10g}."
            if pd.notna(zone.get("resistance")):
                text += f" It is {_to_bore(zone['resistance'])}{_of_late(drive, zone)}."
        name = sections.zone_name(zone)
        sentences.append(text + f" It is logged as {name}." * bool(name))
    return " ".join(sentences)


def _of_late(drive: Drive, zone: pd.Series) -> str:
    """A zone takes several rings to show, so a change within the last few is told apart."""
    effort = drive.steps["FPI"][drive.steps["drive"] == zone["drive"]]
    steps, last = (
        (3, "three rings were") if drive.spans is None else (60 // drive.pace, "hour of boring was")
    )
    ratio = effort.tail(steps).median() / effort.median() / zone["resistance"]
    if not (ratio > 2 or ratio < 0.5):
        return ""
    return f", but the last {last} much {'harder' if ratio > 1 else 'easier'} than the zone"


def _to_bore(ratio: float) -> str:
    level = sections.resistance(ratio)
    return f"{level} to bore" + " than most of the drive" * level.endswith("er")


def what_changed(drive: Drive) -> str:
    steps, columns = drive.steps, sections.pictured(drive)
    # Dates alone cannot halve a day.
    if drive.period is None or (
        drive.spans is None and not drive.period.chosen and drive.period.length < 2 * DAY
    ):
        sentences = []
        for name, own in list(steps.groupby("drive", sort=False))[-MOST_DRIVES:]:
            if (size := min(LATEST, len(own) // 2)) > 1:
                moved = _moved(own[columns][-2 * size : -size], own[columns][-size:])
                latest = f"{words.count(size, 'ring')}{words.of_drive(name)}"
                sentences.append(f"In the last {latest}, against the {size} before, {moved}.")
        return " ".join(sentences) or "More rings would show that."
    earlier, later = drive.period.compared()
    length = words.length(later)
    if later.length < HOUR / 2:
        return "The period is too short to compare."
    text = (
        f"Against the {length} before"
        if drive.period.chosen
        else f"In the last {length}, against the {length} before"
    )
    if drive.extent is None or earlier.end <= drive.extent.start:
        return "The data holds nothing earlier to compare with."
    totals, clauses = drive.totals([earlier, later]), []
    whole = drive.extent.start.normalize() <= earlier.start
    for column, what, form in (
        ("rings_built", "rings built", ",.0f"),
        ("boring_hours", "hours of boring", ",.1f"),
    ):
        if whole and column in totals and totals[column].notna().all():
            old, new = (format(value, form) for value in totals[column])
            clauses.append(
                f"{what} {f'stayed at {new}' if old == new else f'went from {old} to {new}'}"
            )
    before, after = (steps[part.holds(steps["time"])] for part in (earlier, later))
    if not whole:
        text += " (which the data covers only in part)"
    sentences = [words.joined(clauses)] if clauses else []
    for name, own in list(after.groupby("drive", sort=False))[-MOST_DRIVES:]:
        if len(others := before[before["drive"] == name]):
            sentences.append(
                f"on drive {name} " * bool(name) + _moved(others[columns], own[columns])
            )
    return f"{text}, {'; '.join(sentences) or 'there is no boring to compare'}."


def _moved(before: pd.DataFrame, after: pd.DataFrame) -> str:
    moved = words.changes(before.median(), after.median())
    return words.joined(moved) if moved else f"{words.joined(map(words.name, before))} held steady"


def needs_attention(drive: Drive, found: pd.DataFrame) -> str:
    if not drive.steps["in_period"].any():
        return "No boring is logged in the period."
    found = found[found["kind"] != events.OTHER_GROUND]
    if found.empty:
        if sections.too_short(drive):
            return "There is too little boring to tell what is unusual."
        return "No sensor stood out from the boring before it."

    def told(event: pd.Series) -> str:
        where = [words.days(event["start"], event["end"])] if "start" in event else []
        if "first_ring" in event:
            rings = words.rings(event["first_ring"], event["last_ring"])
            where.append(rings + words.of_drive(event["drive"]))
        if pd.notna(event.get("first_chainage")):
            where.append(f"from chainage {event['first_chainage']:,.0f} m")
        reason = events.without_cause(event)
        kind = SIGNS.get(event["kind"], "")
        return f"({', '.join(where)}): {kind}{reason[0].lower()}{reason[1:]}"

    largest, latest = found.loc[found["size"].idxmax()], found.loc[found["last_row"].idxmax()]
    if len(found) == 1:
        return f"One event {told(largest)}"
    text = f"{words.count(len(found), 'event')}. The largest {told(largest)}"
    if (
        latest.name != largest.name
        and latest["last_row"] >= len(drive.steps) - events.rules_for(drive).window
    ):
        text += f" One was under way at the end {told(latest)}"
    stuck = (found["kind"] == events.STUCK).sum()
    if stuck and largest["kind"] != events.STUCK:
        text += f" A sensor seems stuck in {stuck} of them."
    return text


def _unconfirmed(drive: Drive) -> str:
    logged = drive.rings.filter(["ground"]).count().sum()
    return "" if logged or drive.steps.empty else "No logged ground confirms what the sensors show."


def _coverage(drive: Drive) -> str:
    if drive.period is None or drive.extent is None:
        return ""
    sentences = []
    if drive.spans is not None:
        unlogged = drive.totals([drive.period])["unlogged_hours"][0] * HOUR / drive.period.length
        if unlogged > 0.05:
            sentences.append(
                f"{words.share(unlogged)} of the period is unlogged, and counts as no boring."
            )
    if (
        drive.period.start < drive.extent.start.normalize()
        or drive.period.end > drive.extent.end.ceil("D")
    ):
        sentences.append(f"The data covers only {words.period(drive.extent)}.")
    return " ".join(map(words.capital, sentences))
