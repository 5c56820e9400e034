import csv
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tbmlib import read_log, read_rings
from tbmlib.data.exports import table
from tbmlib.data.tunnels import guangzhou_rings

TIMES = pd.date_range("2024-03-12 23:59:50", periods=6, freq="5s", name="time", unit="us")
CLEAN = pd.DataFrame(
    {
        "torque": [1500.5, 1500.5, 0, 1234, 2100.25, 1800],
        "thrust": [20000, 20000, 9000, 21000.5, 22000, 23000],
        "rpm": [1.5, 1.5, 0, 1.25, 1.5, 2],
        "advance_rate": [30.0, 30, 0, 25, 15, 20],
        "ring": [7.0, 7, 7, 8, 8, 8],
    },
    TIMES,
)
ENGLISH = ["Time", "Cutterhead torque", "Total thrust", "RPM", "Advance rate", "Ring No."]
CHINESE = ["时间", "刀盘扭矩", "总推力", "刀盘转速", "推进速度", "环号"]


def rows(header=ENGLISH, time="%Y-%m-%d %H:%M:%S", number="{:.10g}".format):
    return [header, *([t.strftime(time), *map(number, row)] for t, row in CLEAN.iterrows())]


def text(lines, mark=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=mark, **options).writerows(lines)
    return out.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(content, name="log.csv", encoding="utf-8"):
        content = content if isinstance(content, str) else text(content)
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


def same(log, expected=CLEAN):
    pd.testing.assert_frame_equal(log, expected, check_freq=False)


def german(x):
    return f"{x:,.10g}".translate(str.maketrans(".,", ",."))


