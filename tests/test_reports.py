"""Periods, hours, zones and events, on cases that can be worked on paper."""

import numpy as np
import pandas as pd
import pytest

from tbmlib.data.mechanics import ring_features
from tbmlib.reports.analysis import (
    drive,
    events,
    forecast,
    overview,
    periods,
    progress,
    shifts,
    stretches,
    time,
    zones,
)
from tbmlib.reports.rendering.reasons import with_reasons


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
    """The alarms, with their reasons."""
    return with_reasons(*events.find(made), step="minute" if made.is_log else "ring")


def weeks(made):
    return progress.tables(made)["weeks"]


def zones_of(made):
    return zones.table(made, zones.of_steps(made))


@pytest.fixture(scope="module")
def site():
    """Ring 2 spans a Sunday's midnight, 3 and 4 are missing, and the third week is idle."""
    return pd.concat(
        [
            readings("2024-01-07 20:00", 60, 5, ring=1),
            readings("2024-01-07 21:00", 150, ring=1, torque=0.0, advance_rate=0.0),
            readings("2024-01-07 23:30", 60, 5, ring=2),
            readings("2024-01-09 08:00", 30, 1, ring=5),
            readings("2024-01-22 08:00", 90, ring=6),
        ]
    )


def test_hours_and_rings_by_week(site):
    table = weeks(drive.of_log(site, "2024-01-01", "2024-01-28"))
    assert table["rings_built"].tolist() == [1, 2, 0, 1]
    expected = [[1.5, 2.5, 164], [1, 0, 167], [0, 0, 168], [1.5, 0, 166.5]]
    np.testing.assert_allclose(table[time.STATES], expected)


@pytest.mark.parametrize("days", [1, 7, 14])
def test_consecutive_reports_sum_to_the_whole(site, days):
    starts = pd.date_range("2024-01-07", "2024-01-22", freq=f"{days}D")
    ends = starts + pd.Timedelta(days=days - 1)
    parts = [
        weeks(drive.of_log(site, f"{a:%F}", f"{b:%F}")) for a, b in zip(starts, ends, strict=True)
    ]
    whole = weeks(drive.of_log(site, f"{starts[0]:%F}", f"{ends[-1]:%F}"))
    names = ["rings_built", *time.STATES]
    np.testing.assert_allclose(pd.concat(parts)[names].sum(), whole[names].sum())
    assert whole[time.STATES].sum(axis=None) == pytest.approx(24 * days * len(starts))


def test_stops_ring_times_and_missing_rings(site):
    made = drive.of_log(site, "2024-01-07", "2024-01-09")
    stops = progress.stops(made)
    assert stops["hours"].tolist() == [31.5, 15.5, 2.5]  # none before the file begins
    assert stops["standstill_hours"].tolist() == [0, 0, 2.5]
    assert stops["moved"].tolist() == [True, False, False]
    assert made.rings["boring_hours"].tolist() == [1, 1, 0.5]
    np.testing.assert_allclose(made.rings["cycle_hours"], [np.nan, 3.5, np.nan])
    assert progress.missing_rings(made).drop(columns="drive").to_numpy().tolist() == [[3, 4, 2]]


def test_a_missing_minute_is_unlogged():
    log = readings("2024-01-01", 60).drop(pd.Timestamp("2024-01-01 00:30"))
    np.testing.assert_allclose(60 * weeks(drive.of_log(log))[time.STATES], [[59, 0, 1]], atol=1e-6)


def test_a_stop_that_is_logged_only_as_it_begins_is_unlogged():
    starts = pd.Timestamp("2024") + pd.to_timedelta(np.cumsum([13, 24, 16, 21, 14, 19] * 2), "min")
    log = pd.concat(readings(start, 10, 5).mul([1] * 119 + [0], axis=0) for start in starts)
    assert weeks(drive.of_log(log))["standstill_hours"].sum() == pytest.approx(12 * 5 / 3600)


