"""Headless Chromium, with no network, and a report in it as a user sees it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--window-size=1280,1000",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
CELLS = """return [...arguments[0].querySelectorAll('tbody tr')]
    .map(row => [...row.cells].map(cell => cell.innerText.trim()))"""
# From the middle of the canvas, which is where a driver's offsets start.
OFFSET = """const [canvas, x, y] = arguments, {scales} = Chart.getChart(canvas);
canvas.scrollIntoView({block: 'center'});
return [scales.x.getPixelForValue(x) - canvas.clientWidth / 2,
        y === null ? 0 : scales.y.getPixelForValue(y) - canvas.clientHeight / 2].map(Math.round)"""
# A timeline is unpacked in the background, and painted in the next frame.
UNTIL_PAINTED = """const done = arguments[0];
const wait = () => document.querySelector('[aria-busy=true]')
    ? setTimeout(wait, 10) : requestAnimationFrame(() => requestAnimationFrame(done));
wait()"""
# It gives the pixels of a time, and of the first slice with a name and a category, on the canvas.
TIMELINE = """const view = document.querySelector('.timeline').view, {drawing} = view.scene;
const x = time => view.painter.x(time), y = slice => view.painter.middleOf(slice);
const find = (name, category) => drawing.where(
    slice => drawing.nameOf(slice) === name && drawing.categoryOf(slice) === category)[0];
"""


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, browser, path, scheme="light"):
        self.browser = browser
        feature = {"name": "prefers-color-scheme", "value": scheme}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        browser.get(path.as_uri())

    def all(self, selector):
        self.browser.execute_async_script(UNTIL_PAINTED)
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.all(selector)[0]

    def text(self, selector):
        return self.one(selector).text

    def rows(self, selector):
        return self.browser.execute_script(CELLS, self.one(selector))

    def click(self, section, label):
        (target,) = [each for each in self.all(f"{section} :is(button, a)") if each.text == label]
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()

    def choose(self, selector, label):
        Select(self.one(selector)).select_by_visible_text(label)

    def point(self, canvas, x, y=None):
        offset = self.browser.execute_script(OFFSET, self.one(canvas), x, y)
        return ActionChains(self.browser, duration=0), self.one(canvas), *offset

    def click_chart(self, canvas, x, y=None):
        actions, *place = self.point(canvas, x, y)
        actions.move_to_element_with_offset(*place).click().perform()

    def drag(self, canvas, start, end):
        _, *to = self.point(canvas, end)
        actions, *place = self.point(canvas, start)
        actions.move_to_element_with_offset(*place).click_and_hold()
        actions.move_to_element_with_offset(*to).release().perform()

    def chart(self, canvas, expression):
        """Of `chart`, as Chart.js has it."""
        script = f"const chart = Chart.getChart(arguments[0]); return {expression}"
        return self.browser.execute_script(script, self.one(canvas))

    def sections(self):
        return [each.get_attribute("id") for each in self.all("section")]

    def timeline(self, expression, *arguments):
        """Of `view`, the timeline that is shown."""
        self.all(".timeline")
        return self.browser.execute_script(f"{TIMELINE} return {expression}", *arguments)

    def details(self):
        labels, values = (self.all(f".details {tag}") for tag in ("dt", "dd"))
        return {label.text: value.text for label, value in zip(labels, values, strict=True)}

    def on_timeline(self, x, y):
        canvas = self.one("#timeline canvas")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
        return canvas, round(x - canvas.rect["width"] / 2), round(y - canvas.rect["height"] / 2)

    def click_timeline(self, x, y):
        actions = ActionChains(self.browser, duration=0)
        actions.move_to_element_with_offset(*self.on_timeline(x, y)).click().perform()

    def click_slice(self, name, category):
        middle = "[x(drawing.start[slice] + drawing.lengthOf(slice) / 2), y(slice)]"
        self.click_timeline(
            *self.timeline(f"(slice => {middle})(find(...arguments))", name, category)
        )

    def click_memory(self, time):
        self.click_timeline(*self.timeline(f"[x({time}), view.scene.bands.at(-1).top + 20]"))

    def drag_timeline(self, start, end, on_axis=False):
        start, end = (
            self.on_timeline(x, 10 if on_axis else 60)
            for x in self.timeline(f"[{start}, {end}].map(x)")
        )
        actions = ActionChains(self.browser, duration=0)
        actions.move_to_element_with_offset(*start).click_and_hold()
        actions.move_to_element_with_offset(*end).release().perform()

    def wheel_timeline(self, time, pixels):
        """With Ctrl held."""
        origin = ScrollOrigin.from_element(*self.on_timeline(self.timeline(f"x({time})"), 60))
        actions = ActionChains(self.browser, duration=0).key_down(Keys.CONTROL)
        actions.scroll_from_origin(origin, 0, pixels).key_up(Keys.CONTROL).perform()

    def colour_at(self, name, category, time):
        """In that slice's row."""
        pixel = f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(view.canvas, -x({time}) | 0, 7 - y(find(...arguments)) | 0);
            return [...copy.getImageData(0, 0, 1, 1).data] }}"""
        return "#" + bytes(self.timeline(f"(() => {pixel})()", name, category)[:3]).hex()

    def faults(self):
        """Errors, and anything that it tried to load."""
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource')")
        return self.browser.get_log("browser") + loaded
