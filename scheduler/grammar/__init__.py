"""The one grammar for times. A language adds a table of its words, and nothing else.

`lexer` labels a sentence's words by a table, and `chart` joins them by `rules` into pieces of a time.
`choosing` picks the pieces that belong together, and `leftovers` looks for what it missed. `reading` does all
that in each language. `resolving` turns the result into a schedule, or a question.
"""
