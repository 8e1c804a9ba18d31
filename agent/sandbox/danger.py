"""Says why a shell command needs consent where nothing contains it. A pure function: nothing is run.

This catches a model's mistakes and plain attempts. It is no boundary: a script in a file is not looked into.
"""

import posixpath
import re
from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase

from agent.sandbox.syntax import UNKNOWN, ParsedScript, Unreadable, normalise, parse
from i18n import english

MAX_LENGTH = 10_000
MAX_PIECES = 300  # commands and nested scripts in one line, besides the line itself
MAX_WORK = 4 * MAX_LENGTH  # their characters and words together, since each wrapper repeats the rest
Words = tuple[str, ...]


class Danger(StrEnum):
    DELETION = english("deletes files in bulk")
    DISK = english("writes to a disk or a device")
    SQL = english("changes or drops a whole table")
    DOWNLOAD = english("runs something that it downloads")
    GIT = english("discards git history or uncommitted work")
    PERMISSIONS = english("changes permissions, owners or accounts")
    PRIVILEGE = english("runs as another user")
    SENSITIVE = english("touches a sensitive path")
    STOPPING = english("can stop Mynah or the machine")
    NETWORK = english("uses the network")
    UNREADABLE = english("holds code that cannot be checked")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = _names("sh bash dash zsh ksh ash fish csh tcsh")
INTERPRETERS = _names("python pypy perl ruby node nodejs php lua deno bun tclsh osascript pwsh")
ELEVATORS = _names("sudo doas su runuser pkexec")
# These take operands of their own before the command, so any later word may be the command.
LOOSE_WRAPPERS = _names("su runuser flock chroot taskset chrt script nsenter unshare parallel uv tmux screen")
WRAPPERS = (
    _names("env nice ionice nohup timeout time command builtin exec xargs busybox watch stdbuf setsid strace")
    | _names("systemd-run coproc")
    | ELEVATORS
    | LOOSE_WRAPPERS
)
RESERVED = _names("{ } ! then do done fi else elif esac if for while until case alias hash enable")
DATABASES = _names("psql mysql mariadb sqlite duckdb sqlcmd clickhouse-client")
WRITERS = _names("cp mv tee install ln rm truncate touch rsync unlink rmdir chmod")
ALWAYS = {
    Danger.DISK: _names("mkfs mke2fs mkswap fdisk sfdisk gdisk sgdisk parted wipefs blkdiscard shred")
    | _names("cryptsetup lvremove vgremove pvremove mount umount diskutil"),
    Danger.SQL: _names("dropdb"),
    Danger.PERMISSIONS: _names("chown chgrp chattr setfacl setcap passwd chpasswd useradd usermod userdel")
    | _names("visudo iptables nft ufw"),
    Danger.PRIVILEGE: ELEVATORS,
    Danger.SENSITIVE: _names("crontab"),
    Danger.STOPPING: _names("kill pkill killall shutdown reboot halt poweroff init telinit mynah"),
    Danger.NETWORK: _names("curl wget aria2c nc ncat netcat socat ssh scp sftp ftp telnet"),
}
SECRETS = _names(".ssh .gnupg .aws .kube .docker .netrc .pgpass .git-credentials .env .mynah mynah.db")
SECRETS |= _names(".bashrc .bash_profile .profile .zshrc .config")
SECRET_PATHS = (
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/etc/ssh",
    "/proc/*/environ",
)
SYSTEM = re.compile(r"/(etc|boot|usr|bin|sbin|lib\d*|var/(lib|spool)|sys|proc)(/|$)|/$")
DEVICE = re.compile(r"/dev/(?!(null|zero|stdout|stderr|tty|fd/\d+|shm/.*|(tcp|udp)/.*)$)")
STOP_VERBS = _names(
    "stop restart kill disable mask down rm prune reboot poweroff halt isolate unload bootout"
)
RUNS_CODE = re.compile(r"LD_\w+|BASH_ENV|ENV|PS4|GIT_(SSH\w*|PAGER|EDITOR|EXTERNAL_DIFF|CONFIG\w*)")


def judge(command: str, home: str = "", workspace: str = "") -> list[Danger]:
    """What is dangerous in `command`, when run in `workspace` by a Mynah that lives in `home`."""
    if len(command) > MAX_LENGTH or len(normal := normalise(command)) > MAX_LENGTH:
        return [Danger.UNREADABLE]
    found: set[Danger] = set()
    # The shell runs the raw text and a person reads the normal form: either may hide what the other shows.
    pending: list[str | Words] = [command] if normal == command else [command, normal]
    seen: set[str | Words] = set()
    work = 0
    while pending and len(seen) <= MAX_PIECES and work <= MAX_WORK:
        if (piece := pending.pop()) in seen:
            continue
        seen.add(piece)
        results = _command(piece) if isinstance(piece, tuple) else _script(piece, home, workspace)
        for result in results:
            if isinstance(result, Danger):
                found.add(result)
            else:
                pending.append(result)
                if (work := work + len(result)) > MAX_WORK:
                    break
    if pending:
        found.add(Danger.UNREADABLE)
    programs = {_name(piece[0]) for piece in seen if isinstance(piece, tuple)}
    if Danger.UNREADABLE in found and programs & {"curl", "wget"}:
        found.add(Danger.DOWNLOAD)
    return [danger for danger in Danger if danger in found]


