"""A repository's settings: its `.archon/config.yaml` over the one in the home folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engine.language.document import Place
from engine.language.model import Budget
from engine.language.report import Report
from engine.language.schema.base import BudgetSpec, RightsKeys
from engine.language.schema.config import ApproversSpec, ConfigSpec, Preset
from engine.language.schema.triggers import TriggersSpec
from engine.language.sources import CONFIG_KEYS, Sources, repository_path, shown
from engine.language.validation import validated
from engine.language.values import text_of
from engine.language.yaml_reader import read_yaml
from engine.rights import Rights


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    env: Mapping[str, str] = field(default_factory=dict)
    docs_path: str = "docs/"
    base_branch: str | None = None
    copy_files: tuple[str, ...] = ()
    init_submodules: bool = True
    setup: str | None = None  # None: the workflow's own; empty: none
    test: str | None = None  # None: not set; empty: there are no tests
    triggers: Mapping[str, TriggersSpec] = field(default_factory=dict)  # by workflow
    approvers: ApproversSpec = field(default_factory=ApproversSpec)
    protected_paths: tuple[str, ...] = (".github/", ".archon/")
    hold_push: str = "auto"
    budget: Budget = field(default_factory=Budget)
    rights: Rights = field(default_factory=Rights)
    provider: str = "claude"
    assistants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by provider
    presets: Mapping[str, Preset] = field(default_factory=dict)  # tiers and aliases
    # Where some keys are written, for errors that show only together with the workflows.
    places: Mapping[str, Place] = field(default_factory=dict, repr=False, compare=False)


def read_config(sources: Sources, report: Report) -> Config:
    """The valid settings. The others go to the report."""
    config = Config()
    for key in CONFIG_KEYS:
        if key not in sources.files:
            continue
        document = read_yaml(shown(key), sources.files[key])
        report.add(document.problems)
        if document.data is not None:
            spec, _ = validated(ConfigSpec, document.root, report, what="the config")
            if spec:
                _check_paths(spec, document.root, report)
                _check_approvers(spec, document.root, report)
                config = _overlaid(config, spec, document.root)
    return config


def with_rights(outer: Rights, spec: RightsKeys) -> Rights:
    """The nearest `network` wins, and so does the nearest `permissions`."""
    rights = outer
    if isinstance(spec.network, list):
        hosts = tuple(dict.fromkeys(host.lower() for host in spec.network))
        rights = replace(rights, network=hosts or "none")
    elif spec.network:
        rights = replace(rights, network=spec.network)
    if spec.permissions is not None:
        levels = {scope.replace("-", "_"): level for scope, level in spec.permissions.items()}
        rights = replace(rights, permissions=tuple(sorted(levels.items())))
    return rights


def with_budget(outer: Budget, spec: BudgetSpec | None) -> Budget:
    return replace(outer, **spec.model_dump(exclude_none=True)) if spec else outer


def _overlaid(config: Config, spec: ConfigSpec, root: Place) -> Config:
    checkout = spec.worktree.model_dump(exclude={"path", "remote"}) if spec.worktree else {}
    if checkout.get("copy_files") is not None:
        checkout["copy_files"] = tuple(checkout["copy_files"])
    plain: dict[str, Any] = {
        **checkout,
        "docs_path": spec.docs.path if spec.docs else None,
        "provider": spec.assistant or spec.default_assistant,
        "setup": _command(spec.setup),
        "test": _command(spec.test),
        "protected_paths": None if spec.protected_paths is None else tuple(spec.protected_paths),
        "hold_push": spec.hold_push,
        "triggers": spec.on,
        "approvers": spec.approvers,
    }
    given = {name: value for name, value in plain.items() if value is not None}
    places = {
        "setup": root["setup"],
        "triggers": root["on"],
        "provider": root["assistant" if spec.assistant else "defaultAssistant"],
    }
    assistants = {
        name: {
            **config.assistants.get(name, {}),
            **own.model_dump(by_alias=True, exclude_none=True),
        }
        for name, own in (spec.assistants or {}).items()
        if own
    }
    tiers = {str(name): preset for name, preset in (spec.tiers or {}).items()}
    return replace(
        config,
        **given,
        env={**config.env, **{name: text_of(value) for name, value in (spec.env or {}).items()}},
        budget=with_budget(config.budget, spec.budget),
        rights=with_rights(config.rights, spec),
        assistants={**config.assistants, **assistants},
        presets={**config.presets, **tiers, **(spec.aliases or {})},
        places={**config.places, **{name: places[name] for name in places if name in given}},
    )


def _command(written: str | bool | None) -> str | None:
    return None if written is None else str(written or "").strip()


def _check_approvers(spec: ConfigSpec, root: Place, report: Report) -> None:
    rule = spec.approvers
    if rule and rule.users and not rule.teams and rule.count > len(rule.users):
        message = f"{rule.count} approvals can never come from {len(rule.users)} user(s)"
        report.error(root["approvers"]["count"], message, "Lower `count`, or name more users.")


def _check_paths(spec: ConfigSpec, root: Place, report: Report) -> None:
    places = list(root["worktree"]["copyFiles"].items().values()) if spec.worktree else []
    if spec.commands and spec.commands.folder:
        places.append(root["commands"]["folder"])
    for place in places:
        if not repository_path(place.value):
            message = f"`{place.value}` is not a path inside the repository"
            report.error(place, message, "Write it relative to the repository's root.")
