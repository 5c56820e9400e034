"""What loggers write, and what their files state outside the headers."""

import numpy as np
import pandas as pd
import pytest
from exports import BARE, LOG, RINGS, SENSORS, csv, export, follow, forms, is_log, is_rings

import tbmlib
from tbmlib import read_log, read_rings

STOPS = export(600, "20s", 100).assign(rpm=2.0)
STOPS.loc[STOPS.index % 100 >= 70, ["torque", "thrust", "advance_rate"]] = 0


def tall(table=LOG):
    rows = table.melt("time", var_name="Tag", value_name="Value")
    return rows.sort_values("time", kind="stable", ignore_index=True)


def adds_up(result):
    counts = result.attrs["counts"]
    gone = sum(n for what, n in counts.items() if what.startswith(("dropped", "merged")))
    return counts["rows read"] - gone == len(result)


@forms
def test_a_row_for_each_tag_and_time(form, put):
    path = put(tall(LOG.assign(grout=3.5, foam=9.0)).sample(frac=1, random_state=0), form)
    log, rings = read_log(path, extra=["grout"]), read_rings(path)
    is_log(log, LOG.assign(grout=3.5))
    is_rings(rings, LOG.groupby("ring").mean())
    assert "column foam" in log.attrs["unused"] and adds_up(log) and adds_up(rings)


def test_tags_with_their_own_names_units_quality_and_files(put, tmp_path):
    rows = tall(LOG.assign(torque=LOG["torque"] / 1000, mode="RUN"))
    rows["Unit"] = rows["Tag"].map({"torque": "MN·m", "thrust": "kN"})
    rows["Quality"] = np.where(rows.index == 2, "Bad", "Good")  # the first thrust
    for tag, own in rows.replace({"Tag": {"torque": "CH.T01"}}).groupby("Tag"):
        put(own, f"{tag}.csv")
    with pytest.raises(ValueError, match=r"torque.*'CH\.T01'"):
        read_log(tmp_path)
    wanted = LOG.assign(thrust=LOG["thrust"].mask(LOG.index == 0))
    is_log(read_log(tmp_path, {"torque": "CH.T01"}), wanted)


@pytest.mark.parametrize("stagger", [0, 300])
def test_channels_on_rows_of_their_own(stagger, put):
    late = {name: pd.Timedelta(milliseconds=stagger * k) for k, name in enumerate(SENSORS)}
    parts = [LOG[["time", name]].assign(time=LOG["time"] + late[name]) for name in SENSORS]
    counter = LOG[["time", "ring"]].drop_duplicates("ring")
    result = read_log(put(pd.concat([*parts, counter]).sort_values("time", kind="stable")))
    is_log(result)
    assert adds_up(result)


def test_a_file_for_each_channel(put, tmp_path):
    for name in SENSORS[1:]:
        put(LOG[["time", name]], f"{name}.csv")
    with pytest.raises(ValueError, match="No column is the cutterhead's torque"):
        read_log(tmp_path)
    put(LOG[["time", "torque"]])
    is_log(read_log(tmp_path), LOG.drop(columns="ring"))


def test_tags_under_unknown_headers():
    rows = tall().set_axis(["time", "Path", "Num"], axis=1)
    rows.loc[:200, "Path"] = rows["Path"].str.upper()
    is_log(read_log(rows, {"tag": "Path", "value": "Num"}))


def test_a_tag_that_was_renamed(put, tmp_path):
    put(tall(LOG[:100].rename(columns={"torque": "T01"})))
    put(tall(LOG[100:].rename(columns={"torque": "CH.T", "rpm": "RPM"})), "b.csv")
    is_log(read_log(tmp_path, {"torque": ["T01", "CH.T"]}))


def test_a_faster_tag_gives_the_values_that_it_had():
    between = LOG[["time"]].assign(time=LOG["time"] + pd.Timedelta("1s"), thrust=65535)
    is_log(read_log(pd.concat([tall(), tall(between)])))