H, *BODY = rows()
FORMS = {
    "clean": text(rows()),
    "tabs": text(rows(), "\t"),
    "all quoted": text(rows(), quoting=csv.QUOTE_ALL),
    "old line ends": text(rows(), lineterminator="\r"),
    "semicolons and decimal commas": text(rows(number=german), ";"),
    "quoted decimal commas": text(rows(number=german)),
    "thousands": text(rows(number="{:,.10g}".format)),
    "padded": text([[f" {cell} " for cell in row] for row in rows()]),
    "upper case": text(rows()).upper(),
    "titles": text([["Line 4; east"], ["Ring", "7", "Date", "2024-03-12"], [], *rows()]),
    "empty rows": text([H, [], BODY[0], [""] * 6, [], *BODY[1:], [""] * 6]),
    "footer": text([*rows(), ["Exported by the logger"]]),
    "trailing separator": text([H, *([*row, ""] for row in BODY)]),
    "row of units": text([H, ["", "kN·m", "kN", "r/min", "mm/min", "-"], *BODY]),
    "units in the header": text(
        rows(["time", "Torque\n[kNm]", "thrust_kN", "CRS (rpm)", "Advance rate / mm/min", "ring"])
    ),
    "reversed and repeated": text([H, *BODY[::-1], H, *BODY[:2]]),
    "date and time apart": text([["Date", *H], *([*r[0].split(), *r[1:]] for r in BODY)]),
    "a stray quote": text([[*H, "Note"], *([*r, "x"] for r in BODY)]).replace(",x", ',"x', 1),
    "a remark of two lines": text([[*H, "Note"], *([*r, "a,\nb"] for r in BODY)]),
    "a remark left off": text([[*H, "Note"], [*BODY[0], "x"], *BODY[1:]]),
    "one trailing separator": text([H, *BODY[:3], [*BODY[3], ""], *BODY[4:]]),
    "no last line end": text(rows()).rstrip(),
    "padded with nulls": text(rows()) + 300 * "\0",
    "units above": text([["", "kN·m", "kN", "rpm", "mm/min", ""], *rows()]),
    "groups above": text(
        [
            ["", "Cutterhead", "Propulsion", "Cutterhead", "Advance", ""],
            *rows(["Time", "Torque", "Thrust", "Speed", "Rate", "Ring"]),
        ]
    ),
    "two languages": text([CHINESE, *rows()]),
    "means": text(
        rows(["time", "刀盘扭矩均值", "ThrustAvg", "cutter speed", "tunneling speed", "ring"])
    ),
    "told by the unit": text(
        rows(["time", "CH.Trq", "Thrust (actual)", "Speed [rpm]", "Penetration (mm/min)", "ring"])
    ),
    **{
        form: text(rows(time=form))
        for form in (
            "%d/%m/%Y %H:%M:%S",
            "%m/%d/%y %I:%M:%S %p",
            "%d-%b-%y %H:%M:%S",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%Y-%m-%d %H:%M:%S CEST",
            "%Y-%m-%d %H:%M:%S CST",
            "%Y-%m-%d %H:%M:%S UTC+8",
            "%Y-%m-%d_%H-%M-%S",
            "%Y%m%dT%H%M%SZ",
            "%Y年%m月%d日%H时%M分%S秒",
            "%d.%m.%Y, %H:%M:%S",
            "%Y/%m/%d %H:%M:%S",
            "%d %b %Y %H:%M:%S",
            "%B %d, %Y %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.000+08:00",
            "%Y%m%d%H%M%S",
        )
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_frame(form, save):
    path = save(FORMS[form])
    same(read_log(path))
    assert path.read_bytes() == FORMS[form].encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_chinese_headers_in_each_encoding(encoding, save):
    lines = [
        CHINESE,
        *(
            [f"{t.year}年{t.month}月{t.day}日 {t:%X}", *r[1:]]
            for t, r in zip(TIMES, BODY, strict=True)
        ),
    ]
    same(read_log(save(lines, encoding=encoding)))


def test_windows_1252_and_a_named_encoding(save):
    header = ["Time", "Couple de la tête (kN·m)", *ENGLISH[2:]]
    same(read_log(save(rows(header), encoding="cp1252"), {"torque": header[1]}))
    header[1] = "Момент"
    path = save(rows(header), encoding="cp1251")
    same(read_log(path, {"torque": "Момент"}, encoding="cp1251"))


def test_excel_parquet_folders_and_globs(tmp_path, save):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="Log", startrow=2)
        (2 * CLEAN).iloc[:, :4].to_excel(book, sheet_name="Double")
    CLEAN[2:].to_parquet(tmp_path / "late.parquet")
    save(rows()[:5], "early.csv")
    same(read_log(tmp_path / "book.xlsx"))
    same(read_log(tmp_path / "book.xlsx", sheet="Double"), 2 * CLEAN.iloc[:, :4])
    same(read_log(tmp_path / "*l*.[cp]*"))
    assert read_log(tmp_path).attrs["counts"] == {
        "rows read": 14,
        "dropped: repeated": 8,
        "rows kept": 6,
    }
    with pytest.raises(ValueError, match=r"no sheet 'Data'.*'Double'"):
        read_log(tmp_path / "book.xlsx", sheet="Data")


@pytest.mark.parametrize(("epoch", "unit"), [("1899-12-30", "1D"), ("1970", "1s"), ("1970", "1ms")])
def test_times_as_numbers(epoch, unit, save):
    numbers = (TIMES - pd.Timestamp(epoch)) / pd.Timedelta(unit)
    same(read_log(save([H, *([f"{n:.15g}", *r[1:]] for n, r in zip(numbers, BODY, strict=True))])))


def test_a_change_of_the_clocks_loses_nothing(save):
    log = read_log(save("time,torque\n2024-10-27T02:30+02:00,900\n2024-10-27T02:30+01:00,800"))
    assert log.index.strftime("%H:%M").tolist() == ["02:30", "03:30"]


def test_doubtful_dates_need_the_argument_unless_another_file_settles_them(save, tmp_path):
    path = save("time,torque\n01/02/2024 08:00,900\n")
    with pytest.raises(ValueError, match=r"01/02/2024.*dayfirst=True"):
        read_log(path)
    assert read_log(path, dayfirst=False).index[0] == pd.Timestamp("2024-01-02 08:00")
    save("time,torque\n13/02/2024 08:00,900\n", "later.csv")
    assert read_log(tmp_path).index[0] == pd.Timestamp("2024-02-01 08:00")


def test_doubtful_numbers_need_the_argument(save):
    path = save("time;torque\n2024-01-01 08:00;1.234\n")
    with pytest.raises(ValueError, match=r"'1\.234'.*decimal="):
        read_log(path)
    assert read_log(path, decimal=",")["torque"].tolist() == [1234]


@pytest.mark.parametrize(
    "header",
    ["Torque set-point", "Torque (set)", "Motor 1 torque", "Torque %", "扭矩指数", "螺旋机扭距"],
)
def test_other_torques_are_never_taken(header, save):
    path = save(rows(["Time", header, *ENGLISH[2:]]))
    with pytest.raises(ValueError, match=r"columns=\{'torque': \.\.\.\}") as error:
        read_log(path)
    assert repr(header) in str(error.value)  # it is listed, but never proposed
    same(read_log(path, {"torque": header}, {"torque": "kN*m"}))


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("time,Torque,CH torque\n2024-01-01 08:00,900,800", {}, "More than one.*'CH torque'"),
        (FORMS["clean"], {"columns": {"torque": "T"}}, "No column is 'T'"),
        (FORMS["clean"], {"columns": {"torq": "T"}}, "'torq' is not one of our names"),
        (FORMS["clean"], {"units": {"torque": "bar"}}, "'bar' is not a unit of torque"),
        ("time,torque\n,%\n2024-01-01 08:00,90", {}, "'%' is not a unit of torque"),
        ("time,torque\n2024-01-01 08:00,2.5", {}, "'torque'.*median of 2.5 kN·m"),
        ("time,torque\n2024-01-01 08:00,high", {}, "not numbers"),
        ("time,torque\n08:00:00,900", {}, "not a date and time"),
        ("date,torque\n2024-01-01,900\n2024-01-01,800", {}, "no time of day"),
        ("time,torque\n2024-01-01 08:00,900,5", {}, "3 cells under 2 headers"),
        ("time,torque\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_bad_input_names_its_cause(content, arguments, message, save):
    with pytest.raises(ValueError, match=message):
        read_log(save(content), **arguments)


def test_units_are_converted(save):
    path = save("Stamp,T,Thrust (tf),Advance rate [m/h]\n2024-01-01 08:00,2.5,1000,1.8")
    log = read_log(path, {"time": "Stamp", "torque": "T"}, {"torque": "MN*m"})
    assert log.iloc[0].tolist() == pytest.approx([2500, 9806.65, 30])


def test_a_row_of_units_counts_below_an_empty_row(save):
    path = save("time,torque,advance rate\n,,\n,kN·m,m/h\n2024-01-01 08:00,900,1.8")
    assert read_log(path)["advance_rate"].tolist() == pytest.approx([30])


def test_a_repeated_header_or_a_dash_is_no_class(save):
    rings = read_rings(save("ring,rpm,ground\n1,1,2\nring,rpm,ground\n2,1,-\n3,1,1.0"))
    assert rings["ground"].cat.categories.tolist() == [1, 2]
    assert rings["ground"].isna().tolist() == [False, True, False]


def test_wild_rows_are_counted_and_shown(save, caplog):
    lines = rows()
    lines[1][1], lines[2][2], lines[4][1] = "9e9", "-9999", "#DIV/0!"
    log = read_log(save(lines))
    assert log["torque"].tolist() == [1500.5, 0, 2100.25, 1800]
    assert np.isnan(log["thrust"].iloc[0])
    assert log.attrs["counts"] == {
        "rows read": 6,
        "not a number: torque": 1,
        "blanked: impossible torque": 1,
        "blanked: lost signal in thrust": 1,
        "dropped: no torque": 2,
        "rows kept": 4,
    }
    assert "dropped: no torque (2)" in caplog.text


def test_readings_that_lost_their_seconds_are_averaged_without_the_standstill(save):
    log = read_log(save(rows(time="%Y-%m-%d %H:%M")))
    assert log["torque"].tolist() == pytest.approx([1500.5, (1234 + 2100.25 + 1800) / 3])


def test_a_footer_after_many_blocks_loses_and_repeats_nothing(save):
    times = pd.date_range("2024-01-01", periods=120_000, freq="s")
    content = pd.DataFrame({"time": times, "torque": 900}).to_csv(index=False) + "End\n"
    counts = read_log(save(content)).attrs["counts"]
    assert counts == {"rows read": 120_001, "dropped: empty, or only text": 1, "rows kept": 120_000}


def test_too_many_rows_are_refused_before_reading(save, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 5)
    monkeypatch.setattr(table, "_read_file", None)
    with pytest.raises(ValueError, match="more than 5 rows"):
        read_log(save(rows()))


def test_readings_become_rings_without_their_standstills(save, tmp_path):
    save(rows())
    save(rows()[:5], "again.csv")
    rings = read_rings(tmp_path, diameter=10)
    assert list(rings) == ["ring", "time", "CRS", "AR", "MF", "MT", "PR", "FPI", "TPI", "SE"]
    assert rings[["ring", "AR"]].to_numpy().tolist() == [[7, 30], [8, 20]]
    assert rings.loc[0, ["MT", "FPI"]].tolist() == pytest.approx([1.5005, 1000])


def test_ready_made_features_keep_equal_rings_and_zero_pressure(save):
    content = 'Raw data,,,\n"CRS\n(RPM)",F/A(MF),UEP (bar),Geology\n,,,\n'
    content += '"1,3","199,21 ",0,Grès\n' * 2 + '"1,4",200,"1,5", grès \n'
    rings = read_rings(save(content, encoding="cp1252"))
    assert rings.drop(columns="ground").to_numpy() == pytest.approx(
        np.array([[1.3, 199.21, 0], [1.3, 199.21, 0], [1.4, 200, 0.15]])
    )
    assert rings["ground"].tolist() == ["Grès"] * 3


def test_penetration_is_recomputed_and_checked(save):
    content = "[0]管片号码,[15]刀盘旋转速度,推进速度,贯入度,[28]総推力32bit\nring,rpm,mm/min,,kN\n"
    content += "2,1,20,0.02,9000\n1,1,30,0.03,9000\n3,0.4,120,0.3,9000\n4,1,0,#DIV/0!,9000\n"
    rings = read_rings(save(content))
    assert rings[["ring", "PR"]].to_numpy().tolist() == [[1, 30], [2, 20]]
    assert rings.attrs["counts"]["dropped: impossible penetration"] == 1


def test_two_drives_are_not_averaged_into_one():
    rings = pd.DataFrame({"ring": [*range(8)] * 2, "rpm": np.linspace(1, 2, 16)})
    with pytest.raises(ValueError, match="start again"):
        read_rings(rings)
    assert len(read_rings(rings.assign(drive=["east"] * 8 + ["west"] * 8))) == 16


def ground(labels, chainage=(0, 5, 10, 15, 25), **options):
    rings = pd.DataFrame({"ring": range(1, 6), "chainage": chainage, "rpm": 1.0})
    labelled = read_rings(rings, labels=pd.DataFrame(labels), **options)
    return "".join(labelled["ground"].astype(object).fillna("."))


def test_labels_from_intervals_and_boreholes():
    assert ground({"From ring": [4, 1], "To ring": [4, 2], "Ground": ["b", "a"]}) == "aa.b."
    stretches = {"起始里程": ["K0+010", "K0+010"], "终止里程": [0, 20], "地层": ["a", "b"]}
    assert ground(stretches) == "aabb."
    assert ground(stretches, chainage=(25, 15, 10, 5, 0)) == ".baaa"
    assert ground({"Chainage": [4, 14], "Geology": ["a", "b"]}, radius=7) == "aabb."
    assert ground({"Ring": [1, 5], "Radius": [1, 0], "Geology": ["a", "b"]}) == "aa..b"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"from ring": [1, 2], "to ring": [4, 5], "ground": ["a", "b"]}, "overlap at 2"),
        ({"from": [1], "to": [4], "ground": ["a"]}, "rings or chainages"),
        ({"chainage": [1], "ground": ["a"]}, "radius"),
        ({"from chainage": [900], "to chainage": [950], "ground": ["a"]}, "No ring lies within"),
    ],
)
def test_doubtful_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        ground(labels)


def test_exports_of_real_sites(field):
    folder = Path(os.environ.get("TBMLIB_DATA", ""), "exports")
    if not folder.is_dir():
        pytest.skip("needs the sample exports")
    rings = read_rings(folder / "guangzhou-rings.csv")
    np.testing.assert_allclose(rings, guangzhou_rings()[list(rings)], atol=0.00501)
    report = read_rings(folder / "ring-report.csv")
    assert report.attrs["counts"]["dropped: standstill"] == 4
    assert report["ring"].is_monotonic_increasing
    assert report.loc[1, ["CRS", "AR", "TPI"]].tolist() == pytest.approx([1.1, 13, 2794 * 1.1 / 13])
    counts = read_rings(folder / "units-row.xlsx").attrs["counts"]
    assert counts["dropped: impossible penetration"] == 5
