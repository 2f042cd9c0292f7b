"""Tells whether a command can be a check: it must end by itself, need no terminal, and leave the files as they are."""

import re

_WATCHES = (
    r"--watch(All)?(?!\S|=false)|--watch(All)?=true"
    r"|\b(?<![/.-])(nodemon|ptw|watchexec|entr|exec guard)(\s|$)|\b(cargo|vitest|dotnet) (watch|dev)\b"
    r"|\b(mocha|vitest|tsc|ava)\b[^&|;]* -w\b|--continuous\b|--no-single-run"
)
_REWRITES = (
    r"--(fix|write|apply|autocorrect|auto-correct|in-place|update-?[sS]napshots?)\b(?!-dry-run|=false)"
    r"|\b(prettier|gofmt|goimports)\b[^&|;]* -w\b|\b(jest|vitest)\b[^&|;]* -u\b"
    r"|\brubocop\b[^&|;]* -[aA]\b|\b(black|isort|ruff format|cargo fmt|go fmt)\b(?![^&|;\n]*--(check|diff))"
    r"|\bpre-commit run\b|\bvue-cli-service lint\b(?![^&|;]*--no-fix)"
)
_NEEDS_A_TERMINAL = (
    r"\bdocker\b[^&|;\n]* (run|exec)\b[^&|;\n]* -(it|ti)\b"
    r"|\bcypress open\b|--(ui|interactive|pdb|inspect-brk)\b|\bsudo\b|\bread -p\b"
)

_UNFIT = re.compile("|".join([_WATCHES, _REWRITES, _NEEDS_A_TERMINAL]))


def can_run(script: str) -> bool:
    return not _UNFIT.search(script)
