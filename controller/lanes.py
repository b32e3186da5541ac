"""Which lane of the work queue an action waits in."""

import os

from controller.assessor import Assessment
from controller.decision import Phase, Verb
from controller.work_queue import Lane

_WIDTH = min(max(2 * (os.cpu_count() or 1), 8), 16)
_QUICK = Lane("quick", _WIDTH)
_BUILD = Lane("build", _WIDTH)
_REMOVE = Lane("remove", _WIDTH, yields=True)  # nobody waits for a removal


def lane_for(assessment: Assessment) -> Lane:
    desired, observed, _, decision = assessment
    if decision is None or (action := decision.action) is None:
        return _QUICK
    if action.verb in (Verb.REMOVE, Verb.DISCARD) and decision.phase is not Phase.PENDING:
        return _REMOVE
    if action.verb not in (Verb.CREATE, Verb.REPLACE) or action.staged:
        return _QUICK
    record = desired.records[0]
    image = record.docker["image"]
    may_hang = record.setup_command or (observed.pulls_images and not observed.images.get(image))
    return Lane(f"{image} {record.setup_command}", 16, slow=True) if may_hang else _BUILD
