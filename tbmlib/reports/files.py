"""The tables that a report leaves beside its page."""

import pandas as pd

from tbmlib.reports.drive import Drive
from tbmlib.reports.ground import Ground
from tbmlib.reports.zones import of_rows

WORKING = ["first_row", "last_row", "in_period", "size"]


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """The period's rows, with times to the second, and without the report's working columns."""
    table = table[table["in_period"]] if "in_period" in table else table
    unnamed = ["drive"] if "drive" in table and (table["drive"] == "").all() else []
    table = table.drop(columns=[*WORKING, *unnamed], errors="ignore")
    return table.assign(**{n: table[n].dt.round("s") for n in table.select_dtypes("datetime")})


def tables(drive: Drive, zones: pd.DataFrame, events: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Those that every report has, by name."""
    result = {"weeks": drive.weeks(), "events": events}
    if drive.numbered or drive.spans is None:
        result["zones"] = zones
    if drive.numbered and drive.spans is not None:
        columns = ["ring", "time", "boring_hours", "cycle_hours", "in_period"]
        result["ring_times"] = drive.rings[columns]
    return {name: tidy(table) for name, table in result.items()}


def ring_tables(
    drive: Drive, zones: pd.DataFrame, ground: Ground | None
) -> dict[str, pd.DataFrame]:
    """Those of a report on rings."""
    columns = ["drive", "ring", "chainage", "time", "boring_hours", "cycle_hours", "in_period"]
    rings = drive.rings.filter(columns).assign(zone=of_rows(drive.rings, zones))
    if ground is None:
        logged = drive.rings.filter(["ground"]).add_prefix("known_")
        return {"rings": tidy(rings.join(logged))}
    rings = rings.join(ground.results())
    return {"rings": tidy(rings), "ground": tidy(ground.intervals()), "doubts": tidy(ground.doubts)}
