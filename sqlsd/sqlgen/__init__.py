"""Builds DuckDB SQL text from the templates in sql/."""
