"""Plain text for pages, cards and the command line.

`figures` and `phrases` import only the standard library, so that a command starts quickly.
"""
