"""Exact inference: prune, plan, execute.

`model` numbers a network's variables and prunes them. `terms` and `gaussian` turn factors and observed
cells into arrays over the hidden discrete variables. `order` and `plan` arrange their product as pairwise
contractions, and `passes` runs those. `program` ties these together for a block of rows, and `batch` and `case`
ask the questions.
"""
