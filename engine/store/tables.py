"""The schema. `events` is the truth about a run; `runs`, `holds`, `links` and `spend` follow."""

from sqlalchemy import (
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", String, primary_key=True),
    Column("host", String, nullable=False),
    Column("project", String, nullable=False),
    Column("subject", String, nullable=False),
    Column("workflow", String, nullable=False),
    Column("request_key", String, unique=True),
    Column("status", String, nullable=False),
    Column("usd", Float, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("updated_at", Float, nullable=False),
    Column("length", Integer, nullable=False),
    Column("epoch", Integer, nullable=False),
    Column("owner", String),
    Column("cancel_request", Text),
    Index("runs_by_status", "host", "status", "created_at"),
    Index("runs_by_age", "created_at"),
)

events = Table(
    "events",
    metadata,
    Column("run_id", String, ForeignKey("runs.id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("type", String, nullable=False),
    Column("version", Integer, nullable=False),
    Column("data", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Branches and folders that one unfinished run may write at a time.
holds = Table(
    "holds",
    metadata,
    Column("project", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("run_id", String, ForeignKey("runs.id"), nullable=False, index=True),
)

# Names under which a host finds its runs again, such as an issue's number.
links = Table(
    "links",
    metadata,
    Column("project", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("run_id", String, ForeignKey("runs.id"), primary_key=True),
)

# What each project has spent on models on each UTC day.
spend = Table(
    "spend",
    metadata,
    Column("project", String, primary_key=True),
    Column("day", String, primary_key=True),
    Column("usd", Float, nullable=False),
)

# Agent sessions that outlive their run (`persist_session`).
sessions = Table(
    "sessions",
    metadata,
    Column("key", String, primary_key=True),
    Column("turns", Text, nullable=False),
)

# What a host has shown of a run so far. `stale` is 1 while the journal may be ahead of it.
reports = Table(
    "reports",
    metadata,
    Column("run_id", String, ForeignKey("runs.id"), primary_key=True),
    Column("stale", Integer, nullable=False, index=True),
    Column("data", Text, nullable=False),
)

# Approvals of a gate that needs several. `source` is the host's key for the comment or review.
votes = Table(
    "votes",
    metadata,
    Column("run_id", String, ForeignKey("runs.id"), primary_key=True),
    Column("wait", Integer, primary_key=True),
    Column("voter", String, primary_key=True),
    Column("verb", String, nullable=False),
    Column("source", String, nullable=False),
)

# When a host next starts a workflow by the clock. `place` is the host's own.
schedules = Table(
    "schedules",
    metadata,
    Column("project", String, primary_key=True),
    Column("workflow", String, primary_key=True),
    Column("cron", String, primary_key=True),
    Column("due_at", Float, nullable=False),
    Column("place", Text, nullable=False),
)

# A host's inbox. `outcome` is null until the delivery has been acted on.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("guid", String, nullable=False, unique=True),
    Column("event", String, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("received_at", Float, nullable=False),
    Column("outcome", Text),
)
Index("deliveries_to_do", deliveries.c.id, sqlite_where=deliveries.c.outcome.is_(None))
