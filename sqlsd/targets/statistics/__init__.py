"""Statistics of numeric inputs that several targets share."""
