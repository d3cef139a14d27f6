"""The one operation that all searches share: the best refinements of a batch of parents."""
