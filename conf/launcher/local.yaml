# Trains on this machine.
name: local
