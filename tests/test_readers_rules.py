"""Each kind of quirk, in the forms that it takes, beside the clean files that resemble it."""

import gzip
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from exports import BARE, LOG, RINGS, SENSORS, csv, export, follow, forms, is_log, is_rings, spelt

from tbmlib import read_log, read_rings
from tbmlib.data.exports import sheets, text
from tbmlib.data.exports.files import find_files

# Everything is accounted for


def test_a_folder_is_read_to_its_depths_and_the_rest_is_named(put, tmp_path, caplog):
    put(RINGS[:10], "week 1.csv.gz")
    put(RINGS[10:20], "may/deep/week.parquet")
    put(csv(RINGS[20:30], sep="\t"), "week 3.xls", encoding="utf-16")
    with zipfile.ZipFile(tmp_path / "rest.zip", "w") as archive:
        archive.writestr("x/a.csv", csv(RINGS[30:45].assign(Shift="day")))
        archive.write(put(RINGS[45:], ".cache/b.xlsx"), "x/b.xlsx")
        archive.writestr("x/photo.jpg", b"\xff\xd8")
    for name, content in {
        "notes.txt": "Torque\nAsk the office.",
        "plan.pdf": "%PDF",
        "new.csv": "",
    }.items():
        put(content, name)
    result = read_rings(tmp_path)
    is_rings(result)
    assert json.loads(json.dumps(result.attrs))["unused"] == {
        "file b.xlsx": "hidden, or a spreadsheet's lock file",
        "file new.csv": "empty",
        "file notes.txt": "has no header of the columns wanted",
        "file plan.pdf": "not a kind of file that is read here",
        "file rest.zip/x/photo.jpg": "not a kind of file that is read here",
        "column Shift": "not a header that we know",
    }
    assert "left out file notes.txt" in caplog.text
    names = {"week 1.csv.gz", "week.parquet", "week 3.xls", "rest.zip", "notes.txt", "new.csv"}
    assert {path.name for path in find_files(tmp_path)} == names


def test_finding_files_imports_no_pandas():
    code = "import sys, tbmlib.data.exports.files; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_sheets_with_one_header_are_joined(put):
    ground = pd.DataFrame({"From ring": [1], "To ring": [60], "Geology": ["marl"]})
    book = {"Cover": pd.DataFrame({"Date": ["May"]}), "May": RINGS[:25], "Soil": ground}
    path = put(book | {"June": RINGS[25:].iloc[:, ::-1], "Plot": BARE}, "a.xlsx")
    result = read_rings(path, labels=path)
    is_rings(result)
    assert set(result["ground"]) == {"marl"}
    left = {what for what in result.attrs["unused"] if what.startswith("sheet")}
    assert left == {f"sheet a.xlsx[{title}]" for title in ("Cover", "Soil", "Plot")}
    is_rings(read_rings(path, sheet=1), RINGS[:25])


def test_a_label_merged_over_rings_is_theirs_and_a_hidden_sheet_is_not_read(put):
    path = put({"Rings": RINGS.assign(ground="marl"), "Old": RINGS.assign(ground="x")}, "a.xlsx")
    book = openpyxl.load_workbook(path)
    book["Rings"].merge_cells("G2:G61")
    book["Old"].sheet_state = "hidden"
    book.save(path)
    assert read_rings(path)["ground"].tolist() == ["marl"] * 60


@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize("notes", [{0: '"a'}, {20: '"a', 23: '6"'}, {7: '"a', 50: '"b'}, {9: 'a"'}])
def test_a_stray_quote_swallows_nothing(mark, notes, put):
    table = RINGS.assign(note=pd.Series(notes))
    is_rings(read_rings(put(table, sep=mark, quoting=3)))
    is_rings(read_rings(put(table.iloc[:, ::-1], sep=mark, quoting=3)))


def test_quirks_deep_in_a_large_file(put, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)
    monkeypatch.setattr(sheets, "BLOCK_BYTES", 700)
    table = RINGS.assign(ground=["Ton"] * 58 + ["Löss"] * 2, note="two,\nlines")
    for encoding in ("cp1252", "utf-8", "utf-16"):
        result = read_rings(put(table, encoding=encoding))
        is_rings(result)
        assert result["ground"].tolist() == table["ground"].tolist()
    is_log(read_log(put(LOG.assign(note=pd.Series({250: '"oh'})), quoting=3)))
    is_log(read_log(put(csv(LOG) + "Signed,by,the,shift,engineer,\n")))
    thousands = LOG.assign(thrust=[*LOG["thrust"][:200], *LOG["thrust"][200:].map("{:,}".format)])
    is_log(read_log(put(thousands)))


