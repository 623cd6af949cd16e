"""The steps of `read_table`: file → grid of cells → layout → role of each column → numbers.

Errors raised here are clauses, which `formats.explain_failure` completes with the file's name.
"""
