"""How often answers are right.

Cases test an assistant like software:

cases         reads them
expectations  what a case says of an answer
run           runs each several times
junit         their pass rates, for CI

A data set has known answers, and is scored value by value:

dataset       reads it
examples      gives its rows their examples
labels        known and given values, in one form
measure       asks the model for each row
marking       scores one row's result
dropping      what `extract` saved and lost by dropping values
summary       the figures, which are stored as summary.json
page          report.html
comparison    whether two runs clearly differ

workers       runs either kind concurrently
"""
