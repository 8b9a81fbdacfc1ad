"""Someone at the page, with the steps that many tests take."""

from playwright.sync_api import expect

from tests.support.deployment import TOKEN
from tests.support.palette import truth

KEYS = {"red": "1", "green": "2", "blue": "3"}


class Visitor:
    def __init__(self, context):
        self.errors, self.expected, self.requests = [], [], []
        context.on("request", lambda request: self.requests.append(request))
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page = context.new_page()
        self.press, self.type = self.page.keyboard.press, self.page.keyboard.type
        self.image = self.page.locator(".stage img")

    def open(self, project, view=None):
        self.page.goto(f"{project.server}/#token={TOKEN}&project={project.name}")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        if view:
            self.go(view)
        return self.page

    def go(self, view):
        link = self.page.get_by_role("navigation").get_by_role("link", name=view)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def shown(self):
        return self.image.get_attribute("alt")

    def label(self, count):
        """Rightly, by number key. Gives the ids."""
        ids = []
        for _ in range(count):
            ids.append(self.shown())
            self.press(KEYS[truth(ids[-1])])
        return ids

    def saving(self, state="All saved"):
        expect(self.page.locator(".save-state")).to_have_text(state)

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def drop(self, target, *paths):
        """As from a file manager, which only the DevTools protocol can imitate."""
        target.scroll_into_view_if_needed()
        box, session = target.bounding_box(), self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send(
                "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
            )

    def tab_to(self, target):
        target.wait_for(state="attached")
        for _ in range(200):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")


def files(contents):
    return [{"name": name, "mimeType": "", "buffer": data} for name, data in contents.items()]
