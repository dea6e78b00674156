"""Using a page as its reader does."""

#: Whatever is wider than the box that should hold it.
CLIPPED = """() => [document.documentElement, ...document.querySelectorAll(".scroll, td, th, nav")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1)
    .map((box) => box.textContent.slice(0, 80))"""


def number(text):
    return float(text.replace("\N{MINUS SIGN}", "-").lstrip("<> ").rstrip("%"))


def column(table, heading):
    headings = table.locator("th").all_text_contents()
    return table.locator(f"td:nth-child({headings.index(heading) + 1})").all_text_contents()


def search(within, query):
    """With real keystrokes, which `fill` does not send."""
    box = within.get_by_role("searchbox")
    box.press("ControlOrMeta+a")
    box.press("Backspace")
    box.page.keyboard.type(query)
    assert box.input_value() == query


def download(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value


def saved(page, button):
    return download(page, button).path()


def on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("new Promise(requestAnimationFrame)")
    return page
