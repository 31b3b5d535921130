"""The commands of the README and the tutorial, run as they are written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.service.harness import running
from tests.service.test_public_studies import DATA

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NUMBER = r"-?\d+\.\d+"
NHEFS, COLON = (ROOT / "docs/tutorial.md").read_text().split("## 8. A censored time")


def blocks(page, *languages):
    """`page` is a page's path, or a part of its text."""
    text = page if "\n" in page else (ROOT / page).read_text()
    found = re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A folder as `make run` leaves it, with this environment for its `.venv` and a free port."""
    folder = tmp_path_factory.mktemp("clone")
    (scripts := folder / ".venv" / "bin").mkdir(parents=True)
    (scripts / "activate").write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH")
    recipe = re.search(
        r"^run:.*\n\t.*\$\(BIN\)/intact ([^$]*)", (ROOT / "Makefile").read_text(), re.M
    )
    with running(folder) as start:
        (folder / "data").mkdir(mode=0o700)
        (folder / ".intact").symlink_to("data")
        server = start(*recipe[1].split())
        server.wait_for_output("demo:1 is ready")
        yield server


def follow(clone, page, before=""):
    """Run a page's blocks in one shell, and give what each of them printed."""
    script = ['set -euo pipefail; curl() { command curl -sS --fail-with-body "$@"; }', before]
    for language, code in blocks(page, "sh", "python"):
        if code != "make run\n":
            script += [
                code if language == "sh" else f"python -c {shlex.quote(code)}",
                r"printf '\0'",
            ]
    port = str(clone.http.base_url.port)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("INTACT_")}
    result = subprocess.run(
        ["bash", "-c", "\n".join(script).replace("127.0.0.1:8000", f"127.0.0.1:{port}")],
        cwd=clone.folder,
        env=environment | {"INTACT_PORT": port, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.split("\0")[:-1], result.stderr


def test_the_readme(clone):
    rng = np.random.default_rng(0)
    ldl, treated = rng.normal(4, 0.7, 300), rng.random(300) < 0.5
    study = {"age": rng.integers(40, 80, 300), "sex": rng.choice(["F", "M"], 300), "ldl": ldl}
    study["arm"] = np.where(treated, "statin", "placebo")
    study["ldl_change"] = -0.4 * ldl * treated + rng.normal(0, 0.3, 300)
    pl.DataFrame(study).write_csv(clone.folder / "study.csv")

    (demo, commands, python), _ = follow(clone, "README.md")
    [(_, shown)] = blocks("README.md", "json")
    assert json.loads(demo).keys() == json.loads(shown).keys()
    for field, value in json.loads(shown).items():
        assert json.loads(demo)[field] == pytest.approx(value, abs=1), field
    assert "statin:1 is ready" in commands
    assert float(python) == pytest.approx(-0.4 * 4.2, abs=0.3)


def follow_and_compare(clone, part):
    """Run a part of the tutorial, and find each line that it quotes."""
    outputs, notes = follow(clone, part)
    printed = [line for text in (notes, *outputs) for line in text.splitlines()]
    for line in "".join(code for _, code in blocks(part, "text")).splitlines():
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, line))).replace(r"\ ", " +")
        match = next(filter(None, (re.match(pattern, other) for other in printed)), None)
        assert match, line
        shown = [float(number) for number in re.findall(NUMBER, line)]
        # Another processor rounds differently, which sends the sampler down another path.
        assert list(map(float, match.groups())) == pytest.approx(shown, abs=0.7), line
    return outputs


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")
def test_the_tutorials_censored_time(clone):
    shutil.copy(DATA / "survival/colon.csv", clone.folder)
    follow_and_compare(clone, COLON)


def test_the_tutorial(clone):
    *_, dashboard_call, _, rolled_back = follow_and_compare(clone, NHEFS)
    assert json.loads(dashboard_call)["basis"] == "prior"
    assert rolled_back.endswith("nhefs@current is nhefs:1.\n")
    assert pl.read_csv(clone.folder / "effects.csv", infer_schema=False)["cate"].count() == 1629


def test_the_demo_has_the_cds_service_that_the_manual_calls(clone):
    variables = "KEY=$(cat .intact/admin.key) URL=http://127.0.0.1:8000"
    [output], _ = follow(clone, "docs/cds-hooks.md", variables)
    _, end = json.JSONDecoder().raw_decode(output)
    [card] = json.loads(output[end:])["cards"]
    assert len(card["extension"]["intact"]["missing"]) == 5


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)\)", PAGES[0].read_text()))
    assert linked >= {str(page.relative_to(ROOT)) for page in PAGES[1:]}
