"""Headless Chromium, driven over its DevTools pipe. It opens local files and has no network."""

import fcntl
import json
import os
import select
import shutil
import subprocess
import time

import pytest

FLAGS = (
    "--headless",
    "--no-sandbox",  # CI runs as root
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
)
TIMEOUT_S = 60
# Of a chart, around the part that holds data.
LEFT_PIXELS, RIGHT_PIXELS = 66, 8
CELLS = "[...row.cells].map(cell => cell.textContent)"


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium") or pytest.skip("chromium is not installed")
        commands, self._commands = os.pipe()
        self._answers, answers = os.pipe()
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, answers)]
        self._process = subprocess.Popen(
            ["bash", "-c", 'exec "$@" 3<&{} 4>&{}'.format(*theirs), "bash", program, *FLAGS,
             f"--user-data-dir={profile}"],
            env=os.environ | {"HOME": str(profile)},
            pass_fds=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )  # fmt: skip
        for end in (commands, answers, *theirs):
            os.close(end)
        self._unread, self._count, self._session, self._events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        os.close(self._commands)
        try:
            self._process.wait(TIMEOUT_S)
        finally:
            self._process.kill()
            os.close(self._answers)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], TIMEOUT_S)[0], "chromium hangs"
            more = os.read(self._answers, 1 << 20)
            assert more, "chromium ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self._count += 1
        command = {"id": self._count, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._count:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _happened(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        self.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def open(self, page, width=1300, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self._events.clear()
        assert "errorText" not in self.call("Page.navigate", url=page.as_uri())
        ready = f"location.href == {json.dumps(page.as_uri())} && document.readyState == 'complete'"
        deadline = time.monotonic() + TIMEOUT_S
        while not self.evaluate(ready):
            assert time.monotonic() < deadline, "the page does not load"
            time.sleep(0.01)
        self.settle()

    def complaints(self):
        """All that has reached the console since the page was opened."""
        self.settle()
        methods = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [json.dumps(params) for params in self._happened(*methods)]

    def requests(self):
        urls = [each["request"]["url"] for each in self._happened("Network.requestWillBeSent")]
        return [url for url in urls if url != "data:,"]

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def table(self, first_title):
        """The rows of the first table that has this title, by their first cell."""
        cells = f"table => [...table.rows].map(row => {CELLS})"
        tables = self.evaluate(f"[...document.querySelectorAll('main table')].map({cells})")
        titles, *rows = next(table for table in tables if table[0][0] == first_title)
        return {row[0]: dict(zip(titles, row, strict=True)) for row in rows}

    def _chart(self, title):
        """Scrolls to it, and returns a script that names it."""
        chart = (
            f"[...document.querySelectorAll('.plot')].find(p => p.ariaLabel == {json.dumps(title)})"
        )
        self.evaluate(f"{chart}.scrollIntoView({{block: 'center'}})")
        self.settle()
        return chart

    def mouse(self, action, title, part, **more):
        """Acts at that part of the chart's width."""
        box = self.evaluate(f"{self._chart(title)}.getBoundingClientRect().toJSON()")
        x = box["x"] + LEFT_PIXELS + part * (box["width"] - LEFT_PIXELS - RIGHT_PIXELS)
        self.call("Input.dispatchMouseEvent", type=action, x=x, y=box["y"] + 50, **more)
        self.settle()

    def hover(self, title, part):
        """The tooltip's heading, and its figures by name."""
        self.mouse("mouseMoved", title, part)
        assert not self.evaluate("document.getElementById('tooltip').hidden")
        rows = self.evaluate(f"[...document.querySelectorAll('#tooltip tr')].map(row => {CELLS})")
        return self.text("#tooltip p"), {name: ", ".join(figures) for name, *figures in rows}

    def drag(self, title, start, end):
        self.mouse("mousePressed", title, start, button="left", clickCount=1)
        self.mouse("mouseReleased", title, end, button="left", clickCount=1)

    def colors_down(self, title, part):
        """The chart's pixels as #rrggbb, from the top to the axis, at that part of its width."""
        return self.evaluate(f"""{{
            const canvas = {self._chart(title)}.querySelector('canvas');
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
            copy.drawImage(canvas, 0, 0);
            const x = {LEFT_PIXELS} + {part} * (canvas.width - {LEFT_PIXELS + RIGHT_PIXELS});
            const bytes = [...copy.getImageData(x, 8, 1, canvas.height - 30).data];
            bytes.map(b => b.toString(16).padStart(2, 0)).join('').match(/.{{8}}/g)
                .map(pixel => '#' + pixel.slice(0, 6));
        }}""")
