"""The operator's proxy, for every connection that Mynah makes."""
