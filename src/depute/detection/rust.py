"""Rust, with Cargo."""

from depute.config import Check
from depute.detection.folder import Folder, Toolchain

MANIFESTS = ("Cargo.toml",)


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has(*MANIFESTS):
        return None
    manifest = folder.toml("Cargo.toml")
    workspace = " --workspace" if "workspace" in manifest else ""
    locked = " --locked" if folder.has("Cargo.lock") else ""
    # In a target folder that worktrees share, Cargo takes one's build for another's.
    options = f"{workspace}{locked} --target-dir target"
    checks = {}
    if folder.has("rustfmt.toml", ".rustfmt.toml"):
        checks["format"] = Check(run="cargo fmt --all --check")
    if folder.has("clippy.toml", ".clippy.toml") or "clippy" in manifest.get("workspace", manifest).get("lints", {}):
        checks["lint"] = Check(run=f"cargo clippy{options}")
    checks["test"] = Check(run=f"cargo test{options}")
    # What `setup` makes is kept from one check to the next, so builds are incremental.
    return Toolchain("Rust (Cargo)", checks, f"cargo fetch{locked} && mkdir -p target")
