"""The report, as headless Chromium sees it."""

import os
import re
import shutil
import subprocess
from functools import partial
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from mrtools.runtime.monitor.report import render_report
from mrtools.runtime.monitor.stats import Monitor, MonitorConfig

pytestmark = pytest.mark.fork_server

MARKUP = """"'></pre></title><script>document.title='owned'</script><img src=x onerror=alert(1)>&amp;"""
_OFFLINE_FLAGS = (
    "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def make_stats(text, status="failed", partitions=2):
    """A run in which everything that a user can name is `text`."""
    monitor = Monitor(MonitorConfig(["mr-run", text], "never written"))
    monitor.start_step(1, {"map": text})
    monitor.start_phase("map", 100)
    monitor.finish_attempt(monitor.start_attempt("map-0", text, 0, text), "failed", text)
    monitor.start_attempt("map-0", text, 1, 0)
    monitor.record_task("map-0", {"records_in": 7}, {text: 1234}, {text.encode(): 7}, [])
    monitor.start_phase("reduce", 100)
    for number in range(partitions):
        monitor.record_task(f"reduce-{number}", {"bytes_in": 1000 * number}, {}, {}, [(number, 5)])
    return monitor.stats | {"status": status, "error": text, "seconds": 2.0}


@pytest.fixture
def load_in_browser(tmp_path):
    """Serve the next page for each request; return the final document and the requested paths."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")

    def load_in_browser(*pages):
        requested_paths = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requested_paths.append(self.path)
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(pages[min(requested_paths.count("/"), len(pages)) - 1].encode())

        flags = [f"--{flag}" for flag in _OFFLINE_FLAGS.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
        flags += ["--headless", f"--user-data-dir={tmp_path}", "--virtual-time-budget=20000", "--dump-dom"]
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/"
            done = subprocess.run([chromium, *flags, url], capture_output=True, text=True, timeout=120, check=True)
            server.shutdown()
        return done.stdout, [path for path in requested_paths if path != "/favicon.ico"]

    return load_in_browser


def test_page_refreshes_until_job_ends_and_escapes_user_text(load_in_browser):
    document, requested_paths = load_in_browser(
        render_report(make_stats("é", "running")), render_report(make_stats(MARKUP + "é"))
    )
    assert requested_paths == ["/", "/"]
    assert "<title>mr-run: failed</title>" in document
    elements = re.findall(r"<(\w+)", re.sub(r'="[^"]*"', "", document))
    assert elements == re.findall(r"<(\w+)", render_report(make_stats("plain")))
    texts = [unescape(text) for text in re.findall(r">([^<]+)</(?:pre|code|td|dd)>", document)]
    assert texts.count(MARKUP + "é") == 5  # The error, the plan, the key, the counter and the attempt's stderr.


def test_report_has_all_sections():
    page = render_report(make_stats("x", "running"))
    assert re.findall(r' id="(\w+)"', page) == [
        *("status", "command", "summary", "error", "progress", "timeline", "counters", "failures")
    ]
    assert all(text in page for text in ("Step 1", "Hottest keys", "Partitions", "1,234", "2.00 times the mean"))
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", page)


def test_control_characters_are_escaped():
    assert r"a\x00\x1b[31m\u202eb" in render_report(make_stats("a\0\x1b[31m\u202eb"))


def test_report_size_is_bounded_with_many_partitions():
    page = render_report(make_stats("x", partitions=5000))
    assert "the 12 largest of 5,000" in page and "reduce-4999" in page
    assert len(page) < 20_000


def test_report_renders_before_first_step():
    assert "mr-run: running" in render_report(Monitor(MonitorConfig(["mr-run"])).stats)
