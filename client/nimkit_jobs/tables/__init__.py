"""Answers as the rows of a table.

types      the types of columns, and each value as its type holds it
contract   the type that a contract gives to each field
layout     the columns of a table, their names, and the cells of one answer
csv_file   a table for a spreadsheet
arrow      a table in Arrow, and in a Parquet file
frames     the callables for DataFrames, Ray and Spark
"""
