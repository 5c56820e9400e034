"""Where a sheet's header is, and which of its columns is which."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

from tbmlib.data.exports import names
from tbmlib.data.exports.account import Account, Options
from tbmlib.data.exports.names import COLUMNS, Meaning, is_known_unit, is_unit, kind_of, meaning
from tbmlib.data.mechanics import SENSORS

HEAD_ROWS = 60  # the header must be among these
BLANKS = {"", "-", "--", "—", "/", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL"}
BLANKS |= {"null", "None"}
TAGGED = ("tag", "value", "unit", "quality")  # the columns of a historian's rows
Row = tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """What a reader wants of a sheet."""

    values: Sequence[str]  # a sheet with none of these is not for this job
    places: Sequence[str]
    needs: Sequence[Sequence[str]]  # one of each
    watched: Sequence[str] = ()  # never left out in silence, if nearly recognised
    spare: Callable[[Collection[str]], Collection[str]] = lambda found: ()  # made from the others
    optional: Sequence[str] = ()  # left out where they are in doubt, and never a cause to refuse


class Head(NamedTuple):
    merit: tuple[int, int]  # how many columns it names for the job, and how many in all
    rows: tuple[Row, ...]  # the names, with any rows of groups and of units
    above: Sequence[Row]
    end: int  # the number of the first row under it
    under: Sequence[Row]  # a few of those


class Heading(NamedTuple):
    text: str
    meaning: Meaning
    spellings: Row  # its cells, and what they make together


class Plan(NamedTuple):
    """How to read the sheets that have one header."""

    header: tuple[Row, ...]
    headings: Sequence[Heading]
    positions: Mapping[str, int]
    sizes: Mapping[str, float]  # of the sheet's units, in ours
    account: Account

    def heading(self, name: str) -> Heading:
        return self.headings[self.positions[name]]


def is_datum(cell: str) -> bool:
    """Whether a cell looks like a number, a place or a time."""
    if cell[-1:].isdigit():
        return not (cell[0].isalpha() and is_unit(cell))
    return bool(re.search(r"\d[:日环时]", cell))


class Headers:
    """Reads headers for one job. Many files share a header, so each is worked out once."""

    def __init__(self, job: Job, options: Options) -> None:
        self.job, self.options = job, options
        self.wanted = (*job.places, *job.values, *job.optional, *TAGGED)
        for name in {*options.columns, *options.units} - set(self.wanted):
            raise ValueError(f"{name!r} is not one of our names: {', '.join(self.wanted)}.")
        self.given = {
            name: [str(text) for text in (texts if isinstance(texts, list | tuple) else [texts])]
            for name, texts in {**options.columns, **options.extras}.items()
            if texts is not None
        }
        self.plain_so_far = True  # whether every file has had plain numbers and even rows
        self.match, self.plan = cache(self._match), cache(self._plan)

    def find(self, rows: Iterable[Sequence[str]]) -> Head:
        """The best row of names above the readings, and the rows of text that adjoin it."""
        seen: list[Row] = []
        best, at, suits, stream = (0, 0), 0, False, (tuple(map(str.strip, row)) for row in rows)
        for row in islice(stream, HEAD_ROWS):
            seen.append(row)
            filled = len(row) - row.count("")
            if suits and 2 * filled >= best[1] and mostly_data(row):
                break
            if (merit := (len(self.match((row,))[1]), filled)) > best:
                best, at, suits = merit, len(seen) - 1, self.suit((row,))
        seen += islice(stream, 2)
        if not best[1]:
            return Head(best, (), (), 0, ())
        found = self.match((seen[at],))[1]
        telling = [i for name in found if kind_of(name) != "text" for i in found[name]]
        telling, end = telling or list(range(len(seen[at]))), at + 1
        for i, row in enumerate(seen[end : end + 5], end):
            cells = [row[k] for k in telling if k < len(row)]
            # A row of units may hold a 1, for a count, or a factor.
            if (any(map(is_datum, cells)) or mostly_data(row)) and (
                not any(map(is_known_unit, cells)) or sum(map(is_datum, cells)) > len(cells) / 2
            ):
                break
            if any(cell not in BLANKS and cell[0] != "#" for cell in row):
                end = i + 1
        above = [row for row in seen[:at] if any(row)]
        groups = list(takewhile(_is_group_or_units, above[:-3:-1]))[::-1]
        block = (*groups, *filter(any, seen[at:end]))
        return Head(best, block, above, end, list(filter(any, seen[end : end + 5])))

    def suit(self, rows: tuple[Row, ...]) -> bool:
        """Whether a header has all that the job needs, and says where each row belongs."""
        found = self.match(rows)[1].keys()
        return "tag" in found or all(
            found & set(any_of) for any_of in (*self.job.needs, self.job.places)
        )

    def _match(self, rows: tuple[Row, ...]) -> tuple[list[Heading], dict[str, list[int]]]:
        """Each column's heading, and the positions that could be each wanted column."""
        headings = _headings(rows)
        found: dict[str, list[int]] = {}
        for name, texts in self.given.items():
            for same in (str.strip, _fold):  # a header is matched loosely only if need be
                asked = set(map(same, texts))
                found[name] = found.get(name) or [
                    i for i, h in enumerate(headings) if asked.intersection(map(same, h.spellings))
                ]
        taken = {i for name in found if name in COLUMNS for i in found[name]}
        for i, heading in sorted(enumerate(headings), key=lambda item: item[1].meaning.rank):
            name, _, rank = heading.meaning
            if name in self.wanted and name not in self.options.columns and i not in taken:
                rivals = found.setdefault(name, [])
                rivals += [i] * (not rivals or headings[rivals[0]].meaning.rank == rank)
        found = {name: positions for name, positions in found.items() if positions}
        tagged = found.keys() >= {"tag", "value"} and found.keys() & {"time", "date", "ring"}
        if not tagged or found.keys() & set(self.job.values):
            found = {name: found[name] for name in found if name not in TAGGED}
        return headings, found

    def _plan(self, rows: tuple[Row, ...], whole: bool = True) -> Plan:
        """A header that is not `whole` may leave some of the columns to other sheets."""
        (headings, found), account = self.match(rows), Account()
        if whole and "tag" not in found:
            self._insist(headings, found, account)
        spare, positions, sizes = self.job.spare(found), {}, {}
        for name in (name for name in found if name not in spare):
            try:
                sizes[name] = self._size(name, [headings[i] for i in found[name]])
                positions[name] = found[name][0]
            except ValueError as doubt:
                if name not in self.job.optional:
                    raise
                for i in found[name]:
                    account.leave_out(f"column {headings[i].text}", str(doubt))
        units = {} if "tag" in found else _unit_columns(headings, positions)
        for i, heading in enumerate(headings):
            if i not in positions.values():
                why = self._why_not(heading, positions, spare)
                why = "read only for units" if i in units.values() else why
                account.unused.setdefault(f"column {heading.text or f'number {i + 1}'}", why)
        return Plan(rows, headings, positions | units, sizes, account)

    def _insist(self, headings: list[Heading], found: dict[str, list], account: Account) -> None:
        taken = {i for positions in found.values() for i in positions}
        free = [h.text for i, h in enumerate(headings) if i not in taken and h.text]
        unknown = [h.text for h in headings if h.text in free and not h.meaning.name]
        for name, asked in self.given.items():
            elsewhere = name not in COLUMNS or (name, asked) == ("drive", ["file"])
            if name not in found and not elsewhere and not (name in TAGGED and len(found) > 2):
                texts = [h.text for h in headings if h.meaning.name in ("", name) and h.text]
                close = [text for each in asked for text in get_close_matches(each, texts, 1, 0.75)]
                error = self.ask(name, f"No column is {str(asked)[1:-1]}.", close, texts)
                raise ValueError(f"{error} If the files' headers differ, give a list of them.")
        for needed in self.job.needs:
            if not any(name in found for name in needed):
                near = [text for text in unknown if names.likeness(needed[0], text) == 2]
                what = "the cutterhead's torque" if needed[0] == "torque" else f"the {needed[0]}"
                raise self.ask(needed[0], f"No column is {what}.", near, free)
        for name in self.job.watched:
            if name not in found and name not in self.options.columns:
                self._watch(name, unknown, account)

    def _watch(self, name: str, unknown: Sequence[str], account: Account) -> None:
        """A sensor that is nearly recognised is refused, and one that is mentioned is told of."""
        likeness = {text: names.likeness(name, text) for text in unknown}
        near = [text for text in unknown if likeness[text] == 2]
        if len(near) == 1 and kind_of(name) == "number" and name not in self.job.optional:
            raise ValueError(
                f"No column is known to be {name}, but {near[0]!r} comes close. If it is, pass "
                f"{self.options.advice('columns', name, near[0])}, and if not, "
                f"{self.options.advice('columns', name, None)}."
            )
        for text in filter(likeness.get, unknown):
            advice = self.options.advice("columns", name)
            account.leave_out(f"column {text}", f"like {name}, but not taken for it: see {advice}")

    def _why_not(self, heading: Heading, used: Collection[str], spare: Collection[str]) -> str:
        name = heading.meaning.name
        if name in spare:
            return "worked out afresh from the sensors"
        if name in used:
            return f"another column is {name}"
        if name in self.options.columns:
            return f"left out by {self.options.prefix}columns="
        if name:
            return "not needed for this"
        return "not a header that we know" if heading.text else "has no header"

    def _size(self, name: str, rivals: Sequence[Heading]) -> float:
        """The size of a column's unit in ours, if only one column can be meant."""
        heading, twins = rivals[0], [rival.text for rival in rivals]
        if len(twins) > 1:
            if len(set(twins)) == 1 or name not in COLUMNS:
                raise ValueError(f"More than one column is {twins[0]!r}. Rename one in the file.")
            raise self.ask(name, f"More than one column could be {name}.", twins, ())
        if name not in COLUMNS or name in TAGGED:
            return 1.0
        unit = self.options.units.get(name, heading.meaning.unit)
        size = names.unit_size(name, unit)
        if not COLUMNS[name].units and name in self.given:
            return 1.0
        if size is None:
            known = list(names.units_of(name))
            close = get_close_matches(unit, known, 3, 0.65)
            offers = [self.options.advice("units", name, u) for u in known if u in close]
            naming = " or ".join(offers) or self.options.advice("units", name)
            naming = f"Pass {naming}, or another of {', '.join(known)}. " if known else ""
            needed = any(list(needed) == [name] for needed in self.job.needs)
            other = self.options.advice("columns", name, "..." if needed else None)
            raise ValueError(
                f"{heading.text!r} would be {name}, but {unit!r} is not a unit of {name} that we "
                f"know. {naming}If it is something else, pass {other}."
            )
        return size

    def ask(self, name: str, problem: str, likely: Sequence[str], rest: Sequence[str]) -> Exception:
        """An error that shows what to write. It proposes only headers that are likely."""
        more = f" and {len(rest) - 20} more" if len(rest) > 20 else ""
        listed = f" There are {', '.join(repr(t[:60]) for t in rest[:20])}{more}." if rest else ""
        advice = " or ".join(self.options.advice("columns", name, t) for t in likely[:5] or ["..."])
        garbled = re.search("[\ufffd]|[À-ÿ]{4}", listed)
        return ValueError(
            f"{problem}{listed} Name the right one, as in {advice}."
            + " If the headers look garbled, pass encoding=." * bool(garbled)
        )


