"""Builds an engine from the operator's settings."""

from engine.agents.registry import Providers
from engine.runtime.events import Allowance
from engine.runtime.host import Host
from engine.service import Engine
from engine.workspace.workspace import Isolation
from github_app.settings import Settings


def build_engine(settings: Settings, host: Host, *, sandboxed: bool = True) -> Engine:
    return Engine(
        settings.data_dir,
        host,
        providers=Providers(settings.provider_settings),
        isolation=Isolation(
            enabled=sandboxed,
            private_hosts=settings.private_hosts,
            allowed_hosts=settings.allowed_hosts,
            allowed_permissions=settings.allowed_permissions
            and tuple(each.replace("-", "_") for each in settings.allowed_permissions),
            hidden=settings.secret_paths,
        ),
        cap=Allowance(
            usd=settings.max_budget_usd,
            minutes=settings.max_budget_minutes,
            node_usd=settings.max_budget_usd,
            daily_usd=settings.max_daily_usd,
        ),
        database=settings.database,
    )
