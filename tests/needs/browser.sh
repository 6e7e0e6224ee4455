# shellcheck shell=bash
# The web page's tests drive a real browser.
need chromium:chromium chromedriver:chromium-driver
