"""Mynah must install where there is no compiler and no libolm."""

import subprocess
import sys
import tomllib
from importlib.metadata import distribution

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support import ROOT


def installed_for(requirements, extras=(), seen=None):
    seen = set() if seen is None else seen
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        applies = not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and (key := (requirement.name, *sorted(requirement.extras))) not in seen:
            seen.add(key)
            yield (package := distribution(requirement.name))
            yield from installed_for(package.requires or (), requirement.extras, seen)


def test_no_dependency_had_to_be_compiled():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wheels = {package.name: package.read_text("WHEEL") for package in installed_for(project["dependencies"])}
    # A published wheel is tagged "any", "manylinux" or "musllinux"; plain "linux" is one that was built here.
    assert "matrix-nio" in wheels
    assert [name for name, wheel in wheels.items() if "-linux_" in (wheel or "")] == []


def test_matrix_encryption_needs_no_libolm():
    code = "import sys; sys.modules['olm'] = None; import nio.crypto; print(nio.crypto.ENCRYPTION_ENABLED)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def test_only_their_own_modules_need_the_parser_and_the_decompressor():
    code = """
import sys
sys.modules.update(zstandard=None, tree_sitter=None, tree_sitter_bash=None)
import bot.app, bot.features.shell.install, bot.features.importers.hermes, bot.features.importers.openclaw
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_the_pinned_versions_install_on_the_oldest_python():
    oldest = {"python_version": "3.11", "python_full_version": "3.11.0"}
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line and not line.startswith("#")]
    pins = {canonicalize_name(pin.name): pin for pin in pins if not pin.marker or pin.marker.evaluate(oldest)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    too_new = [
        package.name
        for package in installed_for(project["dependencies"])
        if (pin := pins.get(canonicalize_name(package.name)))
        and package.version in pin.specifier
        and "3.11.0" not in SpecifierSet(package.metadata.get("Requires-Python", ""))
    ]
    assert too_new == []
