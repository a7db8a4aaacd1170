"""Finding and starting a Chromium."""

import os
import shutil

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_MAC_APPS = (
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


def find(playwright):
    places = (*map(shutil.which, _NAMES), *_MAC_APPS, playwright.chromium.executable_path)
    return os.environ.get("CHROMIUM") or next(
        (path for path in places if path and os.path.exists(path)), None
    )


def launch(playwright, **options):
    path = find(playwright)
    return path and playwright.chromium.launch(executable_path=path, args=list(_QUIET), **options)
