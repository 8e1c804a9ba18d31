"""Taking text out of the store, with all that was made from it.

`holders` says where each table keeps words, `passages` finds words in a text, and `plan` follows provenance.
The other modules are the reasons for a removal. `agent.removing` carries a plan out.
"""