@pytest.mark.parametrize("cut", [8, 19, 30])
def test_a_last_line_that_is_cut_short_is_dropped(cut, put):
    result = read_log(put(csv(LOG, float_format="%.2f")[:-cut]))
    is_log(result, LOG[:-1])
    assert result.attrs["counts"]["rows read"] == 300


def test_a_line_cut_in_the_middle_of_a_file_is_dropped(put):
    lines = csv(LOG).splitlines()
    lines[101] = lines[101][:24]
    is_log(read_log(put("\n".join(lines))), LOG.drop(100))


@pytest.mark.parametrize("form", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "second",
    [
        ["time", "ring", "thrust", "torque", "rpm", "advance_rate"],
        ["time", "ring", "torque (t·m)", "thrust", "rpm", "advance_rate"],
        ["time", "ring", "torque", "grout", "rpm", "advance_rate"],
        ["", "", "t·m", "kN", "rpm", "mm/min"],
    ],
)
def test_a_second_header_that_differs_is_refused(second, form, put):
    middle = pd.DataFrame([second], columns=RINGS.columns)
    path = put(pd.concat([RINGS[:40], middle, RINGS[40:]]), form)
    for read in (read_log, read_rings):
        with pytest.raises(ValueError, match=r"second header.*Split the file"):
            read(path)


def test_exports_joined_with_their_titles_and_totals_are_read(put):
    part = "Line 2\nDate,2023-05-17\n{}Mean,31,3200,18000,2,42\nSigned:,\n".format
    is_rings(read_rings(put(part(csv(RINGS[:30])) + part(csv(RINGS[30:])))))


def test_a_summary_above_the_table_is_not_its_header(put):
    result = read_rings(put("Torque,Thrust\n3200,18000\n\n" + csv(RINGS)))
    is_rings(result)
    assert result.attrs["counts"]["not read: numbers above the header"] == 1


def test_a_column_that_one_file_lacks_is_counted(put, tmp_path):
    put(LOG[:200])
    put(LOG[200:].rename(columns={"thrust": "Schub"}), "b.csv")
    assert read_log(tmp_path).attrs["counts"]["in a file with no thrust column"] == 100


