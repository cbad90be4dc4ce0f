"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("host", sa.String, nullable=False),
        sa.Column("project", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("workflow", sa.String, nullable=False),
        sa.Column("request_key", sa.String, unique=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("usd", sa.Float, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("updated_at", sa.Float, nullable=False),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("owner", sa.String),
        sa.Column("cancel_request", sa.Text),
        sa.Index("runs_by_status", "host", "status", "created_at"),
        sa.Index("runs_by_age", "created_at"),
    )
    op.create_table(
        "events",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "holds",
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), nullable=False, index=True),
    )
    op.create_table(
        "links",
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
    )
    op.create_table(
        "spend",
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("day", sa.String, primary_key=True),
        sa.Column("usd", sa.Float, nullable=False),
    )
    op.create_table(
        "sessions",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("turns", sa.Text, nullable=False),
    )
    op.create_table(
        "reports",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("stale", sa.Integer, nullable=False, index=True),
        sa.Column("data", sa.Text, nullable=False),
    )
    op.create_table(
        "votes",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("wait", sa.Integer, primary_key=True),
        sa.Column("voter", sa.String, primary_key=True),
        sa.Column("verb", sa.String, nullable=False),
        sa.Column("source", sa.String, nullable=False),
    )
    op.create_table(
        "schedules",
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("workflow", sa.String, primary_key=True),
        sa.Column("cron", sa.String, primary_key=True),
        sa.Column("due_at", sa.Float, nullable=False),
        sa.Column("place", sa.Text, nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("guid", sa.String, nullable=False, unique=True),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("received_at", sa.Float, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Index("deliveries_to_do", "id", sqlite_where=sa.text("outcome IS NULL")),
    )
