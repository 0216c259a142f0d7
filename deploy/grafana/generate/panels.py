"""The pieces of Grafana's dashboard JSON that Weft's dashboards are made of."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
GRID_WIDTH = 24


def scoped(promql: str) -> str:
    """Confines every selector of Weft's series, and of its daemons', to the chosen clusters."""
    def confine(found: re.Match[str]) -> str:
        return f'{found[1]}{{cluster=~"$cluster"{", " + found[2] if found[2] else ""}}}'

    return re.sub(r"\b((?:weft[_:]|process_)[\w:]+)(?:\{(.*?)\})?", confine, promql)


def steps(first: str, *later: tuple[float, str]) -> Json:
    rest = [{"value": value, "color": color} for value, color in later]
    return {
        "color": {"mode": "thresholds"},
        "thresholds": {"mode": "absolute", "steps": [{"value": None, "color": first}, *rest]},
    }


def words(*meanings: tuple[str, str]) -> Json:
    """A text and a colour for the values 0, 1 and so on."""
    options = {str(n): {"text": text, "color": color} for n, (text, color) in enumerate(meanings)}
    return {"mappings": [{"type": "value", "options": options}]}


def link(title: str, url: str | None = None) -> Json:
    """To a URL, or else to each of Weft's dashboards."""
    target = {"type": "link", "url": url, "tags": []} if url else {"tags": ["weft"]}
    flags = {"asDropdown": False, "targetBlank": False, "includeVars": not url, "keepTime": True}
    return {"title": title, "type": "dashboards", "icon": "", "tooltip": "", **target, **flags}


def override(field: str, **properties: Any) -> Json:
    settings = [{"id": name, "value": value} for name, value in properties.items()]
    return {"matcher": {"id": "byName", "options": field}, "properties": settings}


def node_links(field: str) -> Json:
    carried = "${datasource:queryparam}&${cluster:queryparam}&${__url_time_range}"
    url = "/d/weft-node?var-node=${__value.raw:percentencode}&" + carried
    plain = {"custom.cellOptions": {"type": "auto"}}
    return override(field, links=[link("This node", url)], **plain)


def transform(name: str, **options: Any) -> Json:
    return {"id": name, "options": options}


def matrix(row: str) -> list[Json]:
    """A row for each value of a label, and a column for each rail."""
    shape = {"rowField": row, "columnField": "rail", "valueField": "Value", "emptyValue": "null"}
    return [transform("sortBy", sort=[{"field": "rail"}]), transform("groupingToMatrix", **shape)]


def _panel(
    kind: str, title: str, description: str, queries: Mapping[str, str], defaults: Json,
    options: Json, overrides: Sequence[Json] = (), transformations: Sequence[Json] = (),
) -> Json:
    """`queries` are by legend."""
    over_time = kind == "timeseries"
    shape = "table" if kind in ("table", "trend") else "time_series"
    targets = [
        {"refId": chr(ord("A") + n), "expr": scoped(promql), "legendFormat": legend,
         "format": shape, "instant": not over_time, "range": over_time}
        for n, (legend, promql) in enumerate(queries.items())
    ]
    return {
        "type": kind, "title": title, "description": description, "datasource": SOURCE,
        "targets": targets, "transformations": list(transformations), "options": options,
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
    }


def stat(
    title: str, description: str, promql: str, unit: str, look: Json, legend: str = ""
) -> Json:
    options = {
        "colorMode": "value", "graphMode": "none", "justifyMode": "auto", "orientation": "auto",
        "textMode": "name" if legend else "value", "wideLayout": True, "showPercentChange": False,
        "percentChangeColorMode": "standard", "reduceOptions": {"calcs": ["lastNotNull"]},
    }
    defaults = {"unit": unit, "noValue": "No data", **steps("text"), **look}
    return _panel("stat", title, description, {legend: promql}, defaults, options)


_LINES: Json = {
    "legend": {"displayMode": "list", "placement": "bottom", "showLegend": True, "calcs": []},
    "tooltip": {"mode": "multi", "sort": "desc"},
}


def graph(title: str, description: str, unit: str, queries: Mapping[str, str]) -> Json:
    defaults = {"unit": unit, "min": 0, "custom": {"lineInterpolation": "stepAfter"}}
    return _panel("timeseries", title, description, queries, defaults, _LINES)


