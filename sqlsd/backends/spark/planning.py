"""What Spark's planner cannot see in a query: which CTEs to compute once, and which inputs to broadcast."""

from collections.abc import Callable, Mapping

from sqlglot import exp


def get_ctes(query: exp.Query) -> dict[str, exp.Query]:
    return {cte.alias: cte.this for cte in query.ctes}


def _find_read_names(node: exp.Expr, ctes: Mapping[str, exp.Expr]) -> set[str]:
    """Return the names that a part of a query reads, directly or through `ctes`, which are in their order."""
    names = {table.name for table in node.find_all(exp.Table) if not table.db}
    for name, body in reversed(list(ctes.items())):
        if name in names:
            names |= _find_read_names(body, {})
    return names


def find_base_tables(node: exp.Expr, ctes: Mapping[str, exp.Expr]) -> set[str]:
    return _find_read_names(node, ctes) - ctes.keys()


def _attach_ctes(body: exp.Query, ctes: Mapping[str, exp.Query]) -> exp.Query:
    read_names, query = _find_read_names(body, ctes), body.copy()
    for name, cte_body in ctes.items():
        if name in read_names:
            query.with_(name, cte_body.copy(), copy=False)
    return query


def store_materialized_ctes(query: exp.Query, store: Callable[[str, exp.Query], str]) -> exp.Query:
    """Return the query with each MATERIALIZED CTE read from the table that `store` makes of it.

    Spark would plan and compute such a CTE again for each reader. Once stored, it also has a known size.
    """
    read_names, ctes = _find_read_names(query, {}), query.ctes
    query.set("with_", None)
    bodies: dict[str, exp.Query] = {}
    for cte in ctes:
        body = cte.this.unnest()
        if cte.args.get("materialized") and cte.alias in read_names:
            body = exp.select("*").from_(store(cte.alias, _attach_ctes(body, bodies)))
        bodies[cte.alias] = body
    return _attach_ctes(query, bodies)


def add_broadcast_hints(query: exp.Query, count_values: Callable[[set[str]], float], max_value_count: int) -> None:
    """Send the right side of a join to the rows of the left side, which then need no shuffle.

    The size of a side is taken to be that of the tables that it reads.
    """
    ctes = get_ctes(query)

    def estimate_size(side: exp.Expr) -> float:
        return count_values(find_base_tables(side, ctes))

    for select in query.find_all(exp.Select):
        if joins := select.args.get("joins"):
            limit = min(max_value_count, max(estimate_size(select.args["from_"]), max_value_count // 10))
            names = [
                exp.column(join.alias_or_name)
                for join in joins
                if join.side in ("", "LEFT") and join.alias_or_name and estimate_size(join.this) <= limit
            ]
            if names:
                select.set("hint", exp.Hint(expressions=[exp.JoinHint(this="BROADCAST", expressions=names)]))
