import shlex

import pytest

from testbed.processes import environment
from tests.forks import run_forked
from tests.support import serving


@pytest.fixture(scope="module")
def api(new_backend, tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    with serving(new_backend(), database, api_keys="key", batch_chunk_rows=20) as client:
        client.headers["Authorization"] = "Bearer key"
        yield client


@pytest.fixture
def shell_options(api, tmp_path):
    variables = environment(url=api.base_url, api_key="key") | {"XDG_STATE_HOME": str(tmp_path)}
    return {"env": variables, "cwd": tmp_path, "text": True}


@pytest.fixture
def linc(shell_options):
    def run(arguments, status=0, **options):
        where = {name: shell_options[name] for name in ("env", "cwd")}
        done = run_forked(shlex.split(arguments), **where | options)
        assert done.returncode == status, done.stderr
        return done

    return run
