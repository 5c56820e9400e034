"""The part of a report on rings that rests on the labels, and on the classifier."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from tbmlib.cache.jobs import cached, run_jobs
from tbmlib.data.classes import class_key
from tbmlib.ground.classifier.inputs import MIN_TO_LEARN
from tbmlib.ground.classifier.model import GroundClassifier
from tbmlib.leaderboard.asking import LastLabel
from tbmlib.leaderboard.scores import scores
from tbmlib.leaderboard.tasks import FEWEST, GroundTask
from tbmlib.reports import sections, words, zones
from tbmlib.reports.drive import Drive
from tbmlib.reports.page import Block

MODEL, COPYING, THRESHOLDS = "the model", "copying the last logged ring", "simple sensor thresholds"
SURE = {
    "confident": "and is confident",
    "ambiguous": "but is not sure",
    "unfamiliar": "but has seen nothing like it",
}
WANTING = (
    "A saved model, or labels of two kinds of ground from boreholes or a geologist's log, would "
    "add the ground ring by ring."
)


def labelled(whole: pd.DataFrame, drive: Drive) -> pd.DataFrame:
    """The drive's rings with the columns that were read, and with `ground` even if it is blank."""
    rings = drive.rings[list(whole)]
    return rings.assign(ground=pd.Series(rings.get("ground"), rings.index).astype("category"))


def fitted(rings: pd.DataFrame, n_trees: int, source: str) -> GroundClassifier:
    """From the cache, if these rings have been reported on before."""
    classifier = cached(partial(_fit, rings, n_trees))
    classifier.training_["source"] = source
    return classifier


def _fit(rings: pd.DataFrame, n_trees: int) -> GroundClassifier:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The class(ifier)? ")  # the page says these
        return GroundClassifier(n_trees).fit(rings.drop(columns="ground"), rings["ground"])


def walk_forward(rings: pd.DataFrame, n_trees: int, delay: int) -> pd.DataFrame:
    """`assess` for the labelled rings, each by a model that learned only from earlier ones."""
    task = GroundTask("own", rings, delay=delay)
    try:
        folds = task.folds
    except ValueError:  # too few labels
        return pd.DataFrame()
    jobs = [
        partial(_one_stretch, rings[: scored[-1] + 1], shown, scored, n_trees, delay)
        for shown, scored in folds
    ]
    return pd.concat(run_jobs(jobs, "Walking forward"))


def _one_stretch(
    rings: pd.DataFrame, shown: np.ndarray, scored: np.ndarray, n_trees: int, delay: int
) -> pd.DataFrame:
    past = rings[: len(shown)]
    past = past.assign(ground=past["ground"].where(shown))
    try:
        classifier = _fit(past, n_trees)
    except ValueError:  # one class so far, say
        return pd.DataFrame()
    features = rings[list(classifier.feature_names_in_)]
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    tree.fit(features[: len(shown)][shown], past["ground"].cat.codes[shown])
    called = rings["ground"].cat.categories[tree.predict(features.iloc[scored])]
    result = classifier.assess(rings, draws=10, known=rings["ground"], delay=delay).iloc[scored]
    return result.assign(**{THRESHOLDS: called})


def _keys(labels: Any) -> pd.Series:
    return pd.Series(labels).astype(object).map(class_key, "ignore")


def _stretches(rows: pd.DataFrame, *by: str) -> pd.Series:
    """Numbers that change at a gap in the rows, at a new drive, and with each of `by`."""
    same = rows[["drive", *by]].assign(gap=rows.index - np.arange(len(rows)))
    return same.ne(same.shift()).any(axis=1).cumsum()