@pytest.mark.parametrize(("until", "days"), [("16", 2), ("28", 14)])
def test_a_period_is_compared_with_one_as_long(until, days):
    times = pd.date_range("2024-01-01", "2024-01-28 23:00", freq="6h")
    made = drive.of_rings(
        rings_of(readings("2024", len(times)), time=times), "2024-01-15", f"2024-01-{until}"
    )
    built = overview.comparison(made).set_index("quantity").loc["rings_built"]
    assert built[["days", "before", "after"]].tolist() == [days, 4 * days, 4 * days]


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
    table = zones_of(
        drive.of_rings(rings_of(log, ground=ground, chainage=900 - 1.5 * np.arange(300)))
    )
    assert table[["first_ring", "last_ring"]].to_numpy().tolist() == [
        [1, 100],
        [101, 180],
        [181, 300],
    ]
    assert table["first_chainage"].tolist() == [900, 750, 630]
    assert table["ground"].dropna().to_dict() == {1: "granite"}
    assert table["resistance"][1] == pytest.approx(5, 0.1)


def test_even_ground_is_one_zone_and_each_drive_has_its_own():
    table = zones_of(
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
    "clogging": ({"torque": 1.7, "advance_rate": 0.6}, shifts.CLOGGING, "orque rose from"),
    "weak": ({"torque": 0.4, "thrust": 0.6}, shifts.WEAK, "hrust fell from"),
    "torque": ({"torque": 2}, shifts.DEPARTURE, "Torque rose from"),
    "thrust": ({"thrust": 0.6}, shifts.DEPARTURE, "Thrust fell from"),
    "rpm": ({"rpm": 0.5}, shifts.DEPARTURE, "Cutterhead speed fell from"),
    "advance": ({"advance_rate": 0.4}, shifts.DEPARTURE, "Advance rate fell from"),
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
    assert event.reason == "Thrust did not move from 20,100 kN for 40 minutes."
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
    assert events_of(drive.of_log(log))["kind"].tolist() == [shifts.DEPARTURE]


def test_sudden_clogging_lasts_while_it_eases_and_shows_across_missing_rings():
    log = readings("2024-01-01", 700, ring=np.r_[:480, 2400:2620] // 48 + 1)
    log.iloc[480:510, :4] *= [1.7, 1, 1, 0.6]
    log.iloc[510:590, :4] *= [1.25, 1, 1, 0.8]
    [event] = events_of(drive.of_log(log)).itertuples()
    assert abs(event.first_row - 480) <= 10 and abs(event.last_row - 589) <= 10


@pytest.mark.parametrize(("factor", "count"), [(1.3, 0), (1.6, 1)])
def test_only_a_large_change_counts_across_missing_rings(factor, count):
    log = readings("2024-01-01", 560, ring=np.r_[:480, 2400:2480] // 48 + 1)
    log.iloc[480:, 1] *= factor
    assert len(events_of(drive.of_log(log))) == count


def test_one_wild_reading_shows_through_its_minutes_mean():
    log = readings("2024-01-01", 120, 5)
    log.loc["2024-01-01 01:00:30", "torque"] = 12000
    [event] = events_of(drive.of_log(log)).itertuples()
    assert event.kind == events.WILD and "Torque spiked to 12,000 kN·m" in event.reason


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


def test_a_stretch_is_three_in_a_row_without_a_stop():
    flagged = pd.Series([c == "x" for c in "xx.xxx.xxxxx"])
    numbers = stretches.numbers(flagged, breaks=pd.Series(flagged.index == 9))
    assert "".join(map(str, numbers)) == "000111000222"


def test_misses_do_not_cancel_and_the_models_own_coverage_is_the_promise():
    log = readings("2024-01-01", 60)
    log.iloc[30:33, 0] = 1000
    guess = log["torque"].mask(log["torque"] == 1000, np.resize([1200, 900, 830], 60))
    predicted = pd.DataFrame({"forecast": guess, "lower": 0.99 * guess, "upper": 1.01 * guess})
    made = drive.of_log(log)
    tables = forecast.tables(made, predicted, made.steps["time"] < log.index[10], 1, coverage=0.6)
    np.testing.assert_allclose(tables["misses"][["length", "error_percent"]], [[3, 47 / 3]])
    [score] = tables["forecast_score"].itertuples()
    assert (score.minutes, score.promised_percent, score.covered_percent) == (50, 60, 94)


def test_a_forecast_that_loses_is_found_to():
    log = readings("2024-01-01", 300)
    predicted = pd.DataFrame({"forecast": 3000.0, "lower": 0, "upper": 9000}, log.index)
    tables = forecast.tables(drive.of_log(log), predicted, pd.Series([False] * 300), 1, 0.9)
    assert tables["forecast_score"]["difference_low"].item() > 40


@pytest.mark.parametrize(
    ("until", "end"),
    [
        ("2024", "2025-01-01"),
        ("2024-03", "2024-04-01"),
        ("2024-3-5", "2024-03-06"),
        ("20240305", "2024-03-06"),
        ("2024-03-05 18:00", "2024-03-05 18:00"),
        ("2024-03-05T18", "2024-03-05 18:00"),
    ],
)
def test_until_takes_in_all_that_it_names(until, end):
    data = periods.Period(pd.Timestamp("2023"), pd.Timestamp("2026"))
    assert periods.choose(None, until, data).end == pd.Timestamp(end)


def test_the_days_after_a_file_ends_are_no_stop_and_no_fall_in_output():
    log = readings("2024-01-01", 14 * 24 * 60, 600).between_time("02:00", "23:59")
    made = drive.of_log(log, "2024-01-11", "2024-01-17")
    assert progress.stops(made)["hours"].tolist() == [2] * 4
    assert not overview.comparison(made)["total"].any()


def test_the_highest_is_a_reading_and_not_a_minutes_mean():
    log = readings("2024-01-01", 30, 5)
    log.iloc[100, 0], log.iloc[200, 0] = 5000, 300
    torque = overview.sensors(drive.of_log(log)).set_index("channel").loc["torque"]
    assert (torque["lowest"], torque["highest"]) == (300, 5000)


def with_chainage(log, start=5000.0, way=-1):
    minutes = log.index.to_series().diff().median() / pd.Timedelta("1min")
    return log.assign(chainage=start + way * log["advance_rate"].cumsum() * minutes / 1000)


@pytest.mark.parametrize("way", [1, -1])
def test_metres_add_up_by_day_whatever_the_chainage_does_for_a_moment(way):
    log = with_chainage(readings("2024-01-01 12:00", 2 * 24 * 60, advance_rate=20.0), way=way)
    log["chainage"] += np.random.default_rng(0).normal(0, 0.02, len(log))
    log.iloc[[300, 301, *range(900, 905)], -1] = 0
    log.iloc[2000:, -1] += 700  # a new survey
    tables = progress.tables(drive.of_log(log))
    np.testing.assert_allclose(tables["days"]["metres"], [14.4, 28.8, 14.4], atol=0.25)
    assert tables["days"]["metres"].sum() == pytest.approx(tables["weeks"]["metres"].item())
    assert list(tables["days"]) == list(tables["weeks"])
    one_day = progress.tables(drive.of_log(log, "2024-01-02", "2024-01-02"))["period"]
    assert one_day["metres"].item() == pytest.approx(tables["days"]["metres"][1])


def test_metres_in_a_long_gap_belong_to_no_day():
    parts = [("2024-01-01", 100), ("2024-03-01", 900)]
    log = pd.concat(with_chainage(readings(d, 101, advance_rate=20.0), m, 1) for d, m in parts)
    days = progress.tables(drive.of_log(log))["days"]
    assert days["metres"].sum() == pytest.approx(4) and days["metres"].max() == pytest.approx(2)
    assert days["unlogged_metres"].sum() == pytest.approx(798)


def test_a_log_with_no_rings_has_zones_and_alarms_along_its_chainage():
    log = readings("2024-01-01", 2000)
    log.iloc[1000:] *= [1.8, 1.8, 1, 0.5]
    made = drive.of_log(with_chainage(log))
    table = zones_of(made)
    np.testing.assert_allclose(table["first_chainage"], [5000, 4970], atol=1)
    assert events_of(made)["first_chainage"].tolist() == [pytest.approx(4970, abs=0.5)]


def test_rings_numbered_downwards_get_their_zones_and_their_missing_numbers():
    rings = rings_of(readings("2024", 200), ring=np.arange(700, 500, -1)).drop([20, 21, 22])
    rings.loc[120:, ["FPI", "TPI"]] *= 2
    made = drive.of_rings(rings)
    assert zones_of(made)[["first_ring", "last_ring"]].values.tolist() == [[700, 581], [580, 501]]
    assert zones.of_steps(made).tolist() == [1] * 117 + [2] * 80
    assert progress.missing_rings(made).values.tolist() == [["", 680, 678, 3]]


def test_a_number_that_comes_again_is_another_ring_and_leaves_the_first_its_date():
    numbers = np.repeat([5, 6, 7, 8, 9, 10, 7, 11, 13], 360)
    made = drive.of_log(readings("2024-01-01", len(numbers), ring=numbers, advance_rate=4.0))
    assert made.rings["ring"].tolist() == [5, 6, 7, 8, 9, 10, 7, 11, 13]
    assert made.rings["time"][2].round("s") == pd.Timestamp("2024-01-01 18:00")
    assert progress.missing_rings(made)["first_ring"].tolist() == [12]


def test_a_counter_that_was_never_set_built_no_ring():
    assert weeks(drive.of_log(readings("2024", 300, ring=-1)))["rings_built"].isna().all()


def test_a_drive_has_the_same_zones_alone_and_in_a_longer_file():
    rng = np.random.default_rng(0)
    level = np.repeat(rng.choice([0, 0.5, 1], 20), 25)
    others = np.repeat(rng.normal(0, 1.5, 160), 50)
    whole = pd.DataFrame({"thrust": np.r_[others[:2800], level, others[2800:]]})
    whole += rng.normal(0, 0.05, whole.shape)
    alone, within = zones.numbers(whole[2800:3300]), zones.numbers(whole)[2800:3300]
    assert np.array_equal(np.diff(alone), np.diff(within))
    assert np.array_equal(np.diff(alone) > 0, np.diff(level) != 0)


def test_a_stall_is_an_alarm_and_no_standstill():
    log = readings("2024-01-01", 500)
    log.iloc[400:, 3] = 0
    made = drive.of_log(log)
    [event] = events_of(made).itertuples()
    assert (event.kind, event.length, event.under_way) == (events.STALL, 100, True)
    hours = weeks(made)[["boring_hours", "stalled_hours", "standstill_hours"]]
    np.testing.assert_allclose(60 * hours, [[500, 100, 0]], atol=1e-5)


def test_rings_that_only_stalled_are_an_alarm():
    rings = rings_of(readings("2024", 60))
    rings.loc[50:54, ["AR", "PR", "FPI", "TPI"]] = [0, 0, np.nan, np.nan]
    [event] = events_of(drive.of_rings(rings)).itertuples()
    assert (event.kind, event.first_ring, event.last_ring) == (events.STALL, 51, 55)


def test_a_dead_rpm_sensor_is_an_alarm_and_no_standstill():
    log = readings("2024-01-01", 500)
    log.iloc[300:400, 2] = 0
    made = drive.of_log(log)
    assert (
        events_of(made)["reason"].item() == "Cutterhead speed read zero or nothing for 100 minutes."
    )
    assert weeks(made)["standstill_hours"].item() == 0


@pytest.mark.parametrize(
    ("channel", "usual", "then", "told"),
    [
        ("Grout (bar)", 3, 0.8, "Grout (bar) fell from"),
        ("pH", 0, 2, "pH rose from 0 to"),
        ("Roll", -0.5, -3, "Roll fell from -0."),
        ("upper_pressure", 0.2, 0.1, "Upper face pressure fell from 0."),
        ("zone", 5, 20, "zone (extra) rose"),
    ],
)
@pytest.mark.parametrize("is_log", [True, False])
def test_pressures_and_extra_channels_are_watched(channel, usual, then, told, is_log):
    log = readings("2024-01-01", 700)
    log[channel] = np.repeat([usual, then, usual], [400, 40, 260]) * log["rpm"].to_numpy()[::-1] / 2
    extra = log.drop(columns=log.columns[:4]).reset_index(drop=True)
    rings = rings_of(log).join(extra.drop(columns="upper_pressure", errors="ignore"))
    [event] = events_of(drive.of_log(log) if is_log else drive.of_rings(rings)).itertuples()
    assert event.reason.startswith(told) and abs(event.first_row - 400) <= 10


@pytest.mark.parametrize("seed", range(6))
def test_one_change_of_ground_is_one_alarm(seed):
    rings = rings_of(readings("2024", 400))
    noise = np.exp(np.random.default_rng(seed).normal(0, 0.12, (400, 2)))
    rings[["FPI", "TPI"]] *= noise * np.where(rings.index >= 200, 1.7, 1)[:, None]
    [event] = events_of(drive.of_rings(rings)).itertuples()
    assert abs(event.first_ring - 201) <= 5 and "rose" in event.reason


def test_an_alarm_that_is_under_way_tells_how_things_stand_now():
    rings = rings_of(readings("2024", 230))
    rings["FPI"] *= np.repeat([1, 4, 2], [200, 22, 8])
    [event] = events_of(drive.of_rings(rings)).itertuples()
    latest = float(event.reason.split("lately with thrust at ")[1].split()[0].replace(",", ""))
    assert event.under_way and latest == pytest.approx(40_000, 0.1)


def test_a_rise_and_then_a_fall_are_two_alarms_that_do_not_overlap():
    rings = rings_of(readings("2024", 240))
    rings["FPI"] *= np.repeat([1, 2, 0.5], [200, 20, 20])
    made = drive.of_rings(rings)
    rise, fall = events_of(made).itertuples()
    assert "rose" in rise.reason and "fell" in fall.reason and rise.last_ring < fall.first_ring
    assert not rise.under_way and fall.under_way
    found, changes = events.find(made, zones.of_steps(made))
    assert len(found) == 4 and set(changes["event"]) == set(events.alarms(found)["event"])


@pytest.mark.parametrize(
    ("labels", "told"),
    [
        ({0: "clay", 200: "sand"}, "from clay to sand at ring 201."),
        ({0: "clay", 150: "sand", 200: "clay"}, "from sand to clay at ring 201."),
        ({0: "clay", 180: "sand"}, ""),
        ({0: "clay", 150: None, 200: "sand"}, ""),
    ],
)
def test_a_change_of_ground_is_told_only_where_it_is_logged_and_hides_no_warning(labels, told):
    log, ground = readings("2024", 300), pd.Series(None, range(300), object)
    log.iloc[200:215] *= [1.8, 1, 1, 0.5]
    for first, label in labels.items():
        ground[first:] = label
    [event] = events_of(drive.of_rings(rings_of(log, ground=ground))).itertuples()
    assert event.kind == shifts.CLOGGING
    assert event.reason.partition("The logged ground changes ")[2] == told


def test_no_alarm_spans_a_long_gap_and_a_change_across_one_is_told_as_that():
    times = [
        *pd.date_range("2024", periods=150, freq="4h"),
        *pd.date_range("2024-08", periods=5, freq="MS"),
    ]
    chainage = np.r_[1.5 * np.arange(150), 900 + 600 * np.arange(5)]
    rings = rings_of(readings("2024", 155), time=times, chainage=chainage)
    rings.loc[150:, ["FPI", "TPI"]] *= 4
    [event] = events_of(drive.of_rings(rings)).itertuples()
    assert (event.kind, event.start, event.end) == (shifts.ACROSS_A_GAP, times[150], times[150])
    assert event.reason.startswith("Across a gap of 188 days and 676 m, ")


def test_the_picture_is_broken_at_each_stop_and_gap(site):
    made = drive.of_log(site, "2024-01-07", "2024-01-08")
    points = overview.profile(made, zones.of_steps(made), events.find(made)[0]).set_index("time")
    stop = points["2024-01-07 21:05":"2024-01-07 23:25"]
    assert stop["torque"].isna().all() and (stop["standstill_hours"] > 0).all()
    assert points["broken"].sum() == 1
    made = drive.of_rings(rings_of(readings("2024", 6), ring=[1, 2, 3, 7, 8, 9]))
    points = overview.profile(made, zones.of_steps(made), events.find(made)[0])
    assert points["ring"][points["broken"]].tolist() == [7]


def random_drive(rng):
    """Readings with stops, a long gap, and shifts of any size in any channels."""
    log = readings("2024-01-01", 2400, 30, Gas=rng.normal(0.2, 0.01, 4800))
    for start in rng.integers(600, 4800, 5):
        moved = rng.random(5) < 0.5
        log.iloc[start : start + rng.integers(40, 900)] *= np.exp(moved * rng.normal(0, 0.6, 5))
    for start in rng.integers(0, 4800, 12):
        log.iloc[start : start + rng.integers(1, 60), :4] = 0
    log = with_chainage(log)
    log.index += pd.to_timedelta(30 * (np.arange(4800) > rng.integers(900, 4500)), "D")
    return log


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_log", [True, False])
def test_each_events_figures_follow_from_the_raw_readings(seed, is_log):
    log = random_drive(np.random.default_rng(seed))
    since = "2024-01-01 08:00" if seed % 2 else None
    boring = log[log["torque"] > 0]
    means = boring.groupby(boring.index.floor("1min" if is_log else "5min")).mean()
    rings = rings_of(means, time=means.index, **means[["Gas", "chainage"]].reset_index(drop=True))
    made = drive.of_log(log, since) if is_log else drive.of_rings(rings, since)
    found, changes = events.find(made)
    found = with_reasons(found, changes, "step").query("pattern == 'shift'")
    assert len(found) and (found["start"] >= found["end"].shift())[1:].all()
    last = pd.Timedelta(seconds=int(is_log))  # a log's `end` is that of its last minute
    for event in found.itertuples():
        during = means[event.start : event.end - last]
        before = means[event.baseline_start : event.baseline_end - last]
        assert before.index[-1] < during.index[0] and len(during) == event.length
        assert not (during.index.diff() > pd.Timedelta(days=3)).any()
        if not event.began_earlier:
            assert means[: event.start].index[-2] == before.index[-1]
            across = during.index[0] - before.index[-1] > pd.Timedelta(days=3)
            assert across == event.reason.startswith("Across a gap of 30")
        assert event.first_chainage == pytest.approx(during["chainage"].iloc[0])
        for change in changes[changes["event"] == event.event].itertuples():
            old, new = before[change.channel].median(), during[change.channel].median()
            assert (change.before, change.during) == pytest.approx((old, new))
            verb = "rose" if new > old else "fell"
            old, new = (f"{float(f'{value:.3g}'):,g}" for value in (old, new))
            assert f"{verb} from {old} to {new}" in event.reason


def test_a_log_that_only_stalls_is_one_alarm_and_a_chainage_that_never_moves_is_none():
    made = drive.of_log(readings("2024", 100, advance_rate=0.0, chainage=12.0))
    assert events_of(made)["kind"].tolist() == [events.STALL] and "metres" not in weeks(made)


def test_the_rest_of_a_files_last_day_is_no_fall_in_output():
    times = pd.date_range("2024-01-01", "2024-01-20 04:00", freq="4h")
    table = overview.comparison(drive.of_rings(rings_of(readings("2024", len(times)), time=times)))
    assert table.query("total")[["before", "after"]].values.tolist() == [[42, 42]]
