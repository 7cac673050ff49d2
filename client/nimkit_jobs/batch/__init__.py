"""A file of prompts to a file of values, in a run that may be killed and started again.

rows        each row's id and prompt
formats     the records of an input, in any of its formats
folder      the files that a folder or a pattern stands for
header      which line of a table is its header
table       the rows below it
template    a prompt with a row's values in it
hashes      what an answer depends on
lines       the format of the output
output      the output file: appended to as answers come, put in order at the end
plan        which rows have an answer, and where; on disk, so that memory stays flat
table_file  the output as CSV or Parquet, written from those lines
fields      how often each field was filled, absent or dropped
report      the page for review
job         the run
"""