@forms
def test_tags_that_change_together_and_one_of_bad_quality(form, put):
    clean = LOG.assign(torque=3000.0 + LOG.index // 7)
    rows = tall(clean.where(clean != clean.shift())).dropna().assign(Quality="Good")
    rows.loc[(rows["Tag"] == "thrust") & (rows["time"] == LOG["time"][9]), "Quality"] = "Bad"
    wanted = clean.assign(thrust=clean["thrust"].mask(clean.index == 9))
    is_log(read_log(put(rows, form), changes_only=True), wanted)


def test_a_tag_whose_unit_changes_is_refused():
    rows = tall(LOG[["time", "torque"]])
    with pytest.raises(ValueError, match="unit of 'torque' changes"):
        read_log(rows.assign(Unit=np.where(rows.index < 200, "kN·m", "t·m")))


def test_a_slower_tag_is_not_filled_in_and_two_machines_tags_are_not_averaged():
    slow = LOG.assign(thrust=LOG["thrust"].where(LOG.index % 6 == 0))
    is_log(read_log(tall(slow).dropna()), slow)
    twin = LOG.assign(ring=LOG["ring"] + 400, torque=2 * LOG["torque"])
    with pytest.raises(ValueError, match="two machines"):
        read_log(tall(pd.concat([LOG, twin])))


@pytest.mark.parametrize("lacks", [[], ["ring"], ["ring", "rpm"]], ids=str)
def test_only_changes_are_written(lacks, put):
    clean = STOPS.drop(columns=lacks)
    changes = clean.where(clean != clean.shift())
    is_log(follow(read_log, put(changes), "only when it changes"), clean)
    assert len(read_log(put(changes), changes_only=False)) == changes["torque"].count()
    if not lacks:
        wanted = clean.query("torque > 0").groupby("ring").mean()
        is_rings(follow(read_rings, put(changes), "changes"), wanted)
        written = changes.dropna(subset=SENSORS, how="all").index
        is_log(follow(read_log, tall(changes).dropna(), "changes"), clean.loc[written])


def test_an_unread_cell_is_not_an_unchanged_one(put):
    table = LOG.astype({"thrust": object})
    table.loc[10:12, "thrust"] = ["Bad", None, None]
    wanted = LOG.assign(thrust=LOG["thrust"].mask(LOG.index.isin([10, 11, 12])))
    is_log(read_log(put(table), changes_only=True), wanted)


def test_a_folder_whose_header_changed(put, tmp_path):
    put(LOG[:100].rename(columns={"torque": "Load A"}))
    put(LOG[100:].eval("torque = torque / 1000").rename(columns={"torque": "M (MNm)"}), "b.csv")
    with pytest.raises(ValueError, match="give a list"):
        read_log(tmp_path, {"torque": "Load A"})
    result = read_log(tmp_path, {"torque": ["Load A", "M (MNm)"]})
    is_log(result)
    assert result.attrs["headers"]["torque"] == "Load A or M (MNm)"


def test_chainage_pressures_and_extra_channels(put):
    chainage = (900 - LOG.index / 300).round(3)
    others = {"Chainage": [f"K0+{x:.3f}" for x in chainage], "土舱土压（上）(bar)": 2.0}  # noqa: RUF001
    path = put(LOG.assign(**others, **{"LEP (kPa)": 260.0, "CH4 (%)": -0.1 * LOG["ring"]}))
    wanted = LOG.assign(chainage=chainage, upper_pressure=0.2, lower_pressure=0.26)
    is_log(read_log(path, extra=["CH4 (%)"]), wanted.assign(**{"CH4 (%)": -0.1 * LOG["ring"]}))
    rings = read_rings(path, extra="CH4 (%)")
    assert rings["CH4 (%)"].tolist() == pytest.approx([-0.1, -0.2, -0.3])
    assert rings.attrs["headers"]["CH4 (%)"] == "CH4 (%)"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("Gout", "No column is 'Gout'"), ("Crew", "not numbers"), ("rpm", "our own")],
)
def test_a_bad_extra_names_its_cause(extra, cause):
    with pytest.raises(ValueError, match=cause):
        read_log(LOG.assign(Grout=3.0, Crew="blue"), extra=[extra])


