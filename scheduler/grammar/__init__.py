"""The one grammar for times. A language adds a table of its words, and nothing else.

`lexer` labels a sentence's words by a table, `chart` joins them by `rules` into pieces of a time, `sentence`
picks the pieces that belong together, and `resolving` turns them into a schedule or a question.
"""
