"""Cover-based subgroup selection (van Leeuwen and Knobbe, 2012)."""
