"""All the checks, in order of how much a fault would hurt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tokwb.analysis.audit import habits, lost_text, scripts, wasted_pieces
from tokwb.analysis.audit.finding import Finding
from tokwb.tokenizer.protocol import Tokenizer


def audit_findings(
    tokenizer: Tokenizer, idle: Mapping[int, str], counts: Sequence[int] | None, examples: int
) -> tuple[Finding, ...]:
    """The worst first: what loses text, then what costs tokens, then what wastes ids."""
    findings = [
        *lost_text.lost_and_rewritten(tokenizer),
        *lost_text.white_space(tokenizer),
        *scripts.scripts(tokenizer),
        *habits.indentation(tokenizer),
        *habits.numbers(tokenizer),
        *wasted_pieces.junk(tokenizer, counts),
        *wasted_pieces.unreachable(tokenizer, idle),
        *wasted_pieces.near_duplicates(tokenizer),
    ]
    findings.sort(key=lambda finding: not finding.count)
    return tuple(replace(finding, examples=finding.examples[:examples]) for finding in findings)