def test_a_copy_of_a_file_with_no_ring_numbers_is_a_repeat(put, tmp_path):
    put(BARE)
    put(BARE, "a.zip")
    is_rings(read_rings(tmp_path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(csv(LOG).encode(), mtime=0)[:900]),
        ("a.zip", b"PK\3\4 and no more"),
        ("a.xlsx", b"PK\3\4 and no more"),
        ("a.parquet", b"PAR1 and no more"),
        ("a.xls", b"<html><table>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        read_log(tmp_path)


# One route


def test_typed_cells_keep_every_digit(put):
    table = LOG.assign(torque=LOG["torque"] / 3, time=LOG["time"] + pd.Timedelta("123457us"))
    for source in (table, table.astype(object), table.set_index("time").rename_axis(None)):
        assert read_log(source).reset_index()[["time", "torque"]].equals(table[["time", "torque"]])
    zoned = table.assign(time=table["time"].dt.tz_localize("Asia/Shanghai"))
    is_log(read_log(put(zoned, "a.parquet")), table)
    is_log(read_log(read_log(table)), table)


@forms
def test_a_date_and_a_time_of_day_in_two_typed_columns(form, put):
    is_log(read_log(put(LOG.assign(date=LOG["time"].dt.date, time=LOG["time"].dt.time), form)))


def test_a_frame_with_two_levels_of_columns():
    names = [("", "Time"), ("", "Ring"), ("Cutterhead", "Torque"), ("", "Thrust")]
    names += [("Cutterhead", "Speed"), ("Advance", "Rate"), ("Screw", "Torque")]
    is_log(read_log(LOG.assign(screw=60.0).set_axis(pd.MultiIndex.from_tuples(names), axis=1)))


@pytest.mark.parametrize("lines", ["time\n2023-05-17 24:00:00", "date,time\n17.5.2023,24:00"])
def test_the_end_of_a_day_is_the_start_of_the_next(lines, put):
    path = put("torque," + lines.replace("\n", "\n900,"))
    assert read_log(path).index.tolist() == [pd.Timestamp("2023-05-18")]


def test_a_date_that_stays_past_midnight_is_refused():
    night = export(90, "1min", 50, "2023-05-17 23:20")
    night = night.assign(date=night["time"].dt.date, time=night["time"].dt.time)
    assert len(read_log(night)) == 90
    with pytest.raises(ValueError, match="passes midnight"):
        read_log(night.assign(date="2023-05-17"))


@pytest.mark.parametrize("form", ["%d.%m.%y", "%y/%m/%d"])
def test_days_that_follow_each_other_show_which_part_is_the_year(form, put, tmp_path):
    table = spelt(f"{form} %H:%M", RINGS)
    is_log(read_log(table), RINGS)
    for day, own in table.groupby(RINGS["time"].dt.day):
        put(own, f"{day}.csv")
    is_log(read_log(tmp_path), RINGS)
    wrong = "dayfirst" if form[1] == "y" else "yearfirst"
    with pytest.raises(ValueError, match="order given"):
        read_log(table, **{wrong: True})


def test_each_file_has_one_order_of_its_own(put, tmp_path):
    put(spelt("%d/%m/%Y %H:%M", RINGS[:30]))
    put(spelt("%m/%d/%Y %H:%M", RINGS[30:]), "b.csv")
    is_log(read_log(tmp_path), RINGS)
    mixed = pd.concat([spelt("%d/%m/%Y %H:%M", RINGS[:30]), spelt("%m/%d/%Y %H:%M", RINGS[30:])])
    with pytest.raises(ValueError, match="one order"):
        read_log(mixed)


def test_day_and_month_that_a_spreadsheet_swapped_are_refused(put, tmp_path):
    table = export(60, "3h", 1, "2023-05-09")
    swapped = [
        t.replace(day=5, month=t.day) if t.day < 13 else f"{t:%d/%m/%Y %H:%M}"
        for t in table["time"]
    ]
    typed = [t if t.day < 13 else f"{t:%d/%m/%Y %H:%M}" for t in table["time"]]
    is_log(read_log(put(table.assign(time=typed), "a.xlsx")), table)
    for rows in (slice(60), slice(30), slice(25, 60)):
        for read in (read_log, read_rings):
            with pytest.raises(ValueError, match="swapped day and month"):
                read(put(table.assign(time=swapped)[rows], "a.xlsx"), dayfirst=True)
    for day, own in table.assign(time=swapped).groupby(table["time"].dt.day):
        put(own, f"days/{day}.xlsx")
    with pytest.raises(ValueError, match="swapped day and month"):
        read_log(tmp_path / "days")
    monthly = table[:30].assign(time=swapped[:30])
    is_log(follow(read_log, monthly, "swapped"), monthly)


AUTUMN = export(900, "14s", 300, "2023-10-29 01:00")  # as if summer time went on
LOCAL = AUTUMN["time"].dt.tz_localize("Etc/GMT-2").dt.tz_convert("Europe/Berlin")


@pytest.mark.parametrize("zone", ["%Z", "%z", "GMT%z"])
def test_named_zones_keep_the_hour_that_comes_twice(zone, put):
    is_log(read_log(put(spelt(f"%Y-%m-%d %H:%M:%S {zone}", AUTUMN.assign(time=LOCAL)))), AUTUMN)


def test_chainages_in_stations():
    def chainage(*cells, header="chainage"):
        return read_rings(pd.DataFrame({header: cells, "rpm": 1.0}))["chainage"].tolist()

    assert chainage("118+00.00", "118+04.50") == [11800, 11804.5]
    assert chainage("118+00.00", header="Station (ft)") == pytest.approx([3596.64])
    assert chainage("ZDK12+998,5", "ZDK13+5") == [12998.5, 13005]
    assert chainage("12+345", "12.347", header="Chainage (km)") == pytest.approx([12345, 12347])


def test_a_class_is_one_however_it_is_spelt():
    def classes(*cells):
        table = pd.DataFrame({"ground": pd.Series(cells, dtype=object), "rpm": 1.0})
        return read_rings(table)["ground"].tolist()

    assert classes("Ⅳa", "IVA", "iv a", "Ⅳa") == ["Ⅳa"] * 4
    assert classes("2.1", "2.10") == ["2.1", "2.10"]
    assert classes("2.10") == ["2.10"]
    assert classes(3, "3", 3.0, "3.0") == [3] * 4
    assert classes(3, "rock") == ["3", "rock"]
    assert "ground" not in read_rings(RINGS.assign(label="checked"))


@pytest.mark.parametrize(("label", "encoding"), [("粘土", "gbk"), ("Grès", "cp1252")])
def test_one_label_is_enough_to_show_the_encoding(label, encoding, put):
    assert set(read_rings(put(RINGS.assign(ground=label), encoding=encoding))["ground"]) == {label}


def test_the_encoding_reaches_the_labels(put):
    labels = put("from ring,to ring,ground\n1,60,Глина\n", encoding="cp1251")
    assert set(read_rings(RINGS, labels=labels, encoding="cp1251")["ground"]) == {"Глина"}


# The machine's physics decides


@forms
def test_a_sign_is_a_direction(form, put):
    sign = np.where(LOG["ring"] == 2, -1, 1)
    is_log(read_log(put(LOG.assign(rpm=LOG["rpm"] * sign, torque=LOG["torque"] * sign), form)))
    is_rings(read_rings(put(RINGS.assign(rpm=-RINGS["rpm"]), form)))


@pytest.mark.parametrize("code", [65535, 32767, -32768, 9999, -9999, -999, 6553.5, 99999, -1])
@pytest.mark.parametrize("rows", [[0], [17], range(40, 250)], ids=str)
def test_a_code_for_a_lost_signal_is_no_reading(code, rows):
    for name in ("torque", "thrust", "advance_rate", "ring"):
        lost = LOG.index.isin(rows)
        if name in ("ring", "advance_rate") and code == -1:  # which those may really be
            continue
        expected = LOG[~lost] if name == "torque" else LOG.assign(**{name: LOG[name].mask(lost)})
        is_log(read_log(LOG.assign(**{name: LOG[name].mask(lost, code)})), expected)


def test_a_code_is_known_before_its_unit_is_converted():
    table = RINGS.assign(thrust=(RINGS["thrust"] / 9.80665).mask(RINGS.index == 9, 9999))
    result = read_rings(table, units={"thrust": "t"})
    assert result["FPI"].isna().tolist() == (RINGS.index == 9).tolist()


def test_codes_beside_a_standstill():
    table = LOG.assign(thrust=LOG["thrust"].mask(LOG.index < 50, 0))
    lost = LOG.index.isin(range(50, 60))
    found = read_log(table.assign(thrust=table["thrust"].mask(lost, 9999)))
    is_log(found, table.assign(thrust=table["thrust"].mask(lost)))
    assert read_rings(RINGS.assign(ground=[2, 3, -9999] * 20))["ground"].count() == 40


def test_a_reading_that_only_looks_like_a_code_stays():
    table = LOG.assign(thrust=(LOG["thrust"] / 1.8).mask(LOG.index == 9, 9999), ring=LOG.ring + 997)
    table.loc[20:25, "torque"] = [0, 0, 400, 999, 1800, 2900]
    is_log(read_log(table), table)
    assert read_rings(RINGS.assign(ring=RINGS["ring"] - 6))["ring"].tolist() == [*range(-5, 55)]


@pytest.mark.parametrize("name", ["torque", "thrust", "advance_rate"])
@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize(
    "rows", [range(8), range(20, 40), range(20, 60), range(30, 60), range(52, 60)], ids=str
)
def test_a_thousandfold_step_is_a_change_of_unit(name, factor, rows):
    table = RINGS.assign(**{name: RINGS[name].mask(RINGS.index.isin(rows), RINGS[name] * factor)})
    for read in (read_log, read_rings):
        with pytest.raises(ValueError, match="unit changes"):
            read(table)


@pytest.mark.parametrize("rows", [1, 20])
def test_a_last_file_in_other_units_is_refused_however_short(rows, put, tmp_path):
    put(RINGS[:-rows])
    put(RINGS[-rows:].eval("torque = torque / 1000\nadvance_rate = advance_rate / 1000"), "b.csv")
    with pytest.raises(ValueError, match=r"b\.csv.*unit changes"):
        read_rings(tmp_path)


def test_a_chainage_that_goes_on_in_kilometres_is_refused():
    chainage = (7000 + 1.5 * RINGS["ring"]) / np.where(RINGS.index < 50, 1, 1000)
    with pytest.raises(ValueError, match="unit changes"):
        read_rings(RINGS.assign(chainage=chainage))


def test_sensors_that_idle_near_zero_are_no_change_of_unit():
    table = LOG.astype({"ring": float})
    table.loc[200:, SENSORS] /= 1000
    is_log(read_log(table), table)
    stuck = LOG.assign(advance_rate=LOG["advance_rate"].mask(LOG.index.isin(range(50, 90)), 0.04))
    is_log(read_log(stuck), stuck)


OTHER = export(60, "5h", 1, seed=4)


@pytest.mark.parametrize("lag", ["0h", "1h", "3D", "90D"])
@pytest.mark.parametrize("times", ["clock", "date", "none"])
def test_twin_tunnels_are_never_averaged(lag, times, put, tmp_path):
    twins = [RINGS, OTHER.assign(time=OTHER["time"] + pd.Timedelta(lag))]
    if times != "clock":
        twins = [t.assign(time=t["time"].dt.date) for t in twins]
        twins = [t.drop(columns=["time"] * (times == "none")) for t in twins]
    put(twins[0], "left.csv"), put(twins[1], "right.csv")
    result = follow(read_rings, tmp_path, "several drives")
    is_rings(result, pd.concat(twins))
    assert result["drive"].tolist() == ["left.csv"] * 60 + ["right.csv"] * 60
    for together in (pd.concat(twins), pd.concat(twins).sort_values("ring")):
        with pytest.raises(ValueError, match="several drives"):
            read_rings(together)


@pytest.mark.parametrize("lag", ["0s", "2s"])
def test_two_machines_are_never_woven_into_one_log(lag, put, tmp_path):
    put(LOG)
    put(export(300, "5s", 100, LOG["time"][0] + pd.Timedelta(lag), seed=4), "b.csv")
    with pytest.raises(ValueError, match="two machines"):
        read_log(tmp_path)


def test_a_stray_reading_now_and_then_is_no_second_machine(put):
    days = [export(300, "5s", 100, LOG["time"][0] + pd.Timedelta(days=k), k) for k in range(6)]
    strays = [day.iloc[[150]].assign(time=day["time"][150] + pd.Timedelta("2s")) for day in days]
    assert len(read_log(put(pd.concat([*days, *strays])))) == 6 * 301


def test_one_drive_may_overlap_itself_flicker_and_be_shuffled(put, tmp_path):
    put(LOG[:200]), put(LOG[150:].round({"torque": 0}), "b.csv")
    assert len(read_log(tmp_path)) == 300
    assert len(read_rings(tmp_path)) == 3
    is_log(read_log(pd.concat([LOG.drop(range(9, 200, 9)), LOG[9:200:9]])))
    log = export(600, "20s", 50)
    log.loc[51::50, "ring"] -= 1
    for table in (log, log.sample(frac=1, random_state=0)):
        assert len(read_rings(table)) == len(read_rings(table.drop(columns="time"))) == 12


def test_rings_come_in_drive_order(put, tmp_path):
    for way in (1, -1):
        table = BARE.assign(chainage=5000 + way * 1.8 * BARE.index)
        for k in range(3):
            put(table[2 - k :: 3], f"{k}.csv")
        is_rings(read_rings(tmp_path))
    is_rings(read_rings(RINGS.drop(columns="ring").sample(frac=1, random_state=0)))
    is_rings(read_rings(RINGS.assign(ring=500 - RINGS["ring"])))
    shuffled = read_rings(table.sample(frac=1, random_state=0))
    is_rings(shuffled, RINGS[::-1])
    assert shuffled.attrs["counts"]["in no order, so sorted by rising chainage"] == 60


def test_short_cycles_are_rings_and_a_loggers_beat_is_not():
    even = export(60, "8min", 1).drop(columns="ring")
    delays = pd.to_timedelta(np.random.default_rng(0).integers(0, 200, 60), "s")
    is_rings(read_rings(even.assign(time=even["time"] + delays)))
    is_rings(read_rings(even.assign(chainage=0.8 * even.index)))
    is_rings(follow(read_rings, even, "480 s apart"))


def test_two_readings_of_each_ring_at_a_steady_pace_are_averaged():
    table = export(60, "40min", 2)
    for rows in (table, table[::-1]):
        np.testing.assert_allclose(read_rings(rows)["CRS"], table.groupby("ring")["rpm"].mean())


@pytest.mark.parametrize("ring", [np.r_[1:31, 29:59], np.r_[1:41, 9, 42:61]])
def test_a_ring_number_that_is_used_again_is_refused_in_a_report_and_told_in_a_log(ring):
    for table in (RINGS, BARE):
        is_rings(follow(read_rings, table.assign(ring=ring), "comes again"))
    log = export(600, "1min", 10).assign(ring=np.repeat(ring, 10))
    result = read_rings(log)
    assert result["ring"].tolist() == ring.tolist()
    assert result.attrs["counts"]["ring counter was set back"] == 1


def test_a_ring_that_spans_two_files_is_one_whatever_their_names(put, tmp_path):
    table = BARE.assign(ring=np.r_[1:31, 30:60])
    put(table[:30], "march.csv"), put(table[30:], "april.csv")
    assert read_rings(tmp_path)["ring"].tolist() == [*range(1, 60)]


def test_japanese_headers(put):
    names = "日時 リング番号 カッタートルク(kN・m) 総推力(kN) カッター回転数 ジャッキ速度(mm/min)"
    is_log(read_log(put(LOG.set_axis(names.split(), axis=1))))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (LOG.drop(columns="ring"), "5 s apart.*not rings"),
        (LOG.assign(ring=65535), "not rings"),
        (LOG.assign(ring=0), "never set"),
        (BARE.assign(chainage=100 + BARE.index / 200), "0.005 m apart"),
    ],
)
def test_readings_are_not_rings(table, cause):
    with pytest.raises(ValueError, match=cause):
        read_rings(table)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"From [m]": [0], "To [m]": [90]}, "go by chainage"),
        ({"from": [0.5], "to": [45.5]}, "go by chainage"),
        ({"from ring": [0.5], "to ring": [45.5]}, "not whole numbers"),
        ({"Borehole": ["B1"], "From": [0], "To": [12]}, "depth is not a chainage"),
        ({"Ring": [5], "From (m)": [0], "To (m)": [12]}, "depth is not a chainage"),
        ({"Depth from": [0], "Depth to": [12]}, "needs from_ring"),
    ],
)
def test_metres_and_depths_are_not_rings(labels, cause):
    with pytest.raises(ValueError, match=cause):
        read_rings(RINGS, labels=pd.DataFrame(labels).assign(ground="marl"))


