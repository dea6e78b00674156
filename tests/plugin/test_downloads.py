import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from graphpath import InputError
from graphpath.plugin import Context, Download

DATA = b"a\tb\n1\t2\n"


@pytest.fixture
def server(serve, write):
    server = serve(write("site/data.tsv", DATA).parent)
    server.file = f"{server.url}/data.tsv"
    return server


def cached_files(cache):
    return [path for path in cache.rglob("*") if path.is_file() and path.name != ".lock"]


def test_a_download_is_cached_dated_and_counted_as_an_input(server, private_cache):
    first, second = Context(), Context()
    path = first.download(server.file, sha256=hashlib.sha256(DATA).hexdigest())
    server.stop()
    assert second.download(server.file, sha256=hashlib.sha256(DATA).hexdigest()) == path
    assert path.read_bytes() == DATA and path.is_relative_to(private_cache)
    assert second.files == [path]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", second.downloads[server.file])


def test_a_copied_read_only_cache_keeps_its_dates(server, private_cache, tmp_path, monkeypatch):
    online, offline = Context(), Context()
    online.download(server.file)
    server.stop()
    for path in cached_files(Path(shutil.copytree(private_cache, tmp_path / "node"))):
        os.utime(path, (0, 0))
    monkeypatch.setenv("GRAPHPATH_CACHE", str(tmp_path / "node"))
    # Permissions do not bind root, so take away the means of writing instead.
    monkeypatch.setattr(filelock, "FileLock", None)
    monkeypatch.setattr(Path, "mkdir", None)
    assert offline.download(server.file).read_bytes() == DATA
    assert offline.downloads == online.downloads


BAD_REPLIES = {
    "503": (503, b"", {}),
    "cut off": (200, DATA[:4], {"Content-Length": len(DATA)}),
    "stalled or was cut off": (200, b"4\r\na\tb\n\r\n", {"Transfer-Encoding": "chunked"}),
    "web page": (200, b"\n<!DOCTYPE HTML><p>Please sign in", {}),
    "empty": (200, b"", {}),
}


@pytest.mark.parametrize("reason", BAD_REPLIES)
def test_a_bad_reply_is_retried_and_never_cached(server, private_cache, reason):
    server.script["/data.tsv"] = [BAD_REPLIES[reason]] * 20
    with pytest.raises(InputError, match=reason):
        Context().download(server.file)
    assert not cached_files(private_cache)
    server.script["/data.tsv"] = [BAD_REPLIES[reason]] * 2
    assert Context().download(server.file).read_bytes() == DATA


def test_the_user_agent_is_our_own(server, monkeypatch):
    handler, agents = server.RequestHandlerClass.func, []
    monkeypatch.setattr(
        handler, "log_message", lambda h, *_: agents.append(h.headers["User-Agent"])
    )
    Context().download(server.file)
    assert agents[0].startswith("graphpath/")


def test_retry_after_is_honoured(server, waits):
    server.script["/data.tsv"] = [(429, b"", {"Retry-After": "7"})]
    Context().download(server.file)
    assert sum(waits) == 7


def test_a_wrong_hash_is_refused(server, private_cache):
    with pytest.raises(InputError, match=hashlib.sha256(DATA).hexdigest()):
        Context().download(server.file, sha256="0" * 64)
    assert not cached_files(private_cache)


@pytest.mark.parametrize("headers", [{}, {"Content-Length": 10**12}])
def test_the_size_cap_holds_whatever_is_announced(server, headers):
    server.script["/data.tsv"] = [(200, DATA, headers)]
    with pytest.raises(InputError, match="limit of 5 bytes"):
        Context().download(server.file, max_bytes=5)
    assert len(server.calls) == 1


def test_offline_the_error_says_what_to_do_without_long_waits(server, waits):
    server.stop()
    with pytest.raises(InputError, match=r"data\.tsv.*graphpath fetch.*--cohort COPY"):
        Context().download(server.file, local="--cohort COPY")
    assert sum(waits) < 1


def test_an_unusable_cache_or_address_is_a_plain_error(server, write, monkeypatch):
    for address in ("http://", "http://[oops"):
        with pytest.raises(InputError, match="valid"):
            Context().download(address)
    monkeypatch.setenv("GRAPHPATH_CACHE", str(write("a-file", "")))
    with pytest.raises(InputError, match="GRAPHPATH_CACHE"):
        Context().download(server.file)


def test_a_damaged_copy_is_fetched_again(server):
    Context().download(server.file).write_bytes(DATA[:3])
    assert Context().download(server.file).read_bytes() == DATA


def test_absence_is_remembered_only_while_the_server_is_away(server, write):
    for name in ("late.tsv", "never.tsv"):
        assert Context().locate_if_present(server.url, name) is None
    write("site/late.tsv", DATA)
    assert Context().locate_if_present(server.url, "late.tsv").read_bytes() == DATA
    server.stop()
    assert Context().locate_if_present(server.url, "never.tsv") is None


def test_an_address_cannot_lead_out_of_the_cache(private_cache):
    for url in ("http://../../x", "http://user:secret@host/../../x"):
        path = Download(url).path
        assert path.resolve().is_relative_to(private_cache) and "secret" not in str(path)


def test_a_long_download_shows_progress(server, write):
    write("site/big.bin", bytes(17 << 20))
    steps = []

    def track(items, description):
        for item in items:
            yield item
            steps.append(item)

    Context(track=track).download(f"{server.url}/big.bin")
    assert len(steps) == 17


@pytest.mark.slow
def test_two_processes_fetch_each_file_once(server, write):
    urls = [f"{server.url}/{write(f'site/{n}.tsv', DATA).name}" for n in range(30)]
    code = (
        "import sys; from graphpath.plugin import Context; print(flush=True); input()\n"
        f"assert all(Context().download(url).read_bytes() == {DATA!r} for url in sys.argv[1:])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    workers = [subprocess.Popen([sys.executable, "-c", code, *urls], **pipes) for _ in range(2)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
    for worker in workers:
        worker.communicate()
        assert worker.returncode == 0
    assert len(server.calls) == len(urls)
