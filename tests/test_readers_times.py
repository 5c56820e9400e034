"""A time is understood whole or refused, and so is what no one machine could log."""

import numpy as np
import pandas as pd
import pytest
from exports import LOG, RINGS, SENSORS, csv, export, follow, forms, is_log, is_rings, spelt

from tbmlib import read_log, read_rings

NOON = export(200, "1min", 50, "2023-10-17 11:00")
both = pytest.mark.parametrize("read", [read_log, read_rings])


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("%Y/%m/%d %p %I:%M:%S", {}),
        ("%Y-%m-%d %p%I:%M", {"AM": "a.m.", "PM": "p.m."}),
        ("%Y/%m/%d %p%I:%M:%S", {"AM": "午前", "PM": "午後"}),
        ("%Y. %m. %d. %p %I:%M:%S", {"AM": "오전", "PM": "오후"}),
        ("%Y-%m-%d %I:%M:%S %p", {"AM": "上午", "PM": "下午"}),
        ("%m/%d/%Y, %I:%M:%S\u202f%p", {}),
        ("%m/%d/%Y\xa0%I:%M\xa0%p", {}),
        ("%A, %B %dth, %Y at %I:%M %p", {}),
        ("%d. %b %Y %H:%M Uhr", {"Oct": "Okt"}),
        ("%a %y/%m/%d %H:%M", {}),  # only the weekday shows which is the year
        ("%Y/%m/%d(%a) %H:%M", {"Tue": "火"}),
        ("%Y年%m月%d日 %a %H:%M", {"Tue": "星期二"}),
    ],
)
def test_every_part_of_a_time_is_read(form, words, put):
    table = spelt(form, NOON)
    is_log(read_log(put(table.assign(time=table["time"].replace(words, regex=True)))), NOON)


def test_the_half_of_the_day_before_a_time_that_stands_apart():
    is_log(read_log(spelt("%p %I:%M:%S", NOON).assign(date="2023-10-17")), NOON)


@both
@pytest.mark.parametrize("rows", [slice(0, 200), slice(195, 200)], ids=str)
@pytest.mark.parametrize(
    "form",
    [
        "%d ott %Y %H:%M",
        "%d marraskuuta %Y %H:%M",
        "%Y-%m-%d du soir %I:%M",
        "%Y-%m-%d %I:%M nachm",
        "%Y-%m-%d 14:%M AM",
        "Fri %Y-%m-%d %H:%M",
        "%Y-%m-%d %H:",
    ],
)
def test_more_than_a_few_unread_times_are_refused_with_one_of_them(form, rows, read):
    table = spelt("%F %T", NOON)
    table.iloc[rows] = spelt(form, NOON)[rows]
    with pytest.raises(ValueError, match=f"such as '{table['time'][rows].iloc[0]}'"):
        read(table)


def test_a_few_unread_times_are_counted_and_a_rings_may_be_blank():
    table = spelt("%F %T")
    table.loc[[5, 50], "time"] = "#VALUE!"
    result = read_log(table)
    is_log(result, LOG.drop([5, 50]))
    assert result.attrs["counts"]["dropped: no readable time"] == 2
    blanks = RINGS.assign(time=RINGS["time"].mask(RINGS.index % 7 == 2))
    for rings in (blanks, blanks.drop(columns="ring"), RINGS.assign(time="00:35:00")):
        is_rings(read_rings(rings))


@pytest.mark.parametrize("footer", ["Exported 25.05.2023 14:02", "25/05/2023 14:02", "05/25/2023"])
@pytest.mark.parametrize("form", ["a.csv", "a.xlsx"])
def test_a_dated_footer_moves_no_date(footer, form, put):
    early = export(50, "5s", 100, "2023-05-04 06:00")
    is_log(read_log(put(pd.concat([early, pd.DataFrame({"time": [footer]})]), form)), early)
    doubtful = pd.concat([spelt("%d/%m/%Y %T", early), pd.DataFrame({"time": [footer]})])
    is_log(follow(read_log, put(doubtful, form), "several orders"), early)