# Following an error works


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Advance rate (mn/min)", "advance_rate"),
        ("Advnace rate", "advance_rate"),
        ("Penetration rate", "advance_rate"),
        ("Pr", "advance_rate"),
        ("Thurst", "thrust"),
        ("Main thrust (kN)", "thrust"),
        ("Thrust [kNN]", "thrust"),
        ("Cuterhead speed", "rpm"),
        ("Torqe", "torque"),
        ("主驱动扭矩", "torque"),
    ],
)
def test_a_sensor_that_is_nearly_recognised_is_asked_about(header, name):
    is_log(follow(read_log, LOG.rename(columns={name: header}), re.escape(header)))
    is_rings(follow(read_rings, RINGS.rename(columns={name: header}), re.escape(header)))
    if name != "torque":
        assert name not in follow(read_log, LOG.rename(columns={name: header}), name, -1)


@pytest.mark.parametrize(
    "header",
    [
        "Screw RPM",
        "Thrust pressure",
        "Thrust (max)",
        "Advance set",
        "Advance (mm)",
        "Steering",
        "Penetration",
    ],
)
def test_other_quantities_are_neither_taken_nor_refused(header):
    result = read_log(LOG[["time", "torque"]].assign(**{header: 5.0}))
    assert list(result) == ["torque"]
    assert f"column {header}" in result.attrs["unused"]


