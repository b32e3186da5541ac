"""Checks our hash against the gateway's, so that a release or an input that we get wrong causes no rebuild loop.

Once we stop building, the gateway builds for itself. Each of its containers is fresh evidence, so a false alarm
clears without help.
"""

from controller.memory import Findings
from controller.situation import Cause
from desired_state.releases import Release

# A turn that began just before a reload builds from the older config a moment after it.
_SETTLE_SECONDS = 10.0
_ADVICE = "check --release and the gateway's variables, locale and mounts (`clawherd doctor`)"

PASSED_OVER = Cause(
    "PassedOver",
    "a turn ran without the container that clawherd built: it failed, it was a direct message, the agent runs on "
    f"the host, or the name or hash is wrong; {_ADVICE}",
)
DISPUTED = Cause("HashMismatch", f"the gateway built a container with another name or hash than ours; {_ADVICE}")


class Verdict:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.stated_wrongly: str | None = None

    def doubt(self, version: str, agent: str | None) -> Cause | None:
        if not self.trusts(version):
            return self.unverified(version)
        return DISPUTED if self.disputes(agent) else None

    def trusts(self, version: str) -> bool:
        return self._findings.trusted_release == version

    def unverified(self, version: str) -> Cause:
        return Cause(
            "HashUnverified",
            self.stated_wrongly
            or f"no container of the gateway's has a hash that clawherd can reproduce for {version}, so it only "
            f"observes; send a message in a new session, and if that does not help, {_ADVICE}",
        )

    def disputes(self, agent: str | None) -> bool:
        return not self._findings.judged.get(agent or "", (0.0, True))[1]

    def disputed_agents(self) -> list[str]:
        return sorted(agent or "(shared)" for agent, (_, agrees) in self._findings.judged.items() if not agrees)

    def meet(self, version: str, *, known: bool, gateway_has_built: bool) -> None:
        """A release that we know is trusted where there is nothing to check it against."""
        if self.stated_wrongly and not any(agrees for _, agrees in self._findings.judged.values()):
            self._findings.trusted_release = None
        elif known and not gateway_has_built and not self.stated_wrongly:
            self._findings.trusted_release = version

    def note_release(self, version: str, running_since: float) -> None:
        before = self._findings.release
        if before != version:
            self._findings.release, self._findings.upgraded_at = version, running_since if before else 0.0

    def judge(
        self, release: Release, agent: str | None, built_at: float, agrees: bool, same_config_since: float
    ) -> None:
        """Takes in one container that the gateway built."""
        findings = self._findings
        if agrees and (release.known or built_at >= findings.upgraded_at):  # an older one says nothing of a new release
            findings.trusted_release = release.version
        judged_at, _ = findings.judged.get(agent or "", (0.0, False))
        if agrees and built_at >= judged_at:
            findings.judged[agent or ""] = built_at, True
        elif not agrees and built_at > max(judged_at, same_config_since):
            findings.judged[agent or ""] = built_at, False


def same_config_since(changed_at: float, reloaded_at: float, gateway_started_at: float | None) -> float:
    """An earlier run of the gateway may have had other variables."""
    return max(reloaded_at + _SETTLE_SECONDS if reloaded_at else changed_at, gateway_started_at or 0.0)
