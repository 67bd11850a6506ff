import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from nnbake.common.errors import BadInput
from nnbake.compiler import passes
from nnbake.ir.checker import check_graph

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def graphs_are_checked_after_each_pass():
    def checked(rewrite):
        def run(graph):
            rewrite(graph)
            try:
                check_graph(graph)
            except BadInput as error:  # tests that expect a refusal must not take this for one
                pytest.fail(f"after {rewrite.__name__}, {error}")

        return run

    with pytest.MonkeyPatch.context() as patch:
        for stage in ("SIMPLIFY", "FUSE"):
            patch.setattr(passes, stage, [checked(rewrite) for rewrite in getattr(passes, stage)])
        yield


@pytest.fixture(scope="session")
def shared():
    """The optional folder of third-party models and data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the ../shared folder of third-party models and data")
    return folder


@pytest.fixture(params=["arm-none-eabi-gcc", "zig"])
def compiler(request, monkeypatch):
    """Each route to a cross compiler in turn."""
    which = shutil.which
    if request.param == "zig":
        monkeypatch.setattr(shutil, "which", lambda name, **kw: None if "arm-none" in name else which(name, **kw))
    elif not which(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param
