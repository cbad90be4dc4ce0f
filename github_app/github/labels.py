"""The actions that read a repository's labels and add some."""

import asyncio

from github_app.github.actor import Actor
from github_app.github.repository import Object
from github_app.origin import conversation
from github_app.reporting import text

_MOST_CHOSEN = 5
_MOST_SHOWN = 500


class Labeller(Actor):
    async def read_labels(self) -> Object:
        labels = list((await self._offered()).values())
        lines = [
            f"- {label['name']}" + (f": {label['description']}" if label["description"] else "")
            for label in labels[:_MOST_SHOWN]
        ]
        if labels[_MOST_SHOWN:]:
            lines.append(f"({len(labels) - _MOST_SHOWN} more are left out.)")
        return {"count": len(labels), "text": "\n".join(lines)}

    async def label(self) -> Object:
        chosen, refused = await self._chosen() if self._wanted.chosen else ([], [])
        if labels := list(dict.fromkeys([*self._labels(), *chosen])):
            await self._repository.add_labels(conversation(self._state), labels)
        summary = f"Added {_named(labels)}." if labels else "No label was added."
        if refused:
            summary += (
                f" Left out: {_named(refused)}. At most {_MOST_CHOSEN} existing labels are added, "
                "and none that starts a workflow."
            )
        return {"labels": labels, "summary": summary}

    def _labels(self) -> list[str]:
        return [name for label in self._wanted.labels if (name := " ".join(label.split()))]

    async def _chosen(self) -> tuple[list[str], list[str]]:
        """GitHub would create a label that it does not know."""
        names = {name.strip().casefold(): name for name in self._parsed("chosen", list[str])}
        offered = await self._offered()
        taken = [key for key in names if key in offered][:_MOST_CHOSEN]
        refused = [name for key, name in names.items() if key not in taken]
        return [offered[key]["name"] for key in taken], refused

    async def _offered(self) -> dict[str, Object]:
        """Without those that start a workflow, which are a maintainer's to give."""
        labels = {each["name"].casefold(): each async for each in self._repository.pages("labels")}
        triggers = await asyncio.to_thread(lambda: self._context.run.catalog.triggers)
        starting = {name.casefold() for on in triggers.values() for name in on.labels}
        return {
            key: label
            for key, label in labels.items()
            if key not in starting and not key.startswith("archon:")
        }


def _named(labels: list[str]) -> str:
    return ", ".join(text.code(label, 60) for label in labels[:20])
