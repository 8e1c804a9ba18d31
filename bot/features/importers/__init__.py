"""Moving in from another assistant: a reader for each fills an `ImportBundle`, and `service` stores it."""
