"""The manual points only at what exists."""

import re

import pytest

pytestmark = pytest.mark.once


def test_threat_model_names_real_tests(root):
    sources = "".join(each.read_text() for each in (root / "tests/e2e").glob("*.py"))
    named = re.findall(r"`(test_\w+)`", (root / "docs/security.md").read_text())
    assert len(named) >= 6 and [name for name in named if f"def {name}(" not in sources] == []


def test_links_lead_to_files_and_headings(root):
    for page in *root.glob("*.md"), *root.glob("docs/*.md"):
        for path, anchor in re.findall(r"]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = ["", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)]
            assert target.exists() and anchor in anchors, (page.name, path, anchor)