def size_curve(title: str, description: str, unit: str, promql: str, scale: Json) -> Json:
    size = "size_bytes\\rail"
    numeric = [{"targetField": size, "destinationType": "number"}]
    by_size = [
        *matrix("size_bytes"),
        transform("convertFieldType", conversions=numeric),
        transform("sortBy", sort=[{"field": size}]),
    ]
    doubling = {"type": "log", "log": 2}
    axis = override(size, **{"unit": "bytes", "custom.scaleDistribution": doubling})
    custom = {"scaleDistribution": scale, "showPoints": "always", "spanNulls": True}
    defaults = {"unit": unit, "custom": custom}
    options = {**_LINES, "xField": size}
    return _panel("trend", title, description, {"": promql}, defaults, options, [axis], by_size)


def _table_options(sort_by: str, descending: bool = False) -> Json:
    order = [{"displayName": sort_by, "desc": descending}]
    return {"frameIndex": 0, "showHeader": True, "cellHeight": "sm", "sortBy": order}


def table(
    title: str, description: str, promql: str, labels: Sequence[str],
    value: tuple[str, str] | None = None,
) -> Json:
    """`value` is the heading and the unit of the query's value, where that is worth showing."""
    columns = [*labels, *(["Value"] if value else [])]
    order = {name: n for n, name in enumerate(columns)}
    heading, unit = value or (labels[0], "none")
    arrange = [
        transform("filterFieldsByName", include={"names": columns}),
        transform("organize", indexByName=order, renameByName={"Value": heading}),
    ]
    overrides = [node_links("node")] if "node" in labels else []
    overrides += [override(heading, unit=unit)] if value else []
    custom = {"align": "left", "inspect": True, "filterable": True, "cellOptions": {"type": "auto"}}
    options = _table_options(heading, descending=bool(value))
    defaults = {"unit": "string", "custom": custom}
    return _panel("table", title, description, {"": promql}, defaults, options, overrides, arrange)


def heat_map(title: str, description: str, promql: str, colors: Json) -> Json:
    """Of nodes by rails. Grafana draws only the rows of a table that are in view."""
    cells = {"type": "color-background", "mode": "basic"}
    custom = {"align": "center", "inspect": False, "minWidth": 60, "cellOptions": cells}
    empty = {"match": "null", "result": {"text": " ", "color": "transparent"}}
    defaults = {"unit": "percentunit", "decimals": 0, "custom": custom, **colors}
    defaults["mappings"] = [{"type": "special", "options": empty}]
    names = [node_links("node\\rail"), override("node\\rail", unit="string")]
    options, arrange = _table_options("worst"), matrix("node")
    return _panel("table", title, description, {"": promql}, defaults, options, names, arrange)


def variable(name: str, series: str, many: bool = False) -> Json:
    every = {"allValue": ".*", "current": {"text": "All", "value": "$__all"}} if many else {}
    return {
        "type": "query", "name": name, "label": name.title(), "datasource": SOURCE, "refresh": 2,
        "query": f"label_values({series}, {name})", "sort": 7, "includeAll": many, **every,
    }


def dashboard(
    uid: str, title: str, rows: Sequence[tuple[int, Sequence[Json]]], *variables: Json
) -> Json:
    """Each row is a height, and the panels that share its width."""
    panels: list[Json] = []
    top = 0
    for height, row in rows:
        width = GRID_WIDTH // len(row)
        for column, panel in enumerate(row):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place, **panel})
        top += height
    source = {"type": "datasource", "name": "datasource", "label": "Source", "query": "prometheus"}
    cluster = variable("cluster", "weft_interval_seconds", many=True)
    # One mark where a version first appears, however many nodes then take it.
    arrivals = (
        "weft:version_nodes:count"
        " unless last_over_time(weft:version_nodes:count[1d] offset $__interval)"
    )
    versions = {
        "name": "New versions", "datasource": SOURCE, "enable": True, "iconColor": "purple",
        "expr": scoped(arrivals), "titleFormat": "{{component}} {{version}}",
    }
    return {
        "uid": uid, "title": title, "tags": ["weft"], "schemaVersion": 39, "editable": False,
        "graphTooltip": 1, "refresh": "1m", "time": {"from": "now-24h", "to": "now"},
        "links": [link("Weft")], "templating": {"list": [source, cluster, *variables]},
        "annotations": {"list": [versions]}, "panels": panels,
    }
