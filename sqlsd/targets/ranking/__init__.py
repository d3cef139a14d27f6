"""The Ranking target, after de Sá and others (2018)."""
