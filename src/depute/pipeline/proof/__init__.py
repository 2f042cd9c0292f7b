"""Proof that a change's tests hold it: they fail without it, and they notice when it is broken. Start at `prover`."""
