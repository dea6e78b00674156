import subprocess
import sys

import pandas as pd
import pytest

from graphpath import InputError, load_dataset, load_network
from graphpath.plugin import Context
from graphpath.plugin.registry import Registry

IMPORTS = "from graphpath.plugin import *\nfrom graphpath.data import *\n"
NETWORK = "PathwayNetwork([('p', 'P')], [('p', 'G')])"


def source(name="theirs", result=NETWORK, hook="register_sources"):
    spec = f"PathwaySource({name!r}, 'Theirs', lambda *_: {result})"
    return f"{IMPORTS}@hookimpl\ndef {hook}(register):\n    register({spec})\n"


@pytest.mark.slow
def test_built_ins_load_without_the_slow_libraries():
    code = (
        "import sys; from graphpath.plugin import Context\n"
        "print(Context().registry.failures, {'torch', 'sklearn', 'networkx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] set()\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("\nimport absent_module", "'absent_module' (at broken.py, line 2)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (source().replace("@hookimpl", ""), "registers nothing"),
        (source(hook="register_source"), "unknown hook"),
        (source().replace("(register)", "(add)"), "add"),
        (source(hook="register_models"), "not a Model"),
        (source() + "    register(42)", "registered a int"),
        (source() + "    1 / 0", "ZeroDivisionError"),
        (source("two words"), "may hold only"),
        (source().replace("lambda *_: ", ""), "must be a function"),
        (source("kegg"), "takes the name 'kegg'"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, code, reason):
    install("broken", code)
    install("sound", source("sound"))
    context = Context()
    [failure] = map(str, context.registry.failures)
    assert "'broken'" in failure and reason in failure
    assert "graphpath_plugins" in context.registry.origin(context.registry.source("kegg"))
    assert list(load_network("sound", context=context).ids) == ["p"]
    with pytest.raises(InputError, match="'broken'"):
        context.registry.source("theirs")


@pytest.mark.parametrize(
    ("result", "reason"),
    [("{}", "returned a dict"), ("[][0]", "IndexError"), ("PathwayNetwork([(1, 1)], [])", "gene")],
)
def test_nonsense_from_a_source_names_it(install, result, reason):
    install("odd", source(result=result))
    with pytest.raises(InputError, match=f"'theirs', from the plugin 'odd'.*{reason}"):
        load_network("theirs")


def test_a_loader_that_crashes_on_sight_does_not_stop_the_search(install):
    spec = "CohortLoader('fussy', '', lambda location: 1 / 0, print)"
    install("fussy", f"{IMPORTS}@hookimpl\ndef register_loaders(register):\n    register({spec})")
    with pytest.warns(RuntimeWarning, match="'fussy'.*ZeroDivisionError"):
        assert not Registry().cohort_loaders["fussy"].recognises("simulated")


def test_mistyped_names_get_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'reactome'"):
        Registry().source("Reactom")
    with pytest.raises(InputError, match="Did you mean 'lasso'"):
        Registry().model("laso")


def test_a_file_selects_its_own_source_unless_another_is_named(write):
    file, context = write("mine.py", source()), Context()
    assert context.registry.source(str(file)).name == "theirs"
    assert context.registry.source(str(file), "gmt").name == "gmt"
    assert context.files == [file]
    with pytest.raises(InputError, match="one pathway source"):
        context.registry.source(str(file), str(write("more.py", source("more"))))


@pytest.mark.parametrize("code", ["1 / 0", source("kegg"), None])
def test_a_file_that_cannot_be_used_stops_the_run(write, code):
    with pytest.raises(InputError, match=r"mine\.py"):
        Registry().source(str(write("mine.py", code)) if code else "absent/mine.py")


MODEL_FILE = """
from __future__ import annotations
import os, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from graphpath.plugin import *

class Level(Options):
    level: float = 0.5
    "The score that everyone gets."

@dataclass
class Constant:
    level: float
    def predict(self, cohort):
        return np.full(len(cohort), self.level)

def fit(training):
    if os.getpid() != PARENT:
        PROOF.touch()
    while not PROOF.exists():  # the calling process also fits, and must leave a task for a worker
        time.sleep(0.05)
    return Constant(training.options.level)

PARENT = os.getpid()
PROOF = Path(__file__).with_name("fitted-in-a-worker")

@hookimpl
def register_models(register):
    register(Model("constant", "One score", fit, Level))
"""


@pytest.mark.slow
def test_a_file_s_model_runs_in_worker_processes(cli, write, tmp_path):
    options = ["--plugin", write("my model.py", MODEL_FILE), "--model", "constant"]
    options += ["--repeats", 2, "--jobs", 2, "--set", "constant.level=0.25"]
    cli("run", *options, "--out", tmp_path / "run", timeout=300)
    assert set(pd.read_csv(tmp_path / "run" / "predictions.csv")["score"]) == {0.25}


def test_a_source_and_a_cohort_share_their_section():
    context = Context({"simulated.pathways": "30", "simulated.samples": "50"})
    network = load_network(context=context)
    assert (len(network.ids), len(load_dataset(network, context, cohort="simulated"))) == (30, 50)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("kegg", {"kegg.famlies": "no"}, "Did you mean 'kegg.families'"),
        ("kegg", {"kegg.families": "perhaps"}, "kegg.families='perhaps' is not valid"),
        ("ppi", {}, "Add --set ppi.interactions="),
        ("simulated", {"simulated.degree": 100}, "degree must be less than pathways"),
    ],
)
def test_bad_options_are_explained(name, settings, message):
    context = Context(settings)
    with pytest.raises(InputError, match=message):
        context.options(name, context.registry.source(name).options)


def test_settings_are_checked_against_the_core_and_every_plugin():
    Context({"batch": "site", "gmt.neighbours": 3}).check_settings()
    with pytest.raises(InputError, match=r"Did you mean 'kegg\.families'"):
        Context({"keg.families": False}).check_settings()
