"""Periods, hours, zones and events, on cases that can be worked on paper."""

import numpy as np
import pandas as pd
import pytest

from tbmlib.data.mechanics import ring_features
from tbmlib.reports import drive, events, forecast, periods, sections, summary, time, zones


def readings(start, minutes, seconds=60, **values):
    count = minutes * 60 // seconds
    index = pd.date_range(start, periods=count, freq=f"{seconds}s", name="time")
    noise = np.random.default_rng(count).normal(1, 0.04, (count, 4))
    usual = pd.DataFrame(
        noise * [2000, 20000, 2, 30], index, ["torque", "thrust", "rpm", "advance_rate"]
    )
    return usual.assign(**values)


def rings_of(log, **columns):
    return ring_features(log).reset_index(drop=True).assign(**columns)


def events_of(made):
    return events.find(made, zones.find(made))


@pytest.fixture(scope="module")
def site():
    """Ring 2 spans a Sunday's midnight, 3 and 4 are missing, and the third week is idle."""
    return pd.concat(
        [
            readings("2024-01-07 20:00", 60, 5, ring=1),
            readings("2024-01-07 21:00", 150, ring=1, torque=0.0),
            readings("2024-01-07 23:30", 60, 5, ring=2),
            readings("2024-01-09 08:00", 30, 1, ring=5),
            readings("2024-01-22 08:00", 90, ring=6),
        ]
    )


def test_hours_and_rings_by_week(site):
    weeks = drive.of_log(site, "2024-01-01", "2024-01-28").weeks()
    assert weeks["rings_built"].tolist() == [1, 2, 0, 1]
    expected = [[1.5, 2.5, 164], [1, 0, 167], [0, 0, 168], [1.5, 0, 166.5]]
    np.testing.assert_allclose(weeks[time.STATES], expected)


@pytest.mark.parametrize("days", [1, 7, 14])
def test_consecutive_reports_sum_to_the_whole(site, days):
    starts = pd.date_range("2024-01-07", "2024-01-22", freq=f"{days}D")
    ends = starts + pd.Timedelta(days=days - 1)
    parts = [
        drive.of_log(site, f"{a:%F}", f"{b:%F}").weeks() for a, b in zip(starts, ends, strict=True)
    ]
    whole = drive.of_log(site, f"{starts[0]:%F}", f"{ends[-1]:%F}").weeks()
    names = ["rings_built", *time.STATES]
    np.testing.assert_allclose(pd.concat(parts)[names].sum(), whole[names].sum())
    assert whole[time.STATES].sum(axis=None) == pytest.approx(24 * days * len(starts))


def test_stops_ring_times_and_missing_rings(site):
    made = drive.of_log(site, "2024-01-07", "2024-01-09")
    stops = time.stops(made.spans, made.period)
    assert stops["hours"].tolist() == [31.5, 20, 15.5, 2.5]
    assert stops["standstill_hours"].tolist() == [0, 0, 0, 2.5]
    assert made.rings["boring_hours"].tolist() == [1, 1, 0.5]
    np.testing.assert_allclose(made.rings["cycle_hours"], [np.nan, 3.5, np.nan])
    runs, count = sections.missing(made)
    assert (runs[["first_ring", "last_ring"]].to_numpy().tolist(), count) == ([[3, 4]], 2)


def test_a_missing_minute_is_unlogged():
    log = readings("2024-01-01", 60).drop(pd.Timestamp("2024-01-01 00:30"))
    np.testing.assert_allclose(60 * drive.of_log(log).weeks()[time.STATES], [[59, 0, 1]], atol=1e-6)


def test_a_stop_that_is_logged_only_as_it_begins_is_unlogged():
    starts = pd.Timestamp("2024") + pd.to_timedelta(np.cumsum([13, 24, 16, 21, 14, 19] * 2), "min")
    log = pd.concat(readings(start, 10, 5, torque=[900] * 119 + [0]) for start in starts)
    assert drive.of_log(log).weeks()["standstill_hours"].sum() == pytest.approx(12 * 5 / 3600)


@pytest.mark.parametrize(("until", "text"), [("16", "2 days before"), ("28", "14 days before")])
def test_a_period_is_compared_with_one_as_long(until, text):
    times = pd.date_range("2024-01-01", "2024-01-28 23:00", freq="6h")
    made = drive.of_rings(
        rings_of(readings("2024", len(times)), time=times), "2024-01-15", f"2024-01-{until}"
    )
    assert text in summary.what_changed(made)
    assert f"stayed at {4 * (int(until) - 14)}" in summary.what_changed(made)