def _script(text: str, home: str, workspace: str) -> Iterator[Danger | Words]:
    try:
        script = parse(text)
    except Unreadable:
        yield Danger.UNREADABLE
        return
    if UNKNOWN in text or any(map(RUNS_CODE.fullmatch, script.assigned)):
        yield Danger.UNREADABLE
    yield from script.commands
    yield from _writes(script.written)
    yield from _sql(script)
    if script.recursive:
        yield Danger.STOPPING
    if any(_is_sensitive(word, home, workspace) for word in script.words):
        yield Danger.SENSITIVE
    if any(word.startswith(("/dev/tcp/", "/dev/udp/")) for word in script.words):
        yield Danger.NETWORK


def _command(words: Words) -> Iterator[Danger | str | Words]:
    """The dangers of one simple command, and the scripts and commands that it would run in turn."""
    name, arguments = _name(words[0]), words[1:]
    if name in RESERVED or UNKNOWN in words[0] or (name != "[" and re.search(r"[*?\[]", words[0])):
        yield Danger.UNREADABLE
    yield from (danger for danger, names in ALWAYS.items() if name in names)
    if name in WRITERS or (name == "sed" and _has(arguments, "i", "--in-place")):
        yield from _writes(_operands(arguments)[-1:] if name in ("cp", "rsync") else _operands(arguments))
    if name in WRAPPERS and not (name == "command" and arguments[:1] in (("-v",), ("-V",))):
        yield from _wrapped(name, arguments)
    elif name in SHELLS and _has(arguments, "c"):
        yield from _operands(arguments) or [Danger.UNREADABLE]
    elif name in SHELLS | INTERPRETERS | {"source", "."}:
        if not _runs_a_file(name, arguments):
            yield Danger.UNREADABLE
    elif name in ("eval", "trap"):
        yield " ".join(arguments if name == "eval" else _operands(arguments)[:1])
    elif name == "git":
        yield from _git(arguments)
    elif name == "find":
        yield from _find(arguments)
    elif name == "dd":
        yield from _writes([word[3:] for word in arguments if word.startswith("of=")])
    elif danger := _by_options(name, arguments):
        yield danger


def _by_options(name: str, arguments: Words) -> Danger | None:
    text = " ".join(arguments)
    if name == "rm" and (_has(arguments, "rR", "--recursive") or "*" in text or UNKNOWN in text):
        return Danger.DELETION
    if name == "rsync" and any(word.startswith(("--del", "--remove")) for word in arguments):
        return Danger.DELETION
    if name == "rsync" and ":" in text:
        return Danger.NETWORK
    is_plain_mode = re.fullmatch(r"[uga]*\+x|0?[67][045]{2}", text.split(" ")[0])
    if name == "chmod" and (UNKNOWN in text or not is_plain_mode or _has(arguments, "R", "--recursive")):
        return Danger.PERMISSIONS
    managers = ("systemctl", "service", "launchctl", "supervisorctl", "docker", "docker-compose", "podman")
    if name in managers and (STOP_VERBS.intersection(arguments) or UNKNOWN in text):
        return Danger.STOPPING
    if name in ("docker", "podman") and {"run", "exec"}.intersection(arguments):
        return Danger.UNREADABLE
    if name in ("awk", "gawk", "mawk") and re.search(r'system\s*\(|\|\s*("|getline)', text):
        return Danger.UNREADABLE
    if name in ("pip", "npm", "apt", "apt-get", "cargo", "gem", "brew") and "install" in arguments:
        return Danger.NETWORK
    return None


def _wrapped(name: str, arguments: Words) -> Iterator[Danger | str | Words]:
    """Each place where the command may start, since only the wrapper knows which options take a value."""
    fed = (UNKNOWN,) if name in ("xargs", "parallel") else ()
    if name == "env" and _has(arguments, "S", "--split-string"):
        yield Danger.UNREADABLE
    for index, word in enumerate(arguments):
        if RUNS_CODE.fullmatch(word.partition("=")[0]):
            yield Danger.UNREADABLE
        if re.match(r"-|\d|\w+=", word):
            continue
        yield (*arguments[index:], *fed)
        if name == "watch" or name in LOOSE_WRAPPERS:  # they hand text to a shell
            yield " ".join(arguments[index:])
        if name not in LOOSE_WRAPPERS and not (index and arguments[index - 1].startswith("-")):
            return


def _runs_a_file(name: str, arguments: Words) -> bool:
    """As opposed to code on its command line or its input."""
    if arguments in (("--version",), ("-V",)) or (name == "python" and arguments[:1] == ("-m",)):
        return True
    harmless = r"-[eux]+" if name in SHELLS else r"-[uBI]+"
    script = next((word for word in arguments if not re.fullmatch(harmless, word)), "-")
    return not (script.startswith(("-", "+", "/dev/", "/proc/")) or UNKNOWN in script or script == "eval")


