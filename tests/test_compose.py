"""What Compose makes of its files and a user's `.env`. No container is started."""

import json
import os
import re
import shutil
import subprocess

import pytest

from service.settings import Settings
from testbed.processes import ROOT
from tests.support import missing

KEY = "LINC_API_KEYS=key\n"
EXAMPLE = (ROOT / ".env.example").read_text()


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            found = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if found.returncode == 0 and not found.stdout.startswith("1."):
                return command
    return missing("Docker Compose")


@pytest.fixture
def services(compose, tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "docker", tmp_path / "docker")

    def read(env, *overlays):
        (tmp_path / ".env").write_text(env)
        files = ["--file=docker-compose.yml", *(f"--file=docker/compose.{x}.yml" for x in overlays)]
        done = subprocess.run(
            [*compose, *files, "config", "--format=json"],
            cwd=tmp_path,
            env={name: os.environ[name] for name in ("PATH", "HOME")},
            capture_output=True,
            text=True,
        )
        if done.returncode or done.stderr:
            raise ValueError(done.stderr)
        return json.loads(done.stdout)["services"]

    return read


def published(services):
    return [(x["host_ip"], x["published"]) for s in services.values() for x in s.get("ports", ())]


def test_every_setting_arrives(services):
    given = {f"LINC_{name.upper()}": f"own-{name}" for name in Settings.model_fields}
    given["LINC_BACKEND_EXTRA_BODY"] = '{"chat_template_kwargs": {"enable_thinking": false}}'
    env = "".join(f"{name}={value}\n" for name, value in given.items())
    assert given.items() <= services(env)["gateway"]["environment"].items()


def test_the_example_needs_only_a_key_and_shows_the_defaults(services, monkeypatch):
    with pytest.raises(ValueError, match="set LINC_API_KEYS"):
        services(EXAMPLE)
    plain = services(EXAMPLE + KEY)
    spelled_out = services(re.sub(r"(?m)^# (?=[A-Z_]+=)", "", EXAMPLE) + KEY)
    settings = []
    for stack in (plain, spelled_out):
        for name, value in stack["gateway"].pop("environment").items():
            monkeypatch.setenv(name, value)
        settings.append(Settings())
    assert (plain, settings[0]) == (spelled_out, settings[1])
    assert (settings[0].backend, settings[0].backend_url) == ("vllm", "http://vllm:8000")


@pytest.mark.parametrize("overlays", [[], ["cpu"], ["scale"], ["cpu", "scale"]])
def test_one_port_is_published_and_on_loopback_unless_asked(services, overlays):
    assert published(services(KEY, *overlays)) == [("127.0.0.1", "8000")]
    asked = services(KEY + "LINC_BIND=0.0.0.0\nLINC_PORT=9000\n", *overlays)
    assert published(asked) == [("0.0.0.0", "9000")]


def test_another_model_on_two_cards_needs_only_the_env_file(services):
    env = KEY + "VLLM_MODEL=own/model\nVLLM_GPUS=2\nVLLM_ARGS=--quantization fp8\n"
    vllm = services(env)["vllm"]
    assert vllm["command"] == [
        "own/model",
        "--max-model-len=auto",
        "--gpu-memory-utilization=0.92",
        "--tensor-parallel-size=2",
        *("--quantization", "fp8"),
    ]
    assert vllm["deploy"]["resources"]["reservations"]["devices"][0]["count"] == 2
    on_cpu = services(env + "VLLM_CONTEXT=2048\n", "cpu")["vllm"]
    assert on_cpu["command"] == ["own/model", "--max-model-len=2048", "--quantization", "fp8"]
    assert "deploy" not in on_cpu


def test_servers_of_ones_own_replace_the_stacks(services):
    stack = services(KEY + "VLLM_SCALE=0\nEMBEDDER_SCALE=0\n")
    assert (stack["vllm"]["scale"], stack["embedder"]["scale"]) == (0, 0)
