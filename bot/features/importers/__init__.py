"""Moving in from another assistant: a reader for each fills a `Luggage`, and `unpacking` stores it."""
