"""Score the entrants that are too slow for notebook 50, and store their results."""

import sys
from importlib.util import find_spec

from tbmlib.leaderboard import stored
from tbmlib.leaderboard.chronos import Chronos2
from tbmlib.leaderboard.entrants import CHRONOS
from tbmlib.leaderboard.evaluation import answers
from tbmlib.leaderboard.scores import scores
from tbmlib.leaderboard.tasks import RANKED, find

if __name__ == "__main__":
    if not find_spec("chronos"):
        sys.exit("Chronos-2 needs the chronos extra: pip install 'tbmlib[chronos]'.")
    tasks = find(RANKED["forecast"])
    # Not cached, since a key does not cover the extra's version or the weights.
    rows = answers({CHRONOS: Chronos2()}, tasks, cache=False)
    stored.save(stored.SHIPPED / "chronos-2.json", rows, tasks, Chronos2())
    print(scores(rows).to_string(index=False))
