"""A page in a real Chromium. Any error in its console fails the test."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect


@pytest.fixture
async def page():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = await browser.new_page(timezone_id="UTC")
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        expect.set_options(timeout=15_000)
        yield page
        await browser.close()
    assert problems == []
