"""Checking that a refused command left a folder as it was."""


def contents(folder):
    """The bytes of every file under the folder, hidden ones included, and None for everything else there."""
    return {path.relative_to(folder): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def assert_refused(run, folder, name):
    """`run` invokes a command, which must name that file, exit with 2 and change nothing in the folder."""
    before = contents(folder)
    result = run()
    assert (result.exit_code, f"edited since: {name}. Move" in result.stderr) == (2, True), result.output
    assert contents(folder) == before
