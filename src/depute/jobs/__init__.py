"""Jobs: the runs of `depute run`, `depute map` and `depute flow`, which use no pipeline. Start reading at `start`."""
