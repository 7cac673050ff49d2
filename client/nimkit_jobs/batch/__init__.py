"""A file of prompts to a file of values, in a run that may be killed and started again.

rows    the rows of an input file, in any of its formats
table   CSV as spreadsheets save it and people type it
output  the output file: appended to as answers come, put in order at the end
plan    which rows have an answer, and where; on disk, so that memory stays flat
job     the run
"""
