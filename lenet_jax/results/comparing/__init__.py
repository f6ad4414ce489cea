"""From run folders to groups of replicates, their ranking, and the verdict on each."""
