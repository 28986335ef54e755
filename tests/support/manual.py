"""The manual's samples, as they stand in its pages."""

import re

from tests.support.programs import ROOT


def samples(page, language="python"):
    return [text for kind, text in blocks(page) if kind == language]


def blocks(page):
    """Each block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def file_of(sample):
    """The file that a sample's first line names, if it names one."""
    found = re.match(r"# (\S+\.py)\n", sample)
    return found and found[1]


def add_to_its_file(folder, sample):
    with (folder / file_of(sample)).open("a") as file:
        file.write(f"\n{sample}")
