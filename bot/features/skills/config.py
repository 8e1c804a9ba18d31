"""The `[skills]` section."""

from msgspec import Struct, field

PUBLIC_HUBS = ("https://github.com/anthropics/skills", "https://github.com/openai/skills")


class SkillsConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    learn: bool = True  # review longer tasks in the background, and keep what is reusable
    folders: list[str] = []  # more folders of skills, such as "~/.agents/skills"
    disabled: list[str] = []  # names of skills in folders that are never offered
    enabled: list[str] = []  # names of skills that are offered even if what they require seems to be missing
    # git repositories for `mynah skills search`
    hubs: list[str] = field(default_factory=lambda: list(PUBLIC_HUBS))
    trusted: list[str] = []  # sources, or folders of them, whose skills are recorded as trusted
