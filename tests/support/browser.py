"""Opens a page in Chromium, and reports what a reader would get."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

# A frame, because a headless window cannot be as narrow as a phone.
_HARNESS = """<meta charset="utf-8"><pre></pre><script>
function look(frame) {
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach(details => details.open = true);
  const all = [...page.querySelectorAll("*")], width = page.documentElement.clientWidth;
  const isBox = one => !one.closest("svg, .scale") && one.clientWidth > 0;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set(all.map(one => one.localName))],
    attributes: [...new Set(all.flatMap(one => one.getAttributeNames()))],
    too_wide: all.filter(one => one.getBoundingClientRect().right > width + 1
      || (isBox(one) && one.scrollWidth > one.clientWidth + 1)).map(one => one.outerHTML.slice(0, 120)),
    lines: [...page.querySelectorAll("svg .series path")].filter(line => getComputedStyle(line).stroke != "none")
      .map(line => line.getBoundingClientRect().width),
  });
}
</script><iframe style="border: 0; width: %dpx; height: 800px" onload="look(this)" srcdoc="%s"></iframe>"""
_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def look_at(page, width):
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        harness = Path(folder, "harness.html")
        harness.write_text(_HARNESS % (width, html.escape(page)), encoding="utf-8")
        flags = [*_QUIET.split(), f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
        done = subprocess.run([chromium, *flags, "--dump-dom", harness.as_uri()], capture_output=True, timeout=120)
    found = re.search(r"<pre>(.+?)</pre>", done.stdout.decode(), re.DOTALL)
    assert found, done.stderr.decode()
    return json.loads(html.unescape(found[1]))
