"""The one shape in which anything is reported, and the one error type."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any, Iterable, Mapping, Sequence

from ._core.redact import redact_text

ERROR, WARNING, INFO = "error", "warning", "info"
ALSO = "also explains: "  # A line of evidence that starts so is a symptom.
_SEVERITIES = (ERROR, WARNING, INFO)
_NAMES_SHOWN = 8
_EVIDENCE_SHOWN = 12


@dataclass(frozen=True)
class Finding:
    """`node` is None when the finding is about the whole run."""

    code: str
    summary: str
    fix: str
    evidence: Sequence[str] = ()
    node: str | None = None
    severity: str = ERROR

    def as_dict(self) -> dict[str, Any]:
        return asdict(self.redacted())

    def redacted(self) -> Finding:
        evidence = list(map(redact_text, self.evidence))
        return replace(self, summary=redact_text(self.summary), fix=redact_text(self.fix), evidence=evidence)

    def on(self, node: str) -> Finding:
        return replace(self, node=node)


class StopError(Exception):
    """The work cannot go on, for these reasons."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(render(findings))
        self.findings = findings


def unreachable(reason: str) -> Finding:
    return Finding(
        "host-unreachable",
        "Ansible cannot reach the host",
        "check that it is up, and its SSH settings",
        [reason.strip()],
    )


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == ERROR]


def stop_on_errors(findings: Iterable[Finding]) -> None:
    found = errors(findings)
    if found:
        raise StopError(*found)


def result(findings: Iterable[Finding], **fields: Any) -> dict[str, Any]:
    """A module's result, which fails if any finding is an error."""
    ordered = sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))
    failure = {"failed": True, "msg": render(errors(ordered))} if errors(ordered) else {}
    return {"changed": False, **fields, "findings": [finding.as_dict() for finding in ordered], **failure}


def from_dicts(findings: Iterable[Mapping[str, Any]]) -> list[Finding]:
    return [Finding(**finding) for finding in findings]


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    causes: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity)):
        causes.setdefault((finding.code, finding.summary, finding.fix), []).append(finding)
    return list(causes.values())


def render(findings: Iterable[Finding]) -> str:
    """Findings as text. One cause on many nodes becomes one message, with the first node's evidence."""
    lines = []
    for group in by_cause(findings):
        first = group[0].redacted()
        nodes = listed(finding.node for finding in group if finding.node)
        prefix = "".join(f"{part}: " for part in ("" if first.severity == ERROR else first.severity, nodes) if part)
        seen = [line for line in first.evidence if not line.startswith(ALSO)]
        lines.append(f"{prefix}{first.summary} ({first.code})")
        lines += [f"  seen: {line}" for line in seen[:_EVIDENCE_SHOWN]]
        if len(seen) > _EVIDENCE_SHOWN:
            lines.append(f"  seen: and {len(seen) - _EVIDENCE_SHOWN} more")
        lines.append(f"  fix:  {first.fix}")
        lines += [f"  {line}" for line in first.evidence if line.startswith(ALSO)]
    return "\n".join(lines)


def listed(names: Iterable[str]) -> str:
    unique = sorted(set(names))
    rest = len(unique) - _NAMES_SHOWN
    return ", ".join(unique[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
