# Pairs of [from, factor]. A whole number is a step; a fraction is a share of the run.
name: steps
factors: [[0, 1.0], [0.5, 0.1], [0.75, 0.01]]
