"""`mynah sandbox install`: libraries for tables, charts and documents, in every sandbox."""
