"""The report in a terminal and in a notebook."""

from html.parser import HTMLParser

import pytest
from IPython.core.formatters import DisplayFormatter

import dasklinalg as dl
from dasklinalg._api.explain.wording import duration
from tests.api.explain.helpers import normal

pytestmark = pytest.mark.usefixtures("on_lapack")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.styles = set(), "", ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.styles += dict(attributes).get("style", "")

    def handle_data(self, data):
        self.text += data


def failing(x):
    if x[0] > 0:
        raise ValueError("<script>alert(1)</script> \x1b[2J")
    return (x * x).sum()  # </td><img src=x> &amp;


def refused(x):
    return len(str(x[0]))  # </td><img src=x> &amp;


@pytest.mark.parametrize("function", [failing, refused])
def test_the_users_text_stays_text(function, monkeypatch):
    monkeypatch.setattr(function, "__name__", "f<b>x</b>y")
    report = dl.explain(dl.vectorize(function, signature="(n)->()"), normal(9, 3))
    page = Page(report._repr_html_())
    assert page.tags == {"div", "table", "tr", "th", "td"}
    for text in page.text, str(report):
        assert "f<b>x</b>y" in text and "# </td><img src=x> &amp;" in text
        assert (r"ValueError: <script>alert(1)</script> \x1b[2J" in text) == (function is failing)
        assert "\x1b" not in text


def test_a_notebook_shows_both_forms_in_the_colours_of_its_theme():
    report = dl.explain(dl.vectorize(failing, signature="(n)->()"), normal(9, 3))
    shown, _ = DisplayFormatter().format(report)
    assert shown == {"text/plain": str(report), "text/html": report._repr_html_()}
    styles = Page(shown["text/html"]).styles
    assert "#" not in styles and "rgb" not in styles and " color:" not in styles


def test_sentences_fit_a_terminal():
    report = dl.explain(dl.svd, normal(9, 3, 3))
    assert repr(report) == str(report)
    assert max(map(len, str(report).splitlines())) <= 100


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(4.26e-10, "0.43 ns"), (1.23e-7, "120 ns"), (0.0151, "15 ms"), (1, "1 s"), (4321, "4,300 s")],
)
def test_times_have_two_digits(seconds, text):
    assert duration(seconds) == text