def _unit_columns(headings: Sequence[Heading], positions: Mapping[str, int]) -> dict[str, int]:
    """A column of units is for the one that it names or follows, or for none in particular."""
    owners = {i: name for name, i in positions.items() if name in COLUMNS and COLUMNS[name].units}
    found: dict[str, int] = {}
    for i, heading in enumerate(headings):
        named = re.fullmatch(r"(?i)(.*?)[\W_]*(?:units?|uom|einheit|[单単]位)[\W\d]*", heading.text)
        if named and i not in positions.values():
            stem = "" if heading.meaning.name == "unit" else names.plain(named[1])
            alike = (owners[k] for k in owners if stem in names.plain(headings[k].text))
            owner = next(alike, None) if stem else owners.get(i - 1)
            found |= {f"{owner} unit": i} if owner else {} if stem else {f"unit {i}": i}
    return found


def _fold(text: str) -> str:
    return "".join(text.casefold().split())


def mostly_data(row: Row) -> bool:
    filled = list(islice(filter(None, row), 12))
    return sum(map(is_datum, filled)) > max(len(filled) / 2, 1)


def _is_group_or_units(row: Row) -> bool:
    """A title fills the first cell alone, and a note such as "Ring, 7" holds a number."""
    return any(map(is_unit, filter(None, row))) or (any(row[1:]) and not any(map(is_datum, row)))


