"""Plain text for pages, cards and the command line.

`figures`, `frequencies`, `measures`, `phrases`, `times` and `verdicts` import nothing heavy, so
that a command starts quickly.
"""
