"""The page in a real browser, and the CSV files."""

import csv
import html
import json
import os
import re
import subprocess

import pytest

from tests.bench.made_up import made_up_run, records
from tests.bench.support import ONE_CELL, bench
from tests.support import program

MARKUP = """</pre></details><script>document.title = "run"</script><img src=x onerror="document.title = 'run'">"""

# A page around the report, which can look inside it as a reader would.
INSPECTOR = """<iframe src="report.html" width="1200" height="800"></iframe>
<iframe src="report.html" width="420" height="800"></iframe><pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([frames[0].document, frames[1].document].map((page) => {
  const all = (selector) => [...page.querySelectorAll(selector)];
  return {
    title: page.title,
    sections: all("section").map((section) => section.id),
    answer: page.querySelector("#answer h2").innerText,
    active: all("script, img, link, iframe, [src], [href]").length,
    replies: all("pre").map((reply) => reply.textContent),
    points: all("circle").filter((point) => point.getBoundingClientRect().width > 0).length,
    bars: all(".bar").map((bar) => [...bar.children].map((part) => part.offsetWidth / bar.offsetWidth)),
    spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  };
}));
</script>"""


def inspect_in_browser(folder):
    (folder / "inspector.html").write_text(INSPECTOR)
    flags = "--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run"
    command = [program("chromium"), *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*command, "--dump-dom", (folder / "inspector.html").as_uri()], capture_output=True, text=True, check=True
    )
    return json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', done.stdout)[1]))


@pytest.mark.external
def test_the_page_renders_offline_with_the_answer_first_and_replies_as_text(tmp_path):
    hostile = {"reply": MARKUP, "error": MARKUP, "schema": MARKUP}
    made_up_run(tmp_path, records("json_schema", 100) + records("prompt", 100, failed=25, **hostile))
    wide, narrow = inspect_in_browser(tmp_path)
    for page in (wide, narrow):
        assert page["sections"] == ["answer", "throughput", "failures", "samples"]
        assert (page["title"], page["answer"]) == ("nimkit bench: model", "Use json_schema.")
        assert (page["active"], page["replies"], page["points"], page["spills"]) == (0, [MARKUP], 2, False)
        assert page["bars"] == [[1], pytest.approx([0.75, 0.25], abs=0.03)]


def test_a_reply_stays_text_in_the_page_and_the_sheets(nim_mock, tmp_path):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=A1", ' =HYPERLINK("x";"y")\r\n=2']
    nim_mock.script(MARKUP, *formulas, r'{"\ud800": "Größe"}')
    bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 8")
    with (tmp_path / "requests.csv").open(encoding="utf-8-sig", newline="") as file:
        replies = [row["reply"] for row in csv.DictReader(file)]
    assert replies == [MARKUP, *(f"'{formula}" for formula in formulas), r'{"\ud800": "Größe"}']
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_the_sheet_of_cells_has_the_summarys_figures(tmp_path):
    cell = made_up_run(tmp_path, records("prompt", 10, failed=3))["cells"][0]
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["mode"], row["outcomes.shape"], float(row["latency_ms.p50"])) == (
        "prompt",
        "3",
        cell["latency_ms"]["p50"],
    )