def _headings(rows: tuple[Row, ...]) -> list[Heading]:
    """Read each column's cells downwards: any group, then its own name, with a unit anywhere."""
    headings, inherited = [], [""] * len(rows)
    for column in zip_longest(*rows, fillvalue=""):
        cells = {level: cell for level, cell in enumerate(column) if cell not in BLANKS}
        words = {level: cell for level, cell in cells.items() if not is_unit(cell)}
        if cells and not words:  # RPM is a name too
            words = dict([max(cells.items(), key=lambda item: bool(meaning(item[1]).name))])
        for level, word in words.items():  # a group's name stands over its first column only
            inherited[level:] = [word] + [""] * (len(rows) - level - 1)
        *_, group, leaf = ["", "", *filter(None, inherited[: max(words, default=-1) + 1])]
        unit = "".join([cell for level, cell in cells.items() if level not in words][-1:])
        text, meant = _read_together(group, leaf, unit, group in words.values())
        headings.append(Heading(text, meant, (text, f"{group} {leaf}", *cells.values())))
    return headings


def _read_together(group: str, leaf: str, unit: str, own_group: bool) -> tuple[str, Meaning]:
    joined = f"{group} {leaf}".strip()
    whole, upper, lower = (meaning(text, unit) for text in (joined, group, leaf))
    if whole.name:
        return joined, whole
    if own_group and upper.name and lower.name in ("", upper.name):
        # Under a name stands the same in another language, or else a unit that we do not know.
        return group, meaning(group, unit or (lower.unit if lower.name else leaf))
    screws = lower.name in ("torque", "rpm") and names.OTHER_PART.search(group)
    if screws or (lower.name in SENSORS and names.OTHER_VALUE.search(group)):
        return joined, Meaning("", lower.unit)
    return joined if (own_group or upper.name) and not lower.name else leaf, lower
