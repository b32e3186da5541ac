"""The answer of `explain` or `where`, whether a running controller gives it or the command itself."""

from typing import Any

from controller.inputs import Inputs
from controller.inquiry import Inquiry
from controller.whereabouts import whereabouts
from observers.engine import Engine


def about_session(inputs: Inputs, engine: Engine, question: dict[str, Any]) -> dict[str, Any]:
    inquiry = Inquiry(inputs, question["session"], question["agent"], question["session_id"], question["to"])
    if "path" in question:
        return whereabouts(inquiry, engine, question["path"])
    return inquiry.explanation(question["host"], question["elevated"])
