"""A stateful, seeded property test of privacy, forgetting, trust and the spending caps.

`actions.py` has what people do, `parrot.py` the model, `oracle.py` the rules, and `life.py` runs one home.
"""
