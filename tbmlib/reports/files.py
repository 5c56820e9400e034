"""The tables that a report leaves beside its page."""

import pandas as pd

from tbmlib.reports.drive import Drive
from tbmlib.reports.ground import Ground
from tbmlib.reports.zones import of_rows

OF_A_RING = ["drive", "ring", "chainage", "time", "boring_hours", "cycle_hours", "in_period"]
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
        result["ring_times"] = drive.rings.filter(OF_A_RING)
    return {name: tidy(table) for name, table in result.items()}


def ring_tables(
    drive: Drive, zones: pd.DataFrame, ground: Ground | None
) -> dict[str, pd.DataFrame]:
    """Those of a report on rings."""
    rings = drive.rings.filter(OF_A_RING).assign(zone=of_rows(drive.rings, zones))
    if ground is None:
        return {"rings": tidy(rings.join(drive.rings.filter(["ground"]).add_prefix("known_")))}
    rings = rings.join(ground.results())
    return {"rings": tidy(rings), "ground": tidy(ground.intervals()), "doubts": tidy(ground.doubts)}
