"""Go, with modules."""

from depute.config import Check
from depute.detection.folder import REPORT, Folder, Toolchain

MANIFESTS = ("go.mod",)


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has(*MANIFESTS):
        return None
    checks = {}
    if folder.matching(".golangci.{yml,yaml,toml,json}"):
        checks["lint"] = Check(run="golangci-lint run")
    if "gotest.tools/gotestsum" in folder.text("go.mod"):
        checks["test"] = Check(run=f"go run gotest.tools/gotestsum --junitfile {REPORT}", junit=REPORT)
    else:
        checks["test"] = Check(run="go test ./...")
    return Toolchain("Go", checks, "go mod download")
