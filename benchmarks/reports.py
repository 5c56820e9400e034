"""Score the report's zones and events on the field data: `python benchmarks/reports.py`.

docs/reports.md holds the results. tests/test_reports_field.py holds them to their targets.
"""

import numpy as np
import pandas as pd

from tbmlib.data import slurry, tunnels
from tbmlib.data.mechanics import minute_means
from tbmlib.reports.analysis import drive, events, shifts, zones
from tbmlib.reports.rendering.reasons import with_reasons

# Each fault's minutes of boring, and the factors on its channels. None sticks a sensor.
FAULTS = {
    "torque ×1.7, advance ×0.6": (120, {"torque": 1.7, "advance_rate": 0.6}),
    "thrust climbs by 60%": (120, {"thrust": np.linspace(1, 1.6, 120)}),
    "torque stuck": (40, {"torque": None}),
    "thrust stuck": (40, {"thrust": None}),
    "advance stuck": (40, {"advance_rate": None}),
}
PLACES = 80
CONTEXT = 1800  # minutes before a fault: all that the rules look back on


def flags(made):
    return events.flagged(events.find(made, zones.of_steps(made))[0], made.steps)


def purity(zone, ground):
    """The share of labelled rings that are of their zone's commonest class."""
    return pd.crosstab(zone, ground.to_numpy()).max(axis=1).sum() / ground.count()


def purities():
    """Of the zones, and of as many stretches of equal length."""
    drives = {f"Guangzhou {n}": rings for n, rings in tunnels.guangzhou_rings().groupby("drive")}
    rows = {}
    for name, rings in (drives | {"Yinsong": tunnels.yinsong_classes()}).items():
        found = zones.of_steps(drive.of_rings(rings.drop(columns="ground"))).to_numpy()
        equal = np.arange(len(rings)) * found.max() // len(rings)
        rows[name] = found.max(), *(purity(z, rings["ground"]) for z in (found, equal))
    return pd.DataFrame(rows, ["zones", "purity", "equal lengths"]).T


def injected(log, places=PLACES):
    """The share of each fault that is flagged, at evenly spaced places."""
    minutes, rows = minute_means(log), []
    for place in np.linspace(300, len(minutes) - 300, places).astype(int):
        row = {}
        for name, (length, factors) in FAULTS.items():
            first = min(place, CONTEXT)
            spoilt = minutes[place - first : place + length + 180].copy()
            fault = spoilt.index[first : first + length]
            for channel, factor in factors.items():
                true = spoilt.loc[fault, channel]
                spoilt.loc[fault, channel] = true.iloc[0] if factor is None else true * factor
            row[name] = flags(drive.of_log(spoilt))[first : first + length].mean()
        rows.append(row)
    return pd.DataFrame(rows)


def clean_share(log):
    return flags(drive.of_log(log)).mean()


def april(log):
    """The events of the slurry log's week of 19 April 2021."""
    made = drive.of_log(log, "2021-04-19", "2021-04-25")
    return with_reasons(*events.find(made), step="minute")


def collapses():
    """The collapses of Yinsong that the flags meet, and would meet if slid along the tunnel."""
    cycles = tunnels.yinsong_cycles()
    made = drive.of_rings(cycles.drop(columns="ground"))
    found = events.find(made, zones.of_steps(made))[0]
    collapsed = (cycles["ground"] == "collapse").to_numpy()
    number = np.cumsum(~collapsed)[collapsed]
    rows = {}
    alarms, weak = found["kind"] != events.OTHER_GROUND, found["kind"] == shifts.WEAK
    for name, some in {"all": found, "alarms": found[alarms], "weak ground": found[weak]}.items():
        flag = events.flagged(some, made.steps)
        slid = [len(set(number[np.roll(flag, k)[collapsed]])) for k in range(len(flag))]
        chance = np.array(slid[100:-100])
        met, as_well = slid[0], (chance >= slid[0]).mean()
        rows[name] = flag.mean(), len(set(number)), met, chance.mean(), as_well
    return pd.DataFrame(rows, ["flagged", "collapses", "met", "by chance", "p"]).T


if __name__ == "__main__":
    print(purities().round(3), collapses().round(3), sep="\n\n")
    for title, readings in {
        "slurry": slurry.slurry_log(),
        "minute-shield": tunnels.minute_shield_log(),
    }.items():
        shares = injected(readings)
        summary = {
            "median": shares.median(),
            "least": shares.min(),
            "half or more": (shares >= 0.5).sum(),
        }
        print(f"\n{title}: {clean_share(readings):.1%} of the clean log is flagged")
        print(pd.DataFrame(summary).round(2))
    print("", april(slurry.slurry_log())[["start", "kind", "reason"]].to_csv(index=False), sep="\n")