def test_a_period_is_written_year_first_and_forwards(site):
    data = drive.of_log(site).extent
    with pytest.raises(ValueError, match="year first"):
        periods.choose("01/02/2024", None, data)
    with pytest.raises(ValueError, match="before since"):
        periods.choose("2024-02-02", "2024-02-01", data)


def test_zones_lie_where_the_ground_changes_and_take_a_boreholes_name():
    log = readings("2024", 300)
    log.iloc[100:180, 1] *= 2
    log.iloc[100:180, 3] *= 0.4
    ground = pd.Series({130: "granite"}).reindex(range(300)).astype("category")
    table = zones.find(
        drive.of_rings(rings_of(log, ground=ground, chainage=900 - 1.5 * np.arange(300)))
    )
    assert table[["first_ring", "last_ring"]].to_numpy().tolist() == [
        [1, 100],
        [101, 180],
        [181, 300],
    ]
    assert table["first_chainage"].tolist() == [900, 750, 630]
    assert table.apply(sections.zone_name, axis=1).tolist() == ["", "granite", ""]
    assert sections.resistance(table["resistance"][1]) == "much harder"


def test_even_ground_is_one_zone_and_each_drive_has_its_own():
    table = zones.find(
        drive.of_rings(rings_of(readings("2024", 400), drive=["a"] * 250 + ["b"] * 150))
    )
    assert table[["drive", "zone", "last_ring"]].to_numpy().tolist() == [
        ["a", 1, 250],
        ["b", 2, 150],
    ]


def test_a_very_long_drive_keeps_its_borders():
    level = np.repeat([0, 1, 0], 10_000) + np.random.default_rng(0).normal(0, 0.1, 30_000)
    assert np.bincount(zones.numbers(pd.DataFrame({"thrust": level}))).tolist() == [
        0,
        *[10_000] * 3,
    ]