def test_nothing_absurd_is_proposed():
    with pytest.raises(ValueError, match=r"columns=\{'torque': \.\.\.\}"):
        read_log(pd.DataFrame({"Date": ["2023-05-17"], "Grout": [3.0]}))


def test_the_symbol_in_a_header_is_no_unit():
    table = LOG.rename(columns={"torque": "Total T", "thrust": "Push T"})
    is_log(read_log(table, {"torque": "Total T", "thrust": "Push T"}))


@pytest.mark.parametrize(
    ("table", "cause", "choice", "given"),
    [
        (spelt("%y/%m/%d %H:%M:%S"), "yearfirst=True for 2023-05-17", -1, {}),
        (spelt("%d.%m.%y %H:%M:%S"), "dayfirst=True for 2023-05-17", 0, {}),
        (spelt("%m/%d/%Y %H:%M:%S"), "order given", 0, {"dayfirst": True}),
        (LOG.assign(torque=LOG["torque"] / 1000), "median", 0, {}),
        (LOG.assign(thrust=LOG["thrust"] * 1000), "median", 0, {}),
        (LOG.assign(**{"CH torque": 1.0}), "More than one", 0, {}),
        (
            LOG.rename(columns={"torque": "Load A"}),
            "No column",
            0,
            {"columns": {"torque": "Lod A"}},
        ),
        (
            pd.concat([spelt("%F %T+08:00", LOG[:99]), spelt("%F %T", LOG[99:])]),
            "offset",
            0,
            {},
        ),
    ],
)
def test_following_advice_gives_the_log(table, cause, choice, given):
    is_log(follow(read_log, table, cause, choice, **given))


