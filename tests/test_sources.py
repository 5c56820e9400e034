import hashlib
import io
import shutil
import tarfile
import threading
import time
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tbmlib.data import download, slurry
from tbmlib.data.download import DamagedDataError, DataUnavailableError, fetch
from tbmlib.data.sources import SLURRY, SOURCES, Source

CONTENT = b"ring,torque\n1,2\n"
SOURCE = Source(("site/a b.csv",), "unused", hashlib.sha256(CONTENT).hexdigest(), 0.5, patience=0.3)


class Mirror(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.trouble = self.server.troubles.pop(0) if self.server.troubles else None
        if isinstance(self.trouble, int):
            self.send_response(self.trouble)
            self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()
        elif self.trouble == "silence":
            time.sleep(0.5)
        else:
            super().do_GET()

    def copyfile(self, source, output):
        output.write(source.read(5 if self.trouble else -1))
        output.flush()
        time.sleep(0.5 if self.trouble == "pause" else 0)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.delenv("TBMLIB_DATA", raising=False)
    monkeypatch.setenv("TBMLIB_DOWNLOADS", str(tmp_path / "downloads"))
    monkeypatch.setattr(download, "WAITS", (0, 0, 0, 0))


@pytest.fixture
def mirror(tmp_path, monkeypatch, offline):
    (tmp_path / "served/site").mkdir(parents=True)
    (tmp_path / "served/site/a b.csv").write_bytes(CONTENT)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Mirror, directory=tmp_path / "served")
    ) as server:
        server.troubles, server.retry_after = [], ""
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TBMLIB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def test_downloads_can_be_copied_to_another_machine(mirror, tmp_path, monkeypatch):
    assert fetch(SOURCE).read_bytes() == CONTENT
    shutil.move(tmp_path / "downloads", tmp_path / "stick")
    shutil.rmtree(tmp_path / "served")
    monkeypatch.setenv("TBMLIB_DATA", str(tmp_path / "stick"))
    assert fetch(SOURCE) == tmp_path / "stick/site/a b.csv"


def test_a_mirror_may_hold_either_name(mirror):
    assert fetch(replace(SOURCE, names=("site/absent", "site/a b.csv"))).read_bytes() == CONTENT


def test_a_wrong_download_is_refused_and_discarded(mirror, tmp_path):
    (tmp_path / "served/site/a b.csv").write_bytes(b"Please log in")
    with pytest.raises(ValueError, match=r"site/a b\.csv.*checksum.*TBMLIB_MIRROR"):
        fetch(SOURCE)
    assert not list((tmp_path / "downloads/site").iterdir())


@pytest.mark.parametrize("trouble", [429, 503, "silence", "pause", "cut"])
def test_a_hiccup_is_no_reason_to_simulate(mirror, trouble, monkeypatch, capsys):
    mirror.troubles = [trouble, trouble]
    monkeypatch.setattr(download, "SOURCES", [SOURCE])
    assert download.choose_data("auto") == "field"
    assert fetch(SOURCE).read_bytes() == CONTENT and not mirror.troubles
    assert "Downloading site/a b.csv (0.5 MB): 100%" in capsys.readouterr().err


def test_a_server_may_say_how_long_to_wait_within_reason(mirror, monkeypatch):
    mirror.troubles, mirror.retry_after, waited = [429], "86400", []
    monkeypatch.setattr(time, "sleep", waited.append)
    assert fetch(SOURCE).read_bytes() == CONTENT
    assert max(waited) == 60


def test_a_missing_file_is_asked_for_once(mirror):
    mirror.troubles = [404, 404]
    with pytest.raises(DataUnavailableError, match=r"\(404\)"):
        fetch(SOURCE)
    assert mirror.troubles == [404]


def test_a_broken_off_download_is_not_kept(mirror, tmp_path):
    mirror.troubles = ["cut"] * 5
    with pytest.raises(DataUnavailableError, match=r"site/a b\.csv"):
        fetch(SOURCE)
    assert not list((tmp_path / "downloads/site").iterdir())


def test_nothing_is_downloaded_when_a_folder_is_given(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("TBMLIB_DATA", str(tmp_path / "empty"))
    with pytest.raises(DataUnavailableError, match=r"TBMLIB_DATA has no site/a b\.csv"):
        fetch(SOURCE)


def test_without_a_network_the_default_simulates_and_field_fails(offline, capsys):
    assert download.choose_data("auto") == "simulated"
    [line] = capsys.readouterr().out.splitlines()
    assert line.startswith("Using simulated data")
    with pytest.raises(DataUnavailableError, match="Set TBMLIB_DATA"):
        download.choose_data("field")
    with pytest.raises(ValueError, match="'feild'"):
        download.choose_data("feild")


def test_a_damaged_file_is_no_reason_to_simulate(tmp_path, monkeypatch):
    (tmp_path / "guangzhou").mkdir()
    (tmp_path / SOURCES[0].names[0]).write_bytes(b"half a workbook")
    monkeypatch.setenv("TBMLIB_DATA", str(tmp_path))
    with pytest.raises(DamagedDataError, match=r"TBM data\.xlsx is damaged.*Replace it"):
        download.choose_data("auto")


HEADER = b"t,100001,100002,100003,100004,100005,other\n"
RING_FILES = {
    "9.csv": HEADER + b"2021/4/8 08:00:00,9,30,2,1.5,20000,x\n",
    "10.csv": HEADER + b"2021/4/18 08:00:00,10,31,2,2.5,21000,x\n",
}
JOINED = hashlib.sha256(RING_FILES["10.csv"] + RING_FILES["9.csv"]).hexdigest()
ARCHIVE = replace(SLURRY, sha256=JOINED)


def pack(path, files, top=""):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, f"w:{path.suffix[1:]}") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{top}data_ring_extracted_by_day/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize(("kind", "top"), [("xz", ""), ("gz", "Repository-75db04d/")])
def test_one_reader_serves_both_archives(kind, top, tmp_path, monkeypatch):
    pack(tmp_path / f"slurry/slurry-log.tar.{kind}", {**RING_FILES, "71.csv": b"?"}, top)
    monkeypatch.setenv("TBMLIB_DATA", str(tmp_path))
    monkeypatch.setattr(slurry, "SLURRY", ARCHIVE)
    log = slurry.slurry_log()
    assert log["torque"].tolist() == [1500, 2500]
    assert log.index.day.tolist() == [8, 18]


@pytest.mark.parametrize("kind", ["xz", "gz"])
def test_a_partial_or_altered_archive_is_refused(kind, tmp_path):
    archive = pack(tmp_path / f"log.tar.{kind}", RING_FILES)
    archive.write_bytes(archive.read_bytes()[:120])
    with pytest.raises(DamagedDataError, match=r"log\.tar"):
        download.unpack(archive, ARCHIVE)
    with pytest.raises(DamagedDataError):
        download.unpack(pack(archive, {"9.csv": RING_FILES["9.csv"]}), ARCHIVE)


def test_a_downloaded_archive_is_kept_only_if_its_content_is_right(mirror, tmp_path):
    served = pack(tmp_path / "served/slurry/slurry-log.tar.gz", {"9.csv": RING_FILES["9.csv"]})
    with pytest.raises(ValueError, match="discarded"):
        fetch(ARCHIVE)
    assert not list((tmp_path / "downloads/slurry").iterdir())
    pack(served, RING_FILES)
    assert fetch(ARCHIVE).read_bytes() == served.read_bytes()
