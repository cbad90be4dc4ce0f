"""The environment of a run's processes. It is built from nothing, so no secret gets in."""

import os
from pathlib import Path

from engine.workspace.contract import Places

USER = "archon"

_CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
)
_SETTINGS = (
    *_CERTIFICATES,
    *("LANG", "LANGUAGE", "TZ", "LD_LIBRARY_PATH", "UV_NATIVE_TLS"),
    *("JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN"),
)
# Without a sandbox a run acts as the person who started it.
_PERSONAL = (
    *("USER", "LOGNAME", "SSH_AUTH_SOCK", "CARGO_HOME", "RUSTUP_HOME", "GOPATH"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


def search_path() -> str:
    entries = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(entry for entry in entries if entry.startswith("/")))


def certificate_paths() -> tuple[Path, ...]:
    values = [part for name in _CERTIFICATES for part in os.environ.get(name, "").split(":")]
    return tuple(Path(value) for value in dict.fromkeys(values) if value.startswith("/"))


def inherited(*, sandboxed: bool = True) -> dict[str, str]:
    names = _SETTINGS if sandboxed else _SETTINGS + _PERSONAL
    return {n: value for n, value in os.environ.items() if n in names or n.startswith("LC_")}


def base_environment(places: Places, *, sandboxed: bool) -> dict[str, str]:
    return {
        "LANG": "C.UTF-8",
        "USER": USER,
        "LOGNAME": USER,
        **inherited(sandboxed=sandboxed),
        "PATH": f"{places.home}/.local/bin:{search_path()}",
        "HOME": places.home,
        "TMPDIR": places.tmp,
        "TERM": "dumb",
        "GIT_TERMINAL_PROMPT": "0",
    }
