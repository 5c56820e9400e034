"""The published field files: where each one lives, and its checksum."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Source:
    names: tuple[str, ...]  # its place in a data folder; a download takes the first
    address: str
    sha256: str
    megabytes: float
    patience: float = 10  # seconds of silence before a download is tried again
    # GitHub may repack an archive, so its checksum is of these files, joined in order of name.
    members: str | None = None
    left_out: tuple[str, ...] = ()


def _on_github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{quote(path)}"


GUANGZHOU = Source(
    ("guangzhou/TBM data.xlsx",),
    _on_github(
        "rommick59/Internship_Research", "da76a9a864f2e15938c0be69d367044943dffce6", "TBM data.xlsx"
    ),
    "3adbff3529ba3a03cf36e751dcfe80ae3469a46a6312bb6b7f57ca1396254258",
    0.1,
)
YINSONG_CYCLES = tuple(
    Source(
        (f"yinsong/{part}_eigStable.csv",),
        _on_github(
            "ChenZuyuIWHR/YS-IWHR",
            "06a5f081d6833ef1caf6aa79e2d35fd69d83c8a6",
            f"The data analyzed in section 5&6/{part}_eigStable.csv",
        ),
        sha256,
        megabytes,
    )
    for part, megabytes, sha256 in (
        ("d02", 0.7, "7cc1d0a87c113ed1683346f135499fbc746bb1e5179ee7a13a3a44bcd50c7562"),
        ("d05", 1.6, "379847c3143cd2ea1c0d9aac9d8991c1e01487da3fece2ebe5da6953674312a0"),
        ("d10", 2.8, "6184c073ca81a4e38c1a97183ce423ff4ed772d01f01bf841bc5e9289cabc435"),
    )
)
YINSONG_COLLAPSES = Source(
    ("yinsong/collapses.xlsx",),
    _on_github(
        "norwegian-geotechnical-institute/UIDC2026_NGI",
        "10c2b398e45450fa4c43f67d74904073947d39de",
        "data/collapses.xlsx",
    ),
    "95bf99578bdcabfc780d71ac28ae40fd7dc79b0c7973ae4761f799aee3a3c36f",
    0.01,
)
SLURRY = Source(
    ("slurry/slurry-log.tar.gz", "slurry/slurry-log.tar.xz"),
    "https://github.com/Dandelionslove/SlurryPressurePredictionAndOptimization/archive/"
    "75db04d1e0b5281d2b91f4f32a9c7bdef6186f10.tar.gz",
    "eb881272aa1b49a0e0de548664ef778b26f0df0e56ce20b06c13c5b9bea27d9d",
    103,
    patience=120,  # GitHub packs the archive on request
    members="data_ring_extracted_by_day/*.csv",
    left_out=("71.csv", "595.csv"),
)
# What the two papers need. The impatient ones come first, so that a missing network shows soon.
SOURCES = (GUANGZHOU, *YINSONG_CYCLES, YINSONG_COLLAPSES, SLURRY)

# Without one of these, only the leaderboard's tasks that need it are skipped.
MINUTE_SHIELD = Source(
    ("minute-shield/data.xlsx",),
    _on_github(
        "yuechnelong/Total-Power-Prediction-of-Shield-Machine-Cutterhead",
        "089a5ffb48dc998fe77c920b57c53e16be975a5d",
        "data.xlsx",
    ),
    "e86973e4eb4b5ca7dcc1f32fe0cc09f66280be4eba6ad1cd9846bdb7dff4cc36",
    1.1,
)
YINSONG_CLASSES = Source(
    ("yinsong/rock-classes.xlsx",),
    _on_github(
        "Dandelionslove/TBMModel",
        "ec01cc11ce2313b393ef1c43ee6f160d15d247df",
        "TBMData/围岩等级信息统计表-现场工程师统计.xlsx",
    ),
    "1869fa0e8b81003e3c3ad9d786e69d45f5ce8bfd03ae1869fd5ea4af3d92694f",
    0.02,
)
YINCHAO = Source(
    ("yinchao/input_output.csv",),
    _on_github(
        "ZBox1005/TBM-Competition",
        "dd759b44a6476b1417b5431dd48798ae5801b08c",
        "Classification/data/input_output.csv",
    ),
    "3a5fd670727ee42804fb3a1f93fc8bbe81fbad57b2c96bc04aa5bc1f50cd84d2",
    2.1,
)
