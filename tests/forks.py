"""`linc` in a process of its own, forked from one that has already imported the service.

Importing takes far longer than most commands. Tests of the start itself run the real program.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from sqlalchemy import event

from service.cli.main import main
from service.store.database import connect, migrate
from testbed.processes import ROOT, Server

FORKS = multiprocessing.get_context("forkserver")
# A fork runs the main script again, which imports pytest.
PRELOADED = [__name__, "pytest", "service.api.app", "service.backends.factory"]
# The service imports these when it first needs them.
PRELOADED += ["psycopg", "sklearn.cluster", "sklearn.feature_extraction.text", "uvicorn"]
FORKS.set_forkserver_preload(PRELOADED)


def _run(arguments, env, cwd, files):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # so that it follows that environment
    for descriptor, path in enumerate(files):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["linc", *arguments]
    main()


class Forked:
    """The part of `subprocess.Popen` that tests use. `files` are its three standard streams."""

    def __init__(self, arguments, env, cwd, files):
        self._process = FORKS.Process(target=_run, args=(arguments, env, cwd, files), daemon=True)
        self._process.start()
        self.kill = self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()


class ForkedGateway(Server):
    def __init__(self, *flags, **settings):
        super().__init__(["serve", *flags, "--port"], **settings)

    def _start(self):
        files = [os.devnull, self._log.name, self._log.name]
        self.process = Forked(self._command, self._environment, ROOT, files)


def run_forked(arguments, env, cwd, input=""):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("in", "out", "err")]
        for path, text in zip(files, (input, "", ""), strict=True):
            path.write_text(text)
        status = Forked(arguments, env, cwd, files).wait()
        return CompletedProcess(arguments, status, *(path.read_text() for path in files[1:]))


def _migrate_until(database_url, words):
    engine = connect(database_url)

    @event.listens_for(engine, "after_cursor_execute")
    def kill(connection, cursor, statement, *_):
        if words in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    migrate(engine)


def kill_a_migration(database_url, words):
    """Migrate in a process that is killed after the first statement with these words."""
    process = FORKS.Process(target=_migrate_until, args=(database_url, words))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