def _git(arguments: Words) -> Iterator[Danger]:
    while arguments and arguments[0].startswith("-"):
        if arguments[0] == "-c" and not "".join(arguments[1:2]).startswith(("user.", "color.")):
            yield Danger.UNREADABLE  # a setting can name a program to run
        arguments = arguments[2 if arguments[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1 :]
    verb, rest = "".join(arguments[:1]), arguments[1:]
    destructive = {
        "push": _has(rest, "fd", "--force-with-lease", "--delete", "--mirror", "--prune")
        or any(word.startswith(("+", ":")) for word in rest),
        "reset": _has(rest, "", "--hard"),
        "clean": not _has(rest, "n", "--dry-run"),
        "branch": _has(rest, "DMf", "--force"),
        "checkout": _has(rest, "fB", "--force") or "--" in rest or "." in rest,
        "switch": _has(rest, "fC", "--force", "--discard-changes"),
        "restore": "--staged" not in rest or _has(rest, "W", "--worktree"),
        "rm": _has(rest, "rf", "--force"),
        "stash": rest[:1] in (("drop",), ("clear",)),
        "reflog": rest[:1] in (("expire",), ("delete",)),
        "gc": _has(rest, "", "--prune"),
        "update-ref": True,
        "filter-branch": True,
        "filter-repo": True,
    }
    if destructive.get(verb) or UNKNOWN in verb or (verb in destructive and UNKNOWN in "".join(rest)):
        yield Danger.GIT
    if verb in ("push", "pull", "fetch", "clone"):
        yield Danger.NETWORK


def _find(arguments: Words) -> Iterator[Danger | Words]:
    for index, word in enumerate(arguments):
        if word == "-delete":
            yield Danger.DELETION
        elif word in ("-exec", "-execdir", "-ok", "-okdir") and (command := arguments[index + 1 :]):
            yield tuple(part.replace("{}", UNKNOWN) for part in command)


def _sql(script: ParsedScript) -> Iterator[Danger]:
    """SQL reaches a client by options, pipes and here-documents, so all of the line's text is read."""
    if not any(_name(word) in DATABASES for word in script.words):
        return
    for text in (*script.words, *script.documents):
        # Quoted text and comments cannot supply a WHERE. An option is not a comment.
        text = re.sub(r"^(--\w+=|-[ce](?=\w))", "", text)
        bare = re.sub(r"'[^']*'|/\*.*?\*/|--[^\n]*", " ", text, flags=re.DOTALL).lower()
        for statement in bare.split(";"):
            changes = re.search(r"\bdelete\s+from\b|\bupdate\s+\S+\s.*?\bset\b", statement, re.DOTALL)
            everything = not re.search(r"\bwhere\b(?!\s+(1\s*=\s*1|1|true)\s*$)", statement)
            if (changes and everything) or re.search(r"\b(drop|truncate)\s+\S", statement):
                yield Danger.SQL


def _writes(targets: list[str]) -> Iterator[Danger]:
    for target in map(_tidy, targets):
        if DEVICE.match(target):
            yield Danger.DISK
        elif SYSTEM.match(target) or target == "~":
            yield Danger.SENSITIVE
        elif target.startswith(UNKNOWN):
            yield Danger.UNREADABLE


def _is_sensitive(word: str, home: str, workspace: str) -> bool:
    path = _tidy(re.sub(r"^([\w-]+=)?@?", "", word))
    if workspace and f"{path}/".startswith(f"{workspace}/"):
        path = path.removeprefix(workspace).lstrip("/")
    parts = path.split("/")
    # Above a workspace lie the others, and then Mynah's own files.
    if parts[0] == ".." or (home and f"{path}/".startswith(f"{home}/")):
        return True
    if any(_may_name(part, secret) for part in parts if part.startswith(".") for secret in SECRETS):
        return True
    return "mynah.db" in path or any(_may_lie_in(parts, secret.split("/")) for secret in SECRET_PATHS)


def _may_lie_in(parts: list[str], secret: list[str]) -> bool:
    pairs = zip(parts, secret, strict=False)
    return len(parts) >= len(secret) and all(name == "*" or _may_name(part, name) for part, name in pairs)


def _may_name(pattern: str, name: str) -> bool:
    """A pattern that is longer than any file's name is slow to compile, so it counts as a match."""
    return len(pattern) > 255 or fnmatchcase(name, pattern)


def _tidy(path: str) -> str:
    return posixpath.normpath(re.sub("/+", "/", path))


def _name(word: str) -> str:
    """A program without its folder, version or variant: /usr/bin/python3.12 is python, mkfs.ext4 is mkfs."""
    name = posixpath.basename(word).lower()
    return "mkfs" if name.startswith("mkfs.") else name.rstrip("0123456789.") or name


def _operands(arguments: Words) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def _has(arguments: Words, letters: str, *names: str) -> bool:
    """Whether one of these options is given: alone, in a bundle such as -rf, or shortened such as --rec."""
    for word in arguments:
        if word.startswith("--"):
            if len(word) > 2 and any(name.startswith(word.partition("=")[0]) for name in names):
                return True
        elif word.startswith("-") and set(word) & set(letters):
            return True
    return False
