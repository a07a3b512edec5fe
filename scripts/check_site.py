"""Check the built site for what Zensical's strict mode lets through.

Zensical checks only links between Markdown pages as they are written: not those in the README, the
docstrings or the navigation, nor links to other files.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

SITE = (Path(__file__).parents[1] / "site").resolve()
Pages = dict[Path, BeautifulSoup]


def bad_links(pages: Pages) -> Iterator[str]:
    """Links that lead nowhere, and scripts, styles or images that would need a network."""
    anchors = {path: {tag["id"] for tag in page.find_all(id=True)} for path, page in pages.items()}
    for path, page in pages.items():
        for tag in page.find_all(["a", "img", "link", "script"]):
            link = tag.get("href") or tag.get("src") or ""
            url, where = urlsplit(link), path.relative_to(SITE)
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if url.scheme or url.netloc:
                if tag.name != "a":
                    yield f"{where} loads {link} from the network."
            elif not (target.is_relative_to(SITE) and target.exists()):
                yield f"{where} links to {link}, which is not in the site."
            elif url.fragment and unquote(url.fragment) not in anchors.get(target, ()):
                yield f"{where} links to {link}, which has no such anchor."


def gaps_in_reference(pages: Pages) -> Iterator[str]:
    """One estimator stands for all: its docstring is assembled, and its methods are inherited."""
    name = "jaxtrees.RandomForestClassifier"
    entry = pages[SITE / "reference/jaxtrees.html"].find(id=name).parent
    if "n_estimators" not in [code.text for code in entry.select(".doc-section-item b code")]:
        yield f"The reference has no entry for the parameter n_estimators of {name}."
    for method in ("fit", "predict"):
        if not entry.find(id=f"{name}.{method}"):
            yield f"The reference has no entry for {name}.{method}."


if __name__ == "__main__":
    pages = {
        path: BeautifulSoup(path.read_text("utf-8"), "html.parser")
        for path in SITE.rglob("*.html")
        if path.name != "404.html"  # Its links start at the root of a web server.
    }
    problems = {*bad_links(pages), *gaps_in_reference(pages)}
    sys.exit("\n".join(sorted(problems)) or None)
