"""Someone at the workbench, who finds things by what they are called."""

import csv
import io
import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import csv_rows

KEY, ROOT_PATH = "key", "/linc"
MARKUP = "<img src=x onerror=\"document.title='run'\">"
ARABIC, HEBREW = "فاتورة", "איפה החבילה שלי?"
VIOLATIONS = """axe.run({ resultTypes: ["violations"] }).then(({ violations }) =>
    violations.map(({ help, nodes }) => `${help}: ${nodes[0].html}`))"""


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.faults = []  # crashes, breaches of the page's policy, and requests to elsewhere
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", self._note_message)
        page.on("request", self._note_request)

    def _note_message(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith((self.url.rstrip("/"), "blob:", "data:")):
            self.faults.append(request.url)

    def open(self, address="", key=KEY):
        self.page.goto(f"{self.url}#/{address}")
        if key:
            self.sign_in(key)
            self.sees("Sign out")

    def sign_in(self, key):
        self.field("Key").fill(key)
        self.press("Sign in")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True)

    def sees(self, text):
        expect(self.text(text).first).to_be_visible()

    def sees_no(self, text):
        expect(self.text(text)).to_have_count(0)

    def choose_file(self, name, content, place=0):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.get_by_label("Drop a file").nth(place).set_input_files(file)

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.suggested_filename, started.value.path().read_bytes()

    def download_csv(self):
        return csv_rows(self.download("Download CSV")[1])

    def check_screen(self, scheme="light"):
        """It fits the phone, and breaks no rule of accessibility that a program can check."""
        expect(self.page.locator(".waiting")).to_have_count(0)
        self.page.emulate_media(color_scheme=scheme)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 375
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        assert self.page.evaluate(VIOLATIONS) == []


def as_csv(rows, delimiter=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode(encoding)


def clear_rows(count, labels=("billing", "delivery"), start=0):
    """Rows that even the stand-in model can tell apart."""
    words = ("invoice refund charge price", "parcel courier van street")
    return [
        {"text": f"{words[number % 2]} {number}", "label": labels[number % 2]}
        for number in range(start, start + count)
    ]


def label_next(person, swapped=False):
    """Answer the row on the desk, and wait until that is stored."""
    text = person.page.get_by_role("group", name="Text")
    expect(text).to_contain_text(re.compile(r"\d"))
    shown = text.inner_text()
    is_billing = shown.startswith("invoice") != swapped
    person.page.get_by_role("button", name="billing" if is_billing else "delivery").click()
    expect(text).not_to_have_text(shown)
    return shown
