"""The default list: a few significant subgroups, each of which explains what the others do not."""
