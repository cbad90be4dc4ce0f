"""What a sandbox sees of the host, as a bubblewrap command."""

# ruff: noqa: PTH110 - unlike pathlib, os.path takes an unreadable path for absent
import functools
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.contract import SandboxUnavailable
from engine.workspace.environment import USER, certificate_paths, search_path
from engine.workspace.toolchains import find_toolchains, installation

ROOT = "/archon"
HOME = f"{ROOT}/home"
UID = 1000
ETC = {
    "passwd": f"root:x:0:0::/root:/bin/false\n{USER}:x:{UID}:{UID}::{HOME}:/bin/bash\n"
    "nobody:x:65534:65534::/:/bin/false\n",
    "group": f"root:x:0:\n{USER}:x:{UID}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store", "sys/devices/system/cpu")
# The server may be root, whose files then belong to the sandbox's user: the rest of /etc stays out.
_SHARED_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/tls/certs/ca-bundle*", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
    *("localtime", "timezone", "locale.alias", "os-release", "debian_version", "shells"),
    *("protocols", "services", "mime.types", "magic", "terminfo", "fonts"),
    *("java", "java-*", "maven/m2.conf", "maven/logging", "python3*", "perl", "php"),
)
_NEVER_SHARED = ("src", "local/src", "etc/npmrc", "local/etc/npmrc", "pip.conf", "local/pip.conf")
_NAMESPACES = [
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--uid", str(UID), "--gid", str(UID), "--hostname", "sandbox"),
    *("--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/run"),
]
_WITHOUT = "On your own machine, --no-sandbox runs without one."


@dataclass(frozen=True, slots=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True, slots=True)
class Shared:
    """Host paths that appear read-only under their own names."""

    paths: tuple[Path, ...]
    links: dict[Path, str]
    env: dict[str, str]


def interpreter() -> Path:
    return Path(sys.executable).resolve()


def shared_paths() -> Shared:
    return _shared(search_path(), Path.home(), certificate_paths())


@functools.lru_cache(maxsize=4)
def _shared(path: str, home: Path, certificates: tuple[Path, ...]) -> Shared:
    toolchains = find_toolchains(path, home)
    wanted = [
        *(Path("/", name) for name in _SYSTEM),
        *(found for pattern in _SHARED_ETC for found in Path("/etc").glob(pattern)),
        *certificates,
        *toolchains.paths,
        interpreter(),
        *installation(interpreter().parent, home),
        Path(os.__file__).parent,
    ]
    links: dict[Path, str] = {}
    real = {_follow(each, links) for each in wanted if os.path.exists(each)}
    outermost = sorted(each for each in real if real.isdisjoint(each.parents))
    needed = {link: target for link, target in links.items() if real.isdisjoint(link.parents)}
    return Shared(tuple(outermost), needed, toolchains.env)


def _follow(path: Path, links: dict[Path, str]) -> Path:
    """The real path. Each symlink on the way is added to `links`."""
    current = Path("/")
    for part in path.parts[1:]:
        current = current.parent if part == ".." else current / part
        if current.is_symlink():
            links[current] = str(current.readlink())
            current = _follow(current.parent / links[current], links)
    return current


def command(
    shared: Shared, mounts: Sequence[Mount], hidden: Iterable[Path], *, owner: bool
) -> list[str]:
    """Everything up to the program. An `owner` can read and replace files of any mode."""
    secrets = {path.resolve() for path in (*hidden, *(Path("/usr", n) for n in _NEVER_SHARED))}
    visible = [path for path in shared.paths if secrets.isdisjoint((path, *path.parents))]
    mounts = [*(Mount(path, str(path)) for path in visible), *mounts]
    steps = [(Path(mount.target), _bind(mount)) for mount in mounts]
    steps += _masks(secrets, mounts)
    writable = {Path(m.target) for m in mounts if m.writable and str(m.source) == m.target}
    steps += _anchors([target for target, _ in steps], writable)
    steps += [
        (link, ["--symlink", target, str(link)])
        for link, target in shared.links.items()
        if writable.isdisjoint(link.parents)
    ]
    steps.sort(key=lambda step: len(step[0].parts))
    return [
        _program(),
        *_NAMESPACES,
        *(["--cap-add", "CAP_DAC_OVERRIDE"] if owner else []),
        *(word for _, words in steps for word in words),
        *("--remount-ro", "/", "--"),
    ]


def _bind(mount: Mount) -> list[str]:
    return ["--bind" if mount.writable else "--ro-bind-try", str(mount.source), mount.target]


def _masks(secrets: set[Path], mounts: Sequence[Mount]) -> list[tuple[Path, list[str]]]:
    """Cover each secret that lies inside a mounted folder."""
    masks = []
    for secret in secrets:
        if not os.path.exists(secret) or not secrets.isdisjoint(secret.parents):
            continue
        above = set(secret.parents)
        for mount in mounts:
            if mount.source in above:
                target = mount.target / secret.relative_to(mount.source)
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
                masks.append((target, [*cover, str(target)]))
    return masks


def _anchors(targets: list[Path], writable: set[Path]) -> list[tuple[Path, list[str]]]:
    """In a user's own folder, a protected path could be moved by renaming a folder above it.

    A mount point cannot be renamed, so each of those folders becomes one.
    """
    folders = {
        folder
        for target in targets
        for folder in target.parents
        if writable and not writable.isdisjoint(folder.parents)
    }
    protected = {t for t in targets if not writable.isdisjoint(t.parents)}
    return [
        (folder, _bind(Mount(folder, str(folder), writable=True)))
        for folder in folders
        if protected.isdisjoint((folder, *folder.parents))
    ]


def _program() -> str:
    if sys.platform != "linux":
        raise SandboxUnavailable(
            f"The sandbox needs Linux. On macOS, run Archon in its Docker image. {_WITHOUT}"
        )
    if program := shutil.which("bwrap", path=search_path()):
        return program
    raise SandboxUnavailable(
        "The sandbox needs bubblewrap, and `bwrap` is not on the PATH. Install it with "
        f"`apt-get install bubblewrap` or `dnf install bubblewrap`. {_WITHOUT}"
    )


def explain(failure: str) -> str:
    """Add the fix to what bubblewrap said when it could not start."""
    if "mount proc" in failure:
        fix = "In Docker, add `--security-opt systempaths=unconfined`."
    elif "uid map" in failure or "RTM_NEW" in failure:
        fix = (
            "AppArmor restricts user namespaces, as on Ubuntu 24.04. Allow them with "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or give bwrap an "
            "AppArmor profile with the rule `userns,`."
        )
    elif "namespace" in failure or "slave" in failure or "pivot_root" in failure:
        fix = (
            "It needs user namespaces. In Docker, add `--security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`. Elsewhere, "
            "check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone."
        )
    else:
        return failure
    return f"{failure}\n{fix} {_WITHOUT}"
