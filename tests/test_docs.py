import re
from pathlib import Path

import pytest

from tests.support import activity_spec, untrained_activity_run, untrained_posture_run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_examples_run(dad, study, capsys):
    Path("simulated-dad").symlink_to(dad)
    Path("simulated-study").symlink_to(study)
    untrained_activity_run("runs/demo/activity", activity_spec())
    untrained_posture_run("runs/demo/posture")
    printed = []
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(example, {})
        printed.append(capsys.readouterr().out.splitlines())
    assert [len(lines) for lines in printed] == [24, 10]
    assert printed[0][0] == "0.0 normal_driving [] {}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
