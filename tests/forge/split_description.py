"""Reads an OpenAPI document, and writes each operation to a file in the current folder, and then their index."""

import json
import sys
from pathlib import Path

PROSE = {"description", "example", "examples", "summary", "title"}


def without_prose(node: object, holds_names: bool = False) -> object:
    """Under `properties`, a key such as `title` is the name of a field."""
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: without_prose(value, key == "properties" and not holds_names)
        for key, value in node.items()
        if holds_names or key not in PROSE
    }


def main() -> None:
    index: list[str] = []
    for path, operations in json.load(sys.stdin.buffer)["paths"].items():
        for method, operation in operations.items():
            Path(f"{len(index)}.json").write_text(json.dumps(without_prose(operation)))
            index.append(f"{method.upper()}{path}")
    Path("index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