SPRING = export(200, "1min", 50, "2023-03-26 00:30")  # in UTC, as Berlin's clocks go forward


@pytest.mark.parametrize(
    "table",
    [
        spelt("%FT%TZ", SPRING),
        spelt("%F %T+08:00", SPRING.assign(time=SPRING["time"] + pd.Timedelta("8h"))),
        SPRING.assign(time=SPRING["time"].dt.tz_localize("UTC")),
        SPRING.assign(time=SPRING["time"].astype("int64") // 10**6),
        SPRING.assign(time=SPRING["time"].astype("int64") // 10**3)[::-1],
        SPRING.rename(columns={"time": "Time (UTC)"}),
        SPRING.rename(columns={"time": "Timestamp UTC"}),
    ],
)
def test_a_stated_zone_is_brought_to_the_sites(table):
    local = SPRING.assign(time=SPRING["time"] + pd.Timedelta("1h"))
    is_log(read_log(table, timezone="Europe/Berlin"), local)


@pytest.mark.parametrize(("decimals", "step"), [(4, "1min"), (4, "10s"), (5, "1s"), (7, "5s")])
def test_rounded_day_numbers_stay_in_their_minute(decimals, step):
    clean, epoch = export(300, step, 100, "2023-05-17 23:58"), pd.Timestamp("1899-12-30")
    days = ((clean["time"] - epoch) / pd.Timedelta("1D")).round(decimals)
    is_log(read_log(clean.assign(time=days)), clean)
    is_log(read_log(clean.assign(date=days // 1, time=(days % 1).round(decimals))), clean)
    shown_as_dates = (epoch + pd.to_timedelta(days, "D")).dt.round("ms")
    is_log(read_log(clean.assign(time=shown_as_dates)), clean)


@pytest.mark.parametrize("seconds", [2, 13, 90, 240])
def test_a_small_correction_of_the_clock_loses_no_time(seconds):
    table = LOG.assign(time=LOG["time"] - pd.to_timedelta(seconds * (LOG.index >= 150), "s"))
    assert read_log(table).index.tolist() == sorted(set(table["time"]))
    assert read_rings(table)["ring"].tolist() == [1, 2, 3]


@both
@forms
@pytest.mark.parametrize("rows", [[0, 1, 2], [30], [57, 58, 59]], ids=str)
def test_rows_from_the_year_2000_are_refused(rows, form, read, put):
    table = RINGS.copy()
    table.loc[rows, "time"] -= table["time"][rows[0]] - pd.Timestamp("2000-01-01 00:00:05")
    with pytest.raises(ValueError, match="2000-01-01 00:00:05"):
        read(put(table, form))


def test_a_wrong_year_is_refused_and_a_long_wait_is_not():
    year = pd.Timedelta("365D")
    with pytest.raises(ValueError, match="2024-05"):
        read_log(LOG.assign(time=LOG["time"] + year * LOG.index.isin([80, 81]).astype(int)))
    waited = LOG.assign(time=LOG["time"] + 2 * year * (LOG.index // 295))
    is_log(read_log(waited), waited)


@both
@pytest.mark.parametrize("hours", [4, 9, 60])
@pytest.mark.parametrize("sort", [False, True])
def test_a_twelve_hour_clock_is_refused(sort, hours, read):
    table = spelt("%F %I:%M:%S", export(hours * 30, "2min", 20, "2023-05-17 10:00"))
    table = table.drop(columns=["ring"] * (read is read_log))
    with pytest.raises(ValueError, match=r"AM (or|and) PM"):
        read(table.sort_values("time", kind="stable") if sort else table)


def test_a_twelve_hour_clock_in_a_ring_report_is_refused():
    with pytest.raises(ValueError, match="twelve-hour"):
        read_rings(spelt("%F %I:%M", RINGS))


def second_machine(step="5s", lag="2s", rows=300):
    return export(rows, step, 100, LOG["time"][0] + pd.Timedelta(lag), seed=4)


@pytest.mark.parametrize("lag", ["0s", "2s", "2500ms", "15min"])
@pytest.mark.parametrize("tells", ["ring", "torque", "Tunnel", "Machine", "chainage"])
def test_two_machines_in_one_sorted_file_are_refused(tells, lag):
    values = {"ring": (LOG["ring"], LOG["ring"] + 400), "chainage": (800.0, 2100.0)}
    values["torque"] = LOG["torque"], 2 * LOG["torque"][::-1].to_numpy()
    east, west = values.get(tells, ("East", "West"))
    both = [t.drop(columns="ring") for t in (LOG, second_machine(lag=lag))]
    table = pd.concat([both[0].assign(**{tells: east}), both[1].assign(**{tells: west})])
    with pytest.raises(ValueError, match="two machines"):
        read_log(table.sort_values("time", kind="stable"))


def test_two_machines_with_nothing_to_tell_them_apart_but_their_shared_times():
    with pytest.raises(ValueError, match="two machines"):
        read_log(pd.concat([LOG, second_machine(lag="0s")]).sort_values("time"))


@both
def test_a_second_machine_with_a_slower_logger_is_refused(read):
    slow = second_machine("60s", rows=25).eval("ring = 500\ntorque = torque / 3")
    with pytest.raises(ValueError, match="leaps back and forth"):
        read(pd.concat([LOG, slow]).sort_values("time"))


def test_two_machines_in_one_ring_report_are_refused_until_they_are_named():
    west = export(60, "7h", 1, seed=4).eval("ring = ring + 500")
    table = pd.concat([RINGS.assign(TBM="A"), west.assign(TBM="B")]).sort_values("time")
    is_rings(read_rings(table, {"drive": "TBM"}), pd.concat([RINGS, west]))
    with pytest.raises(ValueError, match="several drives"):
        read_rings(table)


@pytest.mark.parametrize("times", ["shared", "own", "none"])
@pytest.mark.parametrize("factors", [(0.6, 1, 1.7), (0, 1, 1.4), (1, 1.5, 0.5, 0.1)], ids=str)
def test_rows_of_statistics_are_not_averaged(factors, times):
    minute = pd.Timedelta(minutes=int(times == "own"))
    parts = [
        RINGS.assign(**RINGS[SENSORS] * factor, time=RINGS["time"] + k * minute)
        for k, factor in enumerate(factors)
    ]
    table = pd.concat(parts).sort_values("ring", kind="stable")
    with pytest.raises(ValueError, match="mean's rows"):
        read_rings(table.drop(columns=["time"] * (times == "none")))
    if times != "none":
        with pytest.raises(ValueError, match="mean's rows"):
            read_log(table)


@pytest.mark.parametrize("key", ["time", "chainage"])
def test_rows_of_statistics_are_not_unnumbered_rings(key):
    table = RINGS.assign(chainage=1.5 * RINGS["ring"])[[key, *SENSORS]]
    parts = [table.assign(**table[SENSORS] * factor) for factor in (0.95, 1, 1.05)]
    with pytest.raises(ValueError, match="mean's rows"):
        read_rings(pd.concat(parts).sort_values(key, kind="stable"))


def test_an_afternoon_whose_mark_stands_apart_is_refused():
    with pytest.raises(ValueError, match="twelve-hour"):
        read_log(spelt("%F %I:%M", NOON[130:]).assign(**{"AM/PM": "PM"}))


def test_rows_that_share_a_date_or_a_minute_keep_their_order():
    hourly = export(100, "1h", 1)
    dated = hourly.assign(time=hourly["time"].dt.date)
    is_rings(read_rings(dated.sample(frac=1, random_state=0)), hourly)
    is_rings(read_rings(dated.drop(columns="ring")[::-1]), hourly)
    is_rings(read_rings(spelt("%F %H:%M")[::-1]), LOG.groupby("ring").mean())


def test_a_load_that_swings_with_the_head_is_one_machine(put):
    for period in (2, 3, 5):
        table = LOG.assign(torque=(3000 + 450 * np.cos(2 * np.pi * LOG.index / period)).round(2))
        is_log(read_log(put(csv(table))), table)
