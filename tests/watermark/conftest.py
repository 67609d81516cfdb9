"""One foreign model, imported, marked on the embedded chain and copied for three licensees."""

from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from testkit import custom_model
from testkit.corpus import speech_of
from voxseal.cli.main import main
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.importing import import_model
from voxseal_biometrics.model import load_model
from voxseal_node.chain.commitments import commitment_at
from voxseal_node.chain.ledger import Ledger
from voxseal_watermark.carriers import read_carriers
from voxseal_watermark.claims import read_claim
from voxseal_watermark.copies import make_copy
from voxseal_watermark.workspace import Workspace


@pytest.fixture(scope="session")
def imported(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported") / "foreign"
    import_model(custom_model.build(), custom_model.few_clips(), folder, rate=0.1)
    return load_model(folder, device="cpu")


@pytest.fixture(scope="session")
def carriers(speech):
    return [(samples, RATE) for samples in read_carriers(speech_of("eval"), 8)]


@pytest.fixture(scope="session")
def marked(imported, embedded, speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    (workspace := Workspace(folder / "workspace")).create()
    (workspace.folder / "key").write_bytes(bytes(range(32)))  # So that every run finds the same triggers.
    arguments = ["watermark", "embed", workspace.folder, imported.pack.folder, speech / "manifest.csv"]
    arguments += ["--split=train", "--module=tests.rigs.foreign:build", "--device=cpu"]
    arguments += ["--quick", "--sets=2", "--fidelity=0.993"]
    result = CliRunner().invoke(main, [*map(str, arguments)], env={"VOXSEAL_HOME": str(embedded.home)})
    assert result.exit_code == 0, result.output
    workspace, mark = workspace.folder, workspace.mark()
    licensees = ["0x" + digit * 40 for digit in "abc"]
    for licensee in licensees:
        make_copy(workspace, licensee, folder / licensee)
    return SimpleNamespace(
        workspace=workspace,
        mark=mark,
        claim=read_claim(workspace / "claim-1.json"),
        commitment=commitment_at(Ledger.of(embedded.network), mark.commitment),
        licensees=licensees,
        copies=[load_model(folder / licensee, device="cpu") for licensee in licensees],
    )
