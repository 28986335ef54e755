"""Makes docs/console.png from the demo. Run it with `make screenshot`."""

import contextlib
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.install_browser import system_chromium
from tests.support.programs import Program, environment
from tests.support.up import LINK, UP


def main(target: Path) -> None:
    demo = Program(*UP, "--demo", env=environment())
    with contextlib.ExitStack() as stack:
        # In order, so that the demo removes its data.
        stack.callback(demo.stop)
        link = demo.expect(LINK, timeout=90)[0]
        demo.expect(r"success +images\.")
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=system_chromium())
        page = browser.new_page(
            viewport={"width": 1360, "height": 764}, device_scale_factor=2, color_scheme="light"
        )
        page.goto(link)
        page.locator("canvas").first.wait_for()
        # The side bar's counts come with the first live update.
        page.locator("#side [data-count]:not(:empty)").first.wait_for()
        page.screenshot(path=target, animations="disabled")
    print(f"Wrote {target}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("console.png"))