@pytest.mark.parametrize(
    "others",
    [
        {"Upper pressure": 2.4},
        {"Upper pressure (atü)": 2.4},
        {"Upper pressure": 0.2, "UEP": 0.3},
        {"Upper pressure": np.where(LOG.index < 200, 0.2, 200)},
        {"Station": "north shaft"},
        {"Chainage": 12.3 + LOG.index / 3e5},
        {"Chainage": np.where(LOG.index < 200, 7000, 7.001)},
        {"Chainage (rods)": 100.0},
    ],
    ids=lambda others: " ".join(others),
)
def test_a_doubtful_chainage_or_pressure_is_left_out_with_its_option(others, put):
    result = read_log(put(LOG.assign(**others)))
    is_log(result)
    assert set(result) == set(result.attrs["headers"]) - {"time"} == {*SENSORS, "ring"}
    assert all("s={'" in result.attrs["unused"][f"column {header}"] for header in others)


@pytest.mark.parametrize(
    ("ring", "fault", "wanted"),
    [
        (-1, "was not set", None),
        (5, "was not set", None),
        (np.repeat([7, 8, 9, 1, 2, 3], 100), "started again", [7, 8, 9, 1, 2, 3]),
        (np.repeat([1, 2, 3, 1, 2, 3], 100), "started again", [1, 2, 3, 1, 2, 3]),
        (np.repeat([57, 58, 59, 58, 59, 60], 100), "was set back", [57, 58, 59, 58, 59, 60]),
        ((STOPS["ring"] + 40) * (STOPS.index % 37 != 20), "flickered", [41, 42, 43, 44, 45, 46]),
        (STOPS["ring"].mask(STOPS.index % 37 == 20, 88), "flickered", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_a_counters_faults_are_told_and_no_ring_is_invented_or_lost(ring, fault, wanted):
    log = read_log(table := STOPS.assign(ring=ring))
    is_log(log, STOPS.drop(columns="ring"))
    assert f"ring counter {fault}" in log.attrs["counts"]
    if wanted is None:
        assert "ring" not in log and "ring" not in log.attrs["headers"]
        return
    numbers = log["ring"].dropna()
    assert numbers[numbers.diff() != 0].tolist() == wanted
    rings = read_rings(table)
    is_rings(rings, STOPS.query("torque > 0").groupby("ring").mean())
    assert rings["ring"].tolist() == wanted


def test_labels_do_not_go_to_rings_that_share_a_number():
    labels = pd.DataFrame({"from ring": [1], "to ring": [99], "ground": "marl"})
    rings = read_rings(STOPS.assign(ring=np.repeat([7, 8, 9, 9, 8, 10], 100)), labels=labels)
    assert rings["ground"].notna().tolist() == [True, False, True, False, True]


@pytest.mark.filterwarnings("ignore:The classifier is uncalibrated")
def test_rings_numbered_downwards():
    down = RINGS.assign(ring=900 - RINGS["ring"], ground=np.repeat(["clay", "rock"], 30))
    swapped = down.assign(time=down["time"].take([1, 0, *range(2, 60)]).array)
    for table in (down, down[::-1], swapped, down.assign(time=down["time"].dt.date)):
        is_rings(rings := read_rings(table))
        assert len(tbmlib.GroundClassifier(2).fit(rings, rings["ground"]).predict(rings)) == 60
    is_rings(follow(read_rings, down.drop(columns="time"), "numbers fall"))
    is_rings(follow(read_rings, RINGS.drop(columns="time")[::-1], "numbers fall", 1))


def test_a_standstills_offsets_are_in_no_ring_and_a_stall_is_no_standstill():
    table = STOPS.copy()
    table.loc[table["torque"] == 0, SENSORS] = [6, -20, 0.01, 0.1]
    is_log(read_log(table), table)
    table.loc[400:469, "advance_rate"] = 0
    rings, boring = read_rings(table), table.query("torque > 6").groupby("ring").mean()
    np.testing.assert_allclose(rings["AR"], boring["advance_rate"])
    assert rings["FPI"].isna().tolist() == (boring.index == 5).tolist()
    assert rings.attrs["counts"]["dropped: standstill"] == 6 * 30


def test_a_ring_that_was_bored_with_a_dead_rpm_sensor_is_kept():
    rings = read_rings(RINGS.assign(rpm=RINGS["rpm"].mask(RINGS.index >= 50, 0)))
    assert (len(rings), rings["CRS"].count()) == (60, 50)


def test_a_log_of_torque_alone_may_have_offsets_but_not_a_change_of_unit():
    table = STOPS[["time", "torque"]]
    offsets = table.assign(torque=table["torque"].mask(table["torque"] == 0, 3 + table.index % 2))
    is_log(read_log(offsets), offsets)
    with pytest.raises(ValueError, match="unit changes"):
        read_log(table.assign(torque=table["torque"] / np.where(table.index < 400, 1, 1000)))


@pytest.mark.parametrize("word", ["", "Daily total", "StdDev"])
def test_each_days_totals_are_no_unread_times(word, put):
    days = [export(50, "5s", 100, f"2023-05-{day} 14:00") for day in range(17, 23)]
    text = "".join(f"{csv(day)}{word},,3200,18000,2,42\n" for day in days)
    is_log(read_log(put(text)), pd.concat(days))


@pytest.mark.parametrize("keys", [["ring"], ["time"], []], ids=str)
def test_a_class_may_be_called_what_a_total_is(keys, put):
    table = RINGS[[*keys, *SENSORS]].assign(
        ground=["Good", "Average", "Max"] * 19 + ["Average"] * 3
    )
    assert read_rings(put(table))["ground"].tolist() == table["ground"].tolist()
    if keys == ["time"]:
        is_rings(read_rings(put(table.assign(time=table["time"].mask(table.index == 31)))))
    total = table[SENSORS].mean().round(2).to_frame().T.assign(ground="Average")
    is_rings(read_rings(put(pd.concat([table, total]))))


def test_a_parquet_files_index_and_partitions_are_columns(tmp_path):
    for name, start in {"north%20bore": 501, "south": 1}.items():
        (folder := tmp_path / f"drive={name}").mkdir()
        BARE.set_axis(pd.RangeIndex(start, start + 60, name="Ring")).to_parquet(
            folder / "0.parquet"
        )
    rings = read_rings(tmp_path)
    assert rings.groupby("drive")["ring"].min().to_dict() == {"north bore": 501, "south": 1}
    LOG.to_parquet(tmp_path / "log", partition_cols=["ring"])
    is_log(read_log(tmp_path / "log"))


def in_tonnes(table=RINGS):
    return table.assign(thrust=table["thrust"] / 9.80665)


def has_thrust(rings):
    return np.allclose(rings["FPI"] * rings["PR"], RINGS["thrust"])


@forms
@pytest.mark.parametrize(("header", "place"), [("Unit", 4), ("单位", 4), ("Thrust unit", 6)])
def test_a_unit_in_a_column_of_its_own(header, place, form, put):
    table = pd.concat([in_tonnes()[:30], RINGS[30:]])
    table.insert(place, header, ["t"] * 30 + ["kN"] * 30)
    assert has_thrust(read_rings(put(table, form)))
    with pytest.raises(ValueError, match=r"unit beside.*units="):
        read_rings(put(table.replace("kN", "stone"), form))


def test_a_unit_that_is_stated_for_no_column_in_particular_is_asked_about(put):
    assert has_thrust(follow(read_rings, in_tonnes().assign(Note="", Unit="t"), "unit 't'"))
    assert has_thrust(follow(read_rings, put("All forces in t\n" + csv(in_tonnes())), "unit 't'"))
    assert has_thrust(read_rings(put("Forces in kN\n" + csv(RINGS.assign(Unit="Marl")))))


@pytest.mark.parametrize("above", [False, True])
def test_a_row_of_units_that_holds_a_1(above, put):
    header, body = csv(in_tonnes()).split("\n", 1)
    rows = [header, ",1,kN·m,t,1/min,mm/min"][:: -1 if above else 1]
    assert has_thrust(read_rings(put("\n".join([*rows, body]))))


@pytest.mark.parametrize("header", ["Torque daNm", "Torque_kNn", "Torque (ft.lbs)"])
def test_the_error_says_when_the_unit_is_what_is_unknown(header):
    for columns in ({}, {"torque": header}):
        with pytest.raises(ValueError, match="is not a unit of torque"):
            read_log(LOG.rename(columns={"torque": header}), columns)


@pytest.mark.parametrize(
    ("header", "size"),
    [("土舱土压（右下）", 1), ("土舱土压(bar)（右下）", 0.1), ("Pressure (lower left) [bar]", 0.1)],  # noqa: RUF001
)
def test_a_position_in_brackets_is_no_unit(header, size):
    rings = read_rings(RINGS.assign(**{header: 0.25 / size}), {"lower_pressure": header})
    assert rings["LEP"].tolist() == pytest.approx([0.25] * 60)


def test_a_radius_in_metres_is_not_one_in_rings():
    rings = RINGS.assign(chainage=1.5 * RINGS["ring"])
    for place, radius in (("Ring", "Radius (m)"), ("Chainage", "Radius (rings)")):
        with pytest.raises(ValueError, match="radius is in"):
            read_rings(rings, labels=pd.DataFrame({place: [30], radius: 6, "Ground": "marl"}))
    labels = pd.DataFrame({"Ring": [30], "Radius (rings)": 6, "Ground": "marl"})
    assert read_rings(rings, labels=labels)["ground"].count() == 13


@pytest.mark.parametrize(("ours", "theirs"), [(" (ft)", ""), ("", " (ft)")])
def test_feet_on_one_side_only_are_asked_about(ours, theirs):
    rings = RINGS.assign(**{f"Station{ours}": 5.0 * RINGS["ring"]})
    labels = pd.DataFrame({f"Station{theirs}": ["1+00.00"], "Ground": "marl"})
    found = follow(read_rings, rings, "in feet", labels=labels, radius=4)
    assert found["ring"][found["ground"].notna()].tolist() == [18, 19, 20, 21, 22]


def test_unnumbered_rings_are_labelled_by_row():
    labels = pd.DataFrame({"from row": [1, 11], "to row": [10, 12], "ground": ["a", "b"]})
    assert "".join(read_rings(BARE, labels=labels)["ground"].dropna()) == "a" * 10 + "bb"
    labels.columns = ["first_ring", "last_ring", "ground"]
    assert read_rings(BARE, labels=labels, label_rows=True)["ground"].count() == 12
    for numbers, by_row in ((labels, False), (labels.assign(last_ring=[10, 700]), True)):
        with pytest.raises(ValueError, match="go by ring, which the rings lack"):
            read_rings(BARE, labels=numbers, label_rows=by_row)


def test_headers_are_only_those_that_reached_the_result():
    table = RINGS.drop(columns="advance_rate").assign(date=RINGS["time"].dt.date)
    account = read_rings(table).attrs
    assert set(account["headers"]) == {"time", "ring", "rpm"}
    assert "diameter=" in account["unused"]["column thrust"]
    assert set(read_rings(table, diameter=6).attrs["headers"]) == {"time", "ring", *SENSORS[:3]}


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp932", ["シルト", "砂礫"]),
        ("cp949", ["풍화토", "연암"]),
        ("big5hkscs", ["頁岩", "卵礫石"]),
        ("cp1250", ["břidlice", "písek"]),
        ("cp1254", ["kireçtaşı", "çakıl"]),  # noqa: RUF001
    ],
)
def test_labels_in_other_encodings(encoding, labels, put):
    path = put(RINGS.assign(ground=labels * 30), encoding=encoding)
    assert read_rings(path)["ground"].tolist() == labels * 30


def test_a_missing_file_and_a_diameter_with_a_comma_get_a_sentence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError) as error:
        read_log("drive.csv")
    assert str(tmp_path / "drive.csv") in str(error.value)
    with pytest.raises(ValueError, match=r"diameter is '6,3'"):
        read_rings(RINGS, diameter="6,3")
