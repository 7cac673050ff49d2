"""A page in a real browser."""

import html
import json
import os
import re
import subprocess

from tests.support import program

MARKUP = """</pre></details><script>document.title = "run"</script><img src=x onerror="document.title = 'run'">"""

# A page around the one under test, which can look inside it as a reader would.
INSPECTOR = """<iframe src="{name}" width="1280" height="800"></iframe>
<iframe src="{name}" width="390" height="800"></iframe><pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([frames[0].document, frames[1].document].map((page) => {{
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent);
  return {{
    title: page.title,
    sections: all("section").map((section) => section.id),
    answer: page.querySelector("#answer h2").innerText,
    active: all("script, img, link, iframe, [src], [href]:not([href^='#'])").length,
    broken_links: all("[href^='#']").filter((link) => !page.getElementById(link.hash.slice(1))).length,
    spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    {questions}
  }};
}}));
</script>"""


def inspect_in_browser(page, **questions):
    """What a wide and a narrow window show. Each question is JavaScript, and may use `all` and `texts`."""
    inspector = page.with_name("inspector.html")
    asked = "".join(f"{name}: {code}," for name, code in questions.items())
    inspector.write_text(INSPECTOR.format(name=page.name, questions=asked))
    flags = "--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run"
    command = [program("chromium"), *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={page.with_name('profile')}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    done = subprocess.run([*command, "--dump-dom", inspector.as_uri()], capture_output=True, text=True, check=True)
    windows = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', done.stdout)[1]))
    for window in windows:
        assert (window["active"], window["broken_links"], window["spills"]) == (0, 0, False)
    return windows
