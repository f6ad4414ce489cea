"""From checked configs to finished folders: runs, sweeps, searches, resuming and clusters."""