def test_following_advice_on_marks_and_clocks(put):
    whole = LOG[["time", "torque"]].round({"torque": 0})
    path = put(whole, sep=";", float_format=lambda x: f"{x:,.0f}".replace(",", "."))
    is_log(follow(read_log, path, "thousands", 1), whole)
    is_log(follow(read_log, AUTUMN.assign(time=LOCAL.dt.tz_localize(None)), "clocks"), AUTUMN)
    even = export(900, "15s", 300, "2023-10-29 01:00")
    wall = even["time"].mask(even["time"] >= "2023-10-29 03:00", even["time"] - pd.Timedelta("1h"))
    is_log(
        follow(read_log, even.assign(time=wall).sort_values("time", kind="stable"), "clocks"), even
    )


@pytest.mark.parametrize("ring", [-1, 0, 7, 1.5 * RINGS["ring"], RINGS["ring"].clip(upper=30)])
def test_following_advice_on_false_ring_numbers(ring):
    is_rings(follow(read_rings, RINGS.assign(ring=ring), "taken for the ring"))


def test_plain_intervals_that_share_their_ends_may_be_metres():
    table = pd.DataFrame({"from": [0, 20], "to": [20, 90], "ground": ["a", "b"]})
    result = follow(read_rings, RINGS, "rings or chainages", 1, labels=table)
    assert "".join(result["ground"]) == 19 * "a" + 41 * "b"


def test_following_advice_on_a_dead_sensor():
    assert len(follow(read_rings, RINGS.assign(rpm=0), "No row of boring")) == 60


def test_following_advice_on_labels(put):
    def ground(result):
        return result["ground"].tolist() == ["Ⅲ"] * 60

    table = pd.DataFrame({"起始桩号": [200], "结束桩号": [0], "围岩等级": "Ⅲ", "围岩性质": "灰岩"})
    rings = RINGS.assign(chainage=1.5 * RINGS["ring"])
    assert ground(follow(read_rings, rings, "More than one", labels=table))
    table = pd.DataFrame({"from": [1], "to": [60], "ground": "Ⅲ"})
    assert ground(follow(read_rings, rings, "rings or chainages", 1, labels=table))
    path = put("from ring,to ring,ground\n1,60,Ⅳ\n", encoding="gbk")  # too little to judge by
    assert set(follow(read_rings, RINGS, "garbled", labels=path)["ground"]) == {"Ⅳ"}
    table = pd.DataFrame({"From ring": [1], "To ring": [60], "Grond": "Ⅲ"})
    assert ground(follow(read_rings, rings, "Grond", labels=table))