@dataclass(frozen=True)
class Ground:
    drive: Drive
    rings: pd.DataFrame  # as they were read, up to the end of the period, with `ground`
    classifier: GroundClassifier
    checked: pd.DataFrame  # `assess` for those labelled rings that the model had not learned from
    delay: int

    @cached_property
    def classes(self) -> list[Any]:
        """In the order of their colours."""
        both = [*self.classifier.classes_.tolist(), *self.rings["ground"].cat.categories]
        return sorted({class_key(label): label for label in reversed(both)}.values(), key=str)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each ring. An unlogged one is answered with all the labels before it."""
        result = self.classifier.assess(self.rings, known=self.rings["ground"])
        if len(self.checked):
            result = pd.concat([result.drop(self.checked.index), self.checked[result.columns]])
        table = self.drive.rings.drop(columns="ground", errors="ignore").join(result)
        spelling = {class_key(label): label for label in self.classes}
        for name, labels in (("ground", table["ground"]), ("known_ground", self.rings["ground"])):
            table[name] = pd.Series([spelling.get(k) for k in _keys(labels)], dtype=object)
        table["held_out"] = table.index.isin(self.checked.index) | table["known_ground"].isna()
        new_drive = table["drive"] != table["drive"].shift()
        doubted = table["regime"] != "confident"
        return table.assign(stretch=zones.stretch_numbers(doubted, new_drive))

    def results(self) -> pd.DataFrame:
        names = ["known_ground", "ground", "probability", "plausible", "flip_rate", "regime"]
        table = self.table[[*names, "stretch", "held_out"]]
        return table.assign(plausible=[" | ".join(sorted(map(str, p))) for p in table["plausible"]])

    def intervals(self) -> pd.DataFrame:
        """The period's ground: the log's word where there is one, and elsewhere the model's."""
        rows = self.table.query("in_period")
        logged = rows["known_ground"].notna()
        rows = rows.assign(ground=rows["known_ground"].where(logged, rows["ground"]), logged=logged)
        rows["in_doubt"] = ~logged & (rows["regime"] != "confident")
        stretch = _stretches(rows, "ground")
        counts = rows.groupby(stretch).agg({"ground": "first", "logged": "sum", "in_doubt": "sum"})
        return zones.ends(rows, stretch).join(counts)

    @cached_property
    def doubts(self) -> pd.DataFrame:
        """The period's unlogged stretches that the model is not sure of, and why."""
        rows = self.table.query("in_period and known_ground.isna() and regime != 'confident'")
        stretch = _stretches(rows, "ground")
        table = zones.ends(rows, stretch).assign(ground="", reason="", similar="")
        if rows.empty:
            return table
        least_sure = rows["probability"].groupby(stretch).idxmin()
        told = self.classifier.explain(self.rings, least_sure.tolist(), known=self.rings["ground"])
        strange = (rows["regime"] == "unfamiliar").groupby(stretch).mean() > 0.5
        warning = "Unlike the rings that it learned from: new ground, or a faulty sensor. "
        table["ground"] = rows["ground"].groupby(stretch).first()
        table["reason"] = [
            f"{warning * bool(odd)}Ring {ring:.10g}: {why[0].lower()}{why[1:]}"
            for odd, ring, why in zip(
                strange, rows["ring"][least_sure], told["reason"], strict=True
            )
        ]
        return table.assign(similar=told["similar"].to_numpy())

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        rows = self.table.query("in_period and held_out").dropna(subset="known_ground")
        rows = rows[rows["ground"] != rows["known_ground"]]
        stretch = _stretches(rows, "ground", "known_ground")
        calls = rows.groupby(stretch)[["known_ground", "ground"]].first()
        return zones.ends(rows, stretch).join(calls)

    @cached_property
    def _scored(self) -> pd.DataFrame:
        """The period's checked rings or, if they are too few, all so far."""
        rows = self.table.loc[self.checked.index]
        return rows[rows["in_period"]] if rows["in_period"].sum() >= FEWEST else rows

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """Of the model and the simple rules, each with its paired difference from the model's."""
        rows, labels = self._scored, self.rings["ground"].astype(object)
        if len(rows) < FEWEST:
            return pd.DataFrame()
        copier = LastLabel().fit(self.rings, labels.dropna()[:1])
        calls = {
            MODEL: rows["ground"],
            COPYING: copier.predict(self.rings, labels, self.delay)[rows.index],
        }
        if THRESHOLDS in self.checked:
            calls[THRESHOLDS] = self.checked[THRESHOLDS][rows.index]
        code = pd.Index(_keys(self.classes)).get_indexer
        shared = pd.DataFrame({"row": rows.index, "truth": code(_keys(rows["known_ground"]))})
        shared = shared.assign(task="", kind="ground", block=40, brier=np.nan)
        answers = [shared.assign(model=n, predicted=code(_keys(c))) for n, c in calls.items()]
        table = scores(pd.concat(answers), against=MODEL)
        return table[table["metric"] == "accuracy"].set_index("model")

    @property
    def now(self) -> str:
        sentences = []
        for name, rows in list(self.table.groupby("drive", sort=False))[-3:]:
            last = rows.iloc[-1]
            ring = f"Ring {last['ring']:.10g}{words.of_drive(name)}"
            if pd.notna(last["known_ground"]):
                sentences.append(f"{ring} is logged as {words.ground(last['known_ground'])}.")
            else:
                call = f"{words.ground(last['ground'])}, {SURE[last['regime']]}"
                sentences.append(f"{ring} is not logged. The ground model calls it {call}.")
        return " ".join(sentences)

    @property
    def attention(self) -> str:
        parts = []
        if doubted := self.doubts["length"].sum():
            parts.append(f"is unsure of {words.count(doubted, 'unlogged ring')}")
        if disputed := self.disagreements["length"].sum():
            parts.append(f"disagrees with the logged ground on {words.count(disputed, 'ring')}")
        return f"The ground model {words.joined(parts)}." if parts else ""

    @property
    def trust(self) -> str:
        table, rows = self.accuracy, self._scored
        if table.empty:
            text = "There are too few logged rings to test the model."
        else:
            rule = table.drop(MODEL)["value"].idxmax()
            best = table.loc[rule]
            verdict = "beats" if best["difference_high"] < 0 else "is not clearly better than"
            if best["difference"] > 0:
                sure = best["difference_low"] > 0
                verdict = "loses to" if sure else "loses, perhaps by chance, to"
            text = (
                f"The ground model was right on {words.share(table['value'][MODEL])} of the "
                f"{len(rows):,} logged rings tested{'' if rows['in_period'].all() else ' so far'}. "
                f"It {verdict} {rule} ({words.share(best['value'])})."
            )
        period = self.table.query("in_period and held_out")
        unlogged = period[period["known_ground"].isna()]
        for name, some in {"rings": period, "unlogged rings": unlogged}.items():
            if (strange := (some["regime"] == "unfamiliar").mean()) > 0.5:
                text += f" Most {name} ({words.share(strange)}) are unlike those that it learned"
                return f"{text} from, so do not rely on it."
        return text

    def for_the_first_screen(self, provenance: str = "") -> dict[str, Any]:
        table = self.table
        called = table["ground"].where(table["held_out"])
        strips = pd.DataFrame({"logged": table["known_ground"], "model": called})
        shown = strips[table["in_period"]] if table["in_period"].any() else strips
        return {
            "ground": self.now,
            "attention": self.attention,
            "trust": f"{provenance} {self.trust}",
            "strips": strips.loc[:, shown.notna().any()],
            "classes": self.classes,
        }

    def section(self, provenance: str = "") -> list[Block]:
        if not self.table["in_period"].any():
            return [provenance, "No ring was finished in the period."]
        intervals = self.intervals()
        source = np.select(
            [intervals["logged"] == intervals["length"], intervals["logged"] == 0],
            ["log", "model"],
            "both",
        )
        in_doubt = intervals["in_doubt"].astype(object).where(intervals["in_doubt"] > 0)
        return [
            provenance,
            *self._listed(
                "Where a ring has no logged ground, a model calls it from the sensors and from the "
                "ground logged before it.",
                intervals.assign(source=source, in_doubt=in_doubt),
                {"Ground": "ground", "From": "source", "Rings in doubt": "in_doubt"},
                "ground.csv",
            ),
            *self._listed(
                "Stretches in doubt, each explained at its least certain ring.",
                self.doubts,
                {"Likeliest": "ground", "Why": "reason"},
                "doubts.csv",
            ),
            *self._listed(
                "Where the model and the log disagree. Either may be wrong.",
                self.disagreements,
                {"Log": "known_ground", "Model": "ground"},
                "rings.csv",
            ),
            self._tested(),
        ]

    def _listed(
        self, text: str, stretches: pd.DataFrame, columns: dict[str, str], file: str
    ) -> list[Block]:
        if stretches.empty:
            return []
        shown, note = sections.largest(stretches, stretches["length"], file)
        cells = {title: shown[column] for title, column in columns.items()}
        return [text + note, sections.listing(self.drive, shown, cells)]

    def _tested(self) -> str:
        text = self.trust
        if not self.accuracy.empty:
            text += f" Each ring was called with the log {words.count(self.delay, 'ring')} behind."
        if not self.classifier.calibrated_:
            text += " The model had too few labels to learn when it is right, so it is never sure."
        counts: Any = self.classifier.training_["labels"]
        if rare := [label for label, rings in counts.items() if rings < MIN_TO_LEARN]:
            text += f" Too rare to learn, with under {MIN_TO_LEARN} rings: {words.joined(rare)}."
        return text
