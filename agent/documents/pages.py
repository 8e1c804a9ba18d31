"""HTML as text."""


def decode(body: bytes, charset: str | None) -> str:
    """As a browser does."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(f"text/html; charset={charset}" if charset else None, body)[1]


def article(url: str, html: str) -> str:
    """The main text, without the site's menus."""
    import trafilatura

    tree = trafilatura.load_html(html)
    if tree is None:  # a fragment, or plain text under the wrong type
        return html
    title = " ".join((tree.findtext(".//title") or "").split())
    tree.make_links_absolute(url, handle_failures="discard")  # type: ignore[no-untyped-call]
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return f"{title}\n\n{text or trafilatura.html2txt(html)}"


def whole(html: str) -> str:
    """All the text. In a receipt or a mail, what looks like a menu may be the point."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "lxml")
    for image in page("img"):  # its address can be the whole picture
        image.replace_with(str(image.get("alt", "")))
    return MarkdownConverter(escape_asterisks=False, escape_underscores=False).convert_soup(page)
