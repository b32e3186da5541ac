"""A bind as Docker spells it: `source:target[:options]`."""

from typing import NamedTuple

from desired_state import paths


class Bind(NamedTuple):
    source: str
    target: str
    read_only: bool
    text: str

    @classmethod
    def parse(cls, text: str) -> "Bind":
        source, target, options = [*text.split(":", 2), "", ""][:3]
        return cls(source, target, "ro" in options.split(","), text)

    @property
    def place(self) -> str:
        """The target, in the form in which targets are compared."""
        return paths.normalise(self.target) if self.target else self.text
