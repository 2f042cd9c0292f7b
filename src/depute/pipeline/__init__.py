"""From a requirement to verified commits. `router` has the phases, and `task` the build loop."""
