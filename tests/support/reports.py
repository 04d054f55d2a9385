"""Render a visitor's report, and parse its HTML."""

from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit

from core.workshop import report

APP_URL = "http://192.168.1.5:8501"


class ReportParser(HTMLParser):
    def __init__(self, store, name=""):
        super().__init__()
        self.tags, self.urls, self.text = [], [], ""
        self.feed(report.render_report(store, name, APP_URL))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.urls += [value for name, value in attrs if name in {"href", "src"}]

    def handle_data(self, data):
        self.text += data

    @property
    def links(self):
        return [dict(parse_qsl(urlsplit(x).query)) for x in self.urls if x.startswith(APP_URL)]
