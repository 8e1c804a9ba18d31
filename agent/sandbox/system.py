"""The part of the host that commands see under bubblewrap and sandlock."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
WRAPPERS = Path(__file__).with_name("bin")
PROGRAMS = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
# Not all of /etc, which also holds keys, passwords and services' environment files.
SETTINGS = (
    *("alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "localtime"),
    *("hosts", "resolv.conf", "services", "protocols", "mime.types", "fonts", "java-*", "ImageMagick-*"),
    *("debian_version", "*-release"),  # pip reads them, and stops at one that exists but cannot be read
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust", "crypto-policies"),
)


def without(hidden: Sequence[Path], paths: Sequence[Path]) -> list[Path]:
    """The `paths` that exist, where a folder that holds a hidden one is replaced by its other contents."""
    kept = []
    for path in paths:
        real = path.resolve()
        if real in hidden or not real.exists():
            continue
        if any(secret.is_relative_to(real) for secret in hidden):
            kept += without(hidden, [child for child in path.iterdir() if not child.is_symlink()])
        else:
            kept.append(path)
    return kept


@cache
def _python() -> tuple[Path, ...]:
    """Mynah's own interpreter, if the system has none for `execute_code`."""
    return () if shutil.which("python3", path=PATH) else (Path(sys.base_prefix),)


@cache
def folders(hidden: Sequence[Path]) -> list[Path]:
    settings = [path for pattern in SETTINGS for path in Path("/etc").glob(pattern)]
    return without(hidden, [*(Path("/", name) for name in PROGRAMS), *settings, *_python(), WRAPPERS])


def environment(home: str) -> dict[str, str]:
    path = [str(WRAPPERS), PATH, *(f"{prefix}/bin" for prefix in _python()), f"{home}/.local/bin"]
    basics = {"PATH": ":".join(path), "HOME": home, "LANG": "C.UTF-8", "TERM": "dumb"}
    return basics | {"TAR_OPTIONS": "--no-same-owner"}  # not even root may give files away here
