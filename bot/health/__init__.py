"""One set of live checks, which feeds every place that says whether Mynah is well."""