FAULTS = {
    "clogging": ({"torque": 1.7, "advance_rate": 0.6}, events.CLOGGING, "orque rose from"),
    "weak": ({"torque": 0.4, "thrust": 0.6}, events.WEAK, "hrust fell from"),
    "torque": ({"torque": 2}, events.DEPARTURE, "Torque rose from"),
    "thrust": ({"thrust": 0.6}, events.DEPARTURE, "Thrust fell from"),
    "rpm": ({"rpm": 0.5}, events.DEPARTURE, "Cutterhead speed fell from"),
    "advance": ({"advance_rate": 0.4}, events.DEPARTURE, "Advance rate fell from"),
    "dead": ({"torque": 0}, events.STUCK, "Torque read zero"),
    "erratic": ({"thrust": np.resize([0.5, 1.9, 1], 60)}, events.WILD, "Thrust jumped about"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_one_event_with_its_reason(fault):
    factors, kind, reason = FAULTS[fault]
    log = readings("2024-01-01", 700)
    for name, factor in factors.items():
        log.loc["2024-01-01 08:00":"2024-01-01 08:59", name] *= factor
    [event] = events_of(drive.of_log(log)).itertuples()
    assert event.kind == kind and reason in event.reason
    assert abs(event.first_row - 480) <= 10 and abs(event.last_row - 539) <= 10


def test_a_stuck_sensor_is_flagged_but_a_held_setting_is_not():
    log = readings("2024-01-01", 400, 5, rpm=np.repeat([2.0, 2.1], 2400))
    assert events_of(drive.of_log(log)).empty
    log.loc["2024-01-01 03:00:00":"2024-01-01 03:39:59", "thrust"] = 20100.1
    [event] = events_of(drive.of_log(log)).itertuples()
    assert event.reason == "Thrust read exactly 20,100 kN for 40 minutes."
    assert (str(event.start), str(event.end)) == ("2024-01-01 03:00:00", "2024-01-01 03:40:00")


def test_a_coarse_value_must_repeat_for_longer_to_be_stuck():
    def stuck(length):
        rings = rings_of(readings("2024", 300))
        rings["AR"] = np.resize([29.0, 30, 31, 31], 300)  # one in four repeats the last
        rings.loc[101 : 100 + length, "AR"] = 30.5
        return events_of(drive.of_rings(rings))["kind"].tolist()

    assert (stuck(9), stuck(15)) == ([], [events.STUCK])


def test_a_usual_value_in_a_slow_spell_is_not_wild():
    log = readings("2024-01-01", 700)
    log.iloc[[*range(480, 510), *range(511, 540)], 3] *= 0.25
    assert events_of(drive.of_log(log))["kind"].tolist() == [events.DEPARTURE]


def test_clogging_gives_only_its_evidence_as_the_reason():
    log = readings("2024-01-01", 700)
    log.iloc[480:540] *= [0.6, 1.3, 1, 0.4]
    [event] = events_of(drive.of_log(log)).itertuples()
    assert event.kind == events.CLOGGING and "thrust rose" in event.reason
    assert "orque" not in event.reason


def test_sudden_clogging_lasts_while_it_eases_and_shows_across_missing_rings():
    log = readings("2024-01-01", 700, ring=[1] * 480 + [50] * 220)
    log.iloc[480:510, :4] *= [1.7, 1, 1, 0.6]
    log.iloc[510:590, :4] *= [1.25, 1, 1, 0.8]
    [event] = events_of(drive.of_log(log)).itertuples()
    assert abs(event.first_row - 480) <= 10 and abs(event.last_row - 589) <= 10


@pytest.mark.parametrize(("factor", "count"), [(1.3, 0), (1.6, 1)])
def test_only_a_large_change_counts_across_missing_rings(factor, count):
    log = readings("2024-01-01", 560, ring=[1] * 480 + [50] * 80)
    log.iloc[480:, 1] *= factor
    assert len(events_of(drive.of_log(log))) == count


def test_one_wild_reading_shows_through_its_minutes_mean():
    log = readings("2024-01-01", 120, 5)
    log.loc["2024-01-01 01:00:30", "torque"] = 12000
    [event] = events_of(drive.of_log(log)).itertuples()
    assert event.kind == events.WILD and "Torque spiked to 12,000 kN·m" in event.reason


def test_large_events_do_not_crowd_a_stuck_sensor_off_the_page():
    log = readings("2024-01-01", 7000)
    log.loc[np.arange(7000) % 450 >= 390, "thrust"] *= 2
    log.iloc[100:125, 0] = 2000
    made = drive.of_log(log)
    found = events_of(made)
    assert len(found) > sections.MOST_ROWS + 1
    assert "Stuck sensor" in set(sections.events_met(made, found)[1]["What"])
    assert "stuck sensor (1 Jan 2024)" in summary.needs_attention(made, found)


def test_a_slow_logger_keeps_the_rules_in_hours():
    log = readings("2024-01-01", 700, seconds=300)
    log.loc["2024-01-01 08:00":"2024-01-01 08:59", "torque"] *= 2
    [event] = events_of(drive.of_log(log)).itertuples()
    assert (event.start.hour, event.length) == (8, 12)


def test_an_event_is_cut_at_the_periods_start():
    log = readings("2024-01-01 16:30", 700)
    log.loc["2024-01-01 23:30":"2024-01-02 00:29", "torque"] *= 3
    [event] = events_of(drive.of_log(log, "2024-01-02")).itertuples()
    assert event.start == pd.Timestamp("2024-01-02") and 25 <= event.length <= 35


@pytest.mark.parametrize("first", [0, 400], ids=["throughout", "lately"])
def test_double_torque_and_half_the_advance_change_the_first_screen(first):
    def screen(log):
        made = drive.of_log(log)
        return summary.first_screen(made, zones.find(made), events_of(made))[0]

    log = readings("2024-01-01", 600)
    calm = screen(log)
    log.iloc[first:] *= [2, 1, 1, 0.5]
    changed = screen(log)
    assert "held steady" in calm["What changed"] and "No sensor" in calm["Needs attention"]
    if first:
        assert "advance rate fell from 30 to 1" in changed["What changed"]
        assert "clogging" in changed["Needs attention"]
        assert "about average" in calm["The ground now"] and "harder" in changed["The ground now"]
    else:
        assert "advance rate 15 mm/min" in changed["Progress"]


def test_misses_do_not_cancel():
    log = readings("2024-01-01", 60)
    log.iloc[30:33, 0] = 1000
    predicted = pd.DataFrame({"forecast": log["torque"]})
    predicted.iloc[30:33, 0] = [1200, 900, 830]
    predicted = predicted.assign(
        lower=0.99 * predicted["forecast"], upper=1.01 * predicted["forecast"]
    )
    table = forecast.Forecasts(drive.of_log(log), predicted, 1, log.index[0]).section()[-1]
    assert table[["Minutes", "Average miss"]].to_numpy().tolist() == [[3, "16%"]]


def test_a_forecast_that_loses_is_said_to():
    log = readings("2024-01-01", 300)
    predicted = pd.DataFrame({"forecast": 3000.0, "lower": 0, "upper": 9000}, log.index)
    assert "loses to" in forecast.Forecasts(drive.of_log(log), predicted, 1, log.index[0]).trust


def test_a_stretch_is_three_in_a_row_without_a_stop():
    flagged = pd.Series([c == "x" for c in "xx.xxx.xxxxx"])
    numbers = zones.stretch_numbers(flagged, breaks=pd.Series(flagged.index == 9))
    assert "".join(map(str, numbers)) == "000111000222"
