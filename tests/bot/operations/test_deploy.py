import json
import os
import pwd
import subprocess
from pathlib import Path

import click
import pytest
import yaml

from bot.cli import mynah
from bot.errors import CONFIG_EXIT_STATUS
from bot.features.systemd import cli as service
from tests.bot.operations.helpers import run
from tests.support import ROOT, require_program


def test_systemd_accepts_the_unit_and_rates_it_hardened(tmp_path):
    analyze = require_program("systemd-analyze", "apt install systemd")
    unit = tmp_path / "mynah.service"
    unit.write_text(run(tmp_path / "our 100% home", "service", "print", "--user", "nobody").stdout)
    assert f'"MYNAH_HOME={tmp_path}/our 100%% home"' in unit.read_text()
    assert f"RestartPreventExitStatus={CONFIG_EXIT_STATUS}\n" in unit.read_text()
    unit.write_text(unit.read_text().replace("User=nobody", "User=mynah"))
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "mynah.service" not in verified.stderr, verified.stderr
    rated = subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=50", unit], capture_output=True
    )
    assert rated.returncode == 0, rated.stdout[-200:]
    assert "quote" in run(tmp_path / 'a"\nUser=root', "service", "print").stderr


def test_install_writes_the_unit_and_starts_it(tmp_path, monkeypatch):
    me = pwd.getpwuid(os.geteuid())
    (programs := tmp_path / "bin").mkdir()
    for name, body in (("systemctl", f'echo "$@" >> {tmp_path}/calls'), ("sudo", 'exec "$@"')):
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    install = ("service", "install", "--unit-folder", tmp_path)
    monkeypatch.setattr(service, "ROOT_ID", me.pw_uid)
    assert "should not run as root" in run(tmp_path / "home", *install, env=env).stderr
    monkeypatch.setattr(service, "ROOT_ID", -1)
    assert "mynah setup" in run(tmp_path / "home", *install, env=env).stderr
    (tmp_path / "home").mkdir()
    assert run(tmp_path / "home", *install, env=env).status == 0
    assert (tmp_path / "mynah.service").read_text() == run(
        tmp_path / "home", "service", "print", env=env
    ).stdout
    assert (tmp_path / "cache/mynah").is_dir()
    assert (tmp_path / "calls").read_text() == "daemon-reload\nenable mynah.service\nrestart mynah.service\n"
    assert run(tmp_path / "home", "service", "uninstall", *install[2:], env=env).status == 0
    assert not (tmp_path / "mynah.service").exists()


@pytest.mark.parametrize("more", [[], ["-f", "compose.sandbox.yaml"]])
def test_compose_accepts_the_files(more):
    compose = require_program("docker-compose", "micromamba install -c conda-forge docker-compose")
    command = [compose, "-f", "compose.yaml", *more, "config", "--format", "json"]
    bot = json.loads(subprocess.check_output(command, cwd=ROOT / "deploy"))["services"]["mynah"]
    assert Path(bot["build"]["context"], bot["build"]["dockerfile"]).exists()
    assert bot["read_only"] and bot["cap_drop"] == ["ALL"]
    assert ("seccomp=unconfined" in bot["security_opt"]) == bool(more)


def test_the_clusters_files_start_commands_that_exist_and_probe_their_port():
    compose = require_program("docker-compose", "micromamba install -c conda-forge docker-compose")
    folder, env = ROOT / "deploy/cluster", os.environ | {"POSTGRES_PASSWORD": "secret"}
    composed = json.loads(
        subprocess.check_output([compose, "config", "--format", "json"], cwd=folder, env=env)
    )

    def probe_port(name, *arguments):
        command = mynah.get_command(click.Context(mynah), name)
        return command.make_context(name, list(arguments)).params["probes"][1]

    for name in ("serve", "worker"):
        node = composed["services"][name]
        assert f":{probe_port(*node['command'])}" in node["healthcheck"]["test"][-1]
    manifests = yaml.safe_load_all((folder / "kubernetes.yaml").read_text())
    serve, worker = (one["spec"]["template"]["spec"] for one in manifests if one["kind"] == "Deployment")
    for container in (*serve["containers"], *worker["containers"]):
        assert container["ports"] == [{"name": "probes", "containerPort": probe_port(*container["args"])}]
