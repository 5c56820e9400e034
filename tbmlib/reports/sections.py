"""The parts of a report that need no model, as paragraphs, tables and pictures."""

from itertools import pairwise
from typing import Any

import pandas as pd

from tbmlib.reports import events, figures, time, words
from tbmlib.reports.drive import Drive
from tbmlib.reports.page import Block
from tbmlib.reports.periods import DAY, HOUR, Period

MOST_ROWS = 12  # of a table on the page. The files beside it hold them all.
NO_SAFETY_SYSTEM = "This is no safety system: it can miss real trouble."


def listing(drive: Drive, stretches: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Where each stretch lies, and then the `columns`."""
    table = pd.DataFrame(index=stretches.index)
    if drive.steps["drive"].nunique() > 1:
        table["Drive"] = stretches["drive"]
    for place, title in {"ring": "Rings", "chainage": "Chainage (m)"}.items():
        ends = stretches.reindex(columns=[f"first_{place}", f"last_{place}"]).dropna().round()
        table[title] = pd.Series([words.extent(*pair) for pair in ends.to_numpy()], ends.index)
    return table.assign(**columns)


def largest(table: pd.DataFrame, size: pd.Series, file: str) -> tuple[pd.DataFrame, str]:
    """The rows that the page has room for, in their order, and a note if some are left out."""
    shown = table.loc[size.nlargest(MOST_ROWS, keep="last").index.union(table.index[-1:])]
    note = f" These are the largest and the last; {file} has them all."
    return shown, note if len(shown) < len(table) else ""


def where_the_time_went(drive: Drive) -> list[Block]:
    blocks: list[Block]
    if drive.period is None:
        blocks = ["A column with each ring's date and time would add the weeks and the stops."]
    elif drive.spans is None:
        wanting = "The machine's log would add boring, standstill and unlogged hours."
        blocks = [wanting, _weeks(drive), *_waits(drive)]
    else:
        blocks = [*_hours(drive, drive.period), _weeks(drive), *_stops(drive, drive.period)]
    if drive.numbered:
        return blocks + _ring_times(drive) + _missing(drive)
    return [*blocks, "A column of ring numbers would add each ring's time, and the missing rings."]


def _hours(drive: Drive, period: Period) -> list[Block]:
    hours = drive.totals([period])[time.STATES].iloc[0]
    total = period.length / HOUR
    # The largest takes up the rounding, so that the figures on the page add up too.
    shown = hours.round(1)
    shown[hours.idxmax()] += round(total, 1) - shown.sum()
    boring, standstill, unlogged = (f"{value:,.1f}" for value in shown)
    text = (
        f"The period has {total:,.1f} hours: {boring} of boring, {standstill} of standstill and "
        f"{unlogged} unlogged. Utilisation, the share spent boring, was "
        f"{words.share(hours.iloc[0] / total)}."
    )
    if hours["unlogged_hours"] > 0.05 * total and hours["standstill_hours"] > 0:
        logged = words.share(hours.iloc[0] / hours.iloc[:2].sum())
        text += f" Of the logged hours alone it was {logged}."
    elif hours["unlogged_hours"] > 0 and drive.spans is not None and drive.spans["boring"].all():
        text += " This log holds no standstills, so a stop and a gap in the logging look the same."
    if period.length < 2 * DAY or not hours.iloc[:2].any():
        return [text]
    parts, each = period.weeks(), "week"
    if period.length <= 31 * DAY:
        cuts = pd.date_range(period.start.normalize() + DAY, period.end - pd.Timedelta(1))
        parts = [Period(*ends) for ends in pairwise([period.start, *cuts, period.end])]
        each = "day"
    table, ends = drive.totals(parts), drive.rings.sort_values("time", ignore_index=True)
    table["ring"] = ends["ring"].cummax().reindex(ends["time"].searchsorted(table["end"]) - 1).array
    return [f"{text} The picture has a bar for each {each}.", figures.plot_hours(table)]


def _weeks(drive: Drive) -> Block:
    weeks = drive.weeks()
    if len(weeks) < 2:
        return ""
    names = [words.days(w.start, w.end - pd.Timedelta(1)) for w in weeks.itertuples()]
    if (earlier := len(weeks) - MOST_ROWS) > 1:
        names[:earlier] = [f"{earlier} earlier weeks"] * earlier
    totals = weeks.drop(columns=["start", "end"]).groupby(pd.Index(names), sort=False)
    totals = totals.sum(min_count=1)
    totals.loc["In all"] = totals.sum(min_count=1)
    table = pd.DataFrame({"Week": totals.index}, totals.index)
    for name, values in totals.items():
        form = "{:,.0f}" if name == "rings_built" else "{:,.1f}"
        table[words.capital(words.name(name))] = values.map(form.format, "ignore")
    return table


def _stops(drive: Drive, period: Period) -> list[Block]:
    stops = time.stops(drive.spans, period).query("hours >= 5 / 60").head(5)
    if stops.empty:
        return ["No stop lasted five minutes."]
    table = {
        "From": stops["start"].map(words.moment),
        "Length": stops["hours"].map(words.duration),
        "Unlogged": (stops["unlogged_hours"] / stops["hours"]).map(words.share),
    }
    if "ring" in stops:
        table["Last ring"] = stops["ring"].map("{:.10g}".format, "ignore")
    return ["The longest stops in the period, gaps in the log included:", pd.DataFrame(table)]


def _waits(drive: Drive) -> list[Block]:
    rings = drive.rings.query("in_period")
    rings = rings.query("cycle_hours > 2 * cycle_hours.median()").nlargest(5, "cycle_hours")
    columns = {
        "Ring": rings["ring"].map("{:.10g}".format),
        "Date": rings["time"].map(words.day),
        "After the ring before": rings["cycle_hours"].map(words.duration),
    }
    text = "The longest waits from one ring to the next:"
    return [text, listing(drive, rings, columns)] if len(rings) else []


def _ring_times(drive: Drive) -> list[Block]:
    rings = drive.rings.query("in_period")
    boring = "boring" if drive.spans is not None else "boring, estimated"
    columns = {"boring_hours": boring, "cycle_hours": "since the ring before"}
    medians = rings.filter(list(columns)).median().dropna()
    if medians.empty:
        return []
    how = {
        "boring_hours": "to bore" + " (estimated from its advance rate)" * (drive.spans is None),
        "cycle_hours": "from the end of the ring before",
    }
    took = words.joined(f"{words.duration(hours)} {how[name]}" for name, hours in medians.items())
    blocks: list[Block] = [f"A typical ring took {took}."]
    if len(rings) > 2:
        blocks.append(figures.plot_ring_times(rings, {c: columns[c] for c in medians.index}))
    return blocks


def missing(drive: Drive) -> tuple[pd.DataFrame, int]:
    """The runs of ring numbers that were skipped in the period, and how many rings that is."""
    runs = time.missing_rings(drive.rings)
    runs = runs[drive.rings["in_period"][runs.index]]
    return runs, int((runs["last_ring"] - runs["first_ring"] + 1).sum())


def _missing(drive: Drive) -> list[Block]:
    runs, _ = missing(drive)
    blocks: list[Block] = []
    for name, own in runs.groupby("drive", sort=False):
        numbers = words.joined(map(words.extent, own["first_ring"], own["last_ring"]), 60)
        blocks.append(f"Ring numbers{words.of_drive(name)} with no boring in the data: {numbers}.")
    if not blocks and drive.rings["in_period"].any():
        blocks.append("No ring number is missing.")
    back = drive.steps.query("in_period and ring.diff() < 0")
    if drive.spans is not None and len(back):
        when = [f"to {step.ring:.10g} on {words.day(step.time)}" for step in back.itertuples()]
        blocks.append(f"The ring counter went back {words.joined(when, 5)}. A number counts once.")
    return blocks


def resistance(ratio: float) -> str:
    """A zone's thrust for each millimetre of penetration, beside the drive's median."""
    levels = {3: "much harder", 1.4: "harder", 1 / 1.4: "about average", 1 / 3: "easier"}
    return next((text for least, text in levels.items() if ratio >= least), "much easier")


def zone_name(zone: pd.Series) -> str:
    """The ground that was logged in it, if any was."""
    if pd.isna(zone.get("ground")):
        return ""
    extent = "" if zone["share"] >= 0.8 else "mostly " if zone["share"] > 0.5 else "partly "
    return f"{extent}{words.ground(zone['ground'])}"


def zones_met(drive: Drive, zones: pd.DataFrame) -> list[Block]:
    if drive.spans is not None and not drive.numbered:
        return ["A column of ring numbers would add the zones of ground."]
    met = zones[zones["in_period"]]
    if met.empty:
        return ["No ring was finished in the period."]
    shown, columns = met.tail(2 * MOST_ROWS), {}
    text = (
        "A zone is a stretch in which the machine behaved alike, found from the sensors alone. A "
        "new way of driving can start one, as new ground does. The period met "
        f"{words.count(len(met), 'zone')}, given here whole, with typical values."
    )
    if len(shown) < len(met):
        text += f" These are the last {len(shown)}; zones.csv has them all."
    if "ground" in zones:
        columns["Ground logged"] = shown.apply(zone_name, axis=1)
    if "resistance" in zones:
        columns["To bore"] = shown["resistance"].map(resistance, "ignore")
        text += " Harder means more thrust for each millimetre cut than is usual on the drive."
    columns |= {words.heading(name): shown[name].map(words.number) for name in drive.pictured}
    table = listing(drive, shown, columns)
    table.insert(0, "Zone", shown["zone"])
    wanting = {
        "chainage": "A column of chainage would place the zones.",
        "ground": "Boreholes or a geologist's log would name them.",
    }
    lacking = [line for name, line in wanting.items() if not zones.filter(like=name).size]
    return [text, table, " ".join(lacking) if drive.spans is None else ""]


def events_met(drive: Drive, found: pd.DataFrame) -> list[Block]:
    if not drive.steps["in_period"].any():
        return ["There was no boring in the period to check."]
    against = "four hours of boring" if drive.spans is not None else "hundred rings"
    text = f"Each sensor is compared with the {against} before. {NO_SAFETY_SYSTEM} "
    entries = found["kind"] == events.OTHER_GROUND
    size = found["size"][~entries]
    size[size.groupby(found["kind"]).idxmax()] = float("inf")  # so that no kind is crowded out
    shown, note = largest(found[~entries], size, "events.csv")
    if len(shown):
        share = events.flagged(found[~entries], drive.steps).sum() / drive.steps["in_period"].sum()
        text += f"The period has {words.count((~entries).sum(), 'event')}, covering "
        text += f"{words.share(share)} of its boring.{note}"
    else:
        text += "More boring would add events." if events.too_short(drive) else "Nothing stood out."
    if entries.sum() > 3:
        text += f" Of its {entries.sum()} changes of zone, the last three are here too."
    shown = found.loc[shown.index.union(found.index[entries][-3:])]
    table = listing(
        drive, shown, {"What": shown["kind"].map(words.capital), "Why": shown["reason"]}
    )
    if "start" in shown:
        when = words.days if drive.spans is None else words.between
        table.insert(0, "When", list(map(when, shown["start"], shown["end"])))
    causes = {words.capital(k): why for k, why in events.CAUSES.items() if k in set(shown["kind"])}
    return [text, table, causes]


def the_data(drive: Drive, account: dict[str, Any]) -> list[Block]:
    """The period's sensors, and the reader's `account` of the whole file."""
    steps = drive.steps.query("in_period")
    blocks: list[Block] = []
    if len(steps):
        spread = steps[drive.described].agg(["min", "median", "max"]).T
        table = spread.map(words.number).set_axis(["Lowest", "Typical", "Highest"], axis=1)
        table.insert(0, "Sensor", table.index.map(words.heading))
        size = words.count(len(steps), events.rules_for(drive).step)
        blocks += [f"In the period, over {size}{' of boring' * (drive.spans is not None)}:", table]
    covers = f" ({words.period(drive.extent)})" if drive.extent else ""
    counts = [(words.capital(what), f"{count:,}") for what, count in account["counts"].items()]
    used = [f"{words.name(n)} from “{text}”" for n, text in account["headers"].items() if text != n]
    blocks += [
        f"In the whole file{covers}, whatever the period:",
        pd.DataFrame(counts, columns=["What", "Count"]),
        f"Read: {words.joined(used, 20)}." if used else "",
    ]
    unused = pd.Series(account.get("unused", {}), dtype=str)
    for reason, things in unused.groupby(unused, sort=False):
        blocks.append(f"Not used ({reason}): {words.joined(things.index, 5)}.")
    return blocks
