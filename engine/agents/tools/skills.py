"""Skills: instructions from the trusted commit that the agent loads when it needs them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import yaml
from pydantic import Field

from engine.agents.instructions import plain
from engine.agents.tools.tool import Bench, Input, Output, Tool, ToolFailed, define

_FRONT_MATTER = re.compile(r"---\n(.*?)\n---(?:\n|$)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    instructions: str
    files: Mapping[str, str]  # the rest of its folder


class SkillInput(Input, frozen=True):
    skill: str = Field(description="The skill's name.")
    file: str = Field("", description="A file that the skill refers to, relative to its folder.")


def find_skills(files: Mapping[str, str], names: Sequence[str]) -> tuple[list[Skill], list[str]]:
    """The skills that exist, and a sentence for each that does not."""
    skills, missing = [], []
    for name in dict.fromkeys(names):
        folder = f".claude/skills/{name}/"
        own = {p.removeprefix(folder): text for p, text in files.items() if p.startswith(folder)}
        if "SKILL.md" not in own:
            missing.append(f"The skill '{name}' is left out: there is no {folder}SKILL.md.")
            continue
        description, body = _split(plain(own.pop("SKILL.md")))
        skills.append(Skill(name, description, f"# Skill {name}, in {folder}\n{body}", own))
    return skills, missing


def _split(text: str) -> tuple[str, str]:
    front = _FRONT_MATTER.match(text)
    if not front:
        return text.partition("\n")[0], text
    description = front[1]
    with suppress(yaml.YAMLError, RecursionError):
        fields = yaml.load(front[1], yaml.BaseLoader)
        if isinstance(fields, dict) and isinstance(fields.get("description"), str):
            description = fields["description"]
    return " ".join(description.split()), text[front.end() :].strip()


def skill_tool(skills: Sequence[Skill]) -> Tool:
    by_name = {skill.name: skill for skill in skills}

    async def run(given: SkillInput, _: Bench) -> Output:
        skill = by_name.get(given.skill)
        if skill is None:
            raise ToolFailed(f"There is no skill '{given.skill}'. Use: {', '.join(by_name)}.")
        others = f"Its other files: {', '.join(sorted(skill.files)) or 'none'}."
        if not given.file:
            return Output(f"{skill.instructions}\n\n{others}")
        text = skill.files.get(given.file.removeprefix("./"))
        if text is None:
            raise ToolFailed(f"The skill has no file '{given.file}'. {others}")
        return Output(plain(text))

    listing = "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)
    description = (
        "Load the maintainers' instructions for a kind of work. The workflow chose these skills "
        f"for this step: load those that bear on the task first, and follow them.\n{listing}"
    )
    return define("Skill", description, SkillInput, run, subject="skill", writes=False)
